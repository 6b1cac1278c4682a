"""Scoring flow logs with a trained model, which is recalibrated if they are another network's."""

import logging
from functools import partial

import polars as pl

from flowvane.detector.explanation import predictions
from flowvane.detector.model import Model
from flowvane.detector.recalibration import REFUSAL, Fit, calibrate, flags_too_many, known_attacks
from flowvane.engine import review
from flowvane.engine.flow_features import FlowLogs, features_of
from flowvane.errors import FlowvaneError
from flowvane.incidents import findings
from flowvane.incidents.findings import Knowledge
from flowvane.readers import ReadOptions
from flowvane.readers.inputs import Inputs
from flowvane.workers import Workers


def score_flows(
    model: Model,
    inputs: Inputs,
    options: ReadOptions | None,
    workers: Workers,
    explain: bool,
    as_trained: bool,
) -> pl.DataFrame:
    """A prediction for each flow, in input order."""
    logs = FlowLogs(inputs, options or ReadOptions(), workers, model.recipe.home)
    scored = logs.for_each_summary(lambda rows: predictions(model, features_of(rows), explain))
    flows = logs.by_flow(scored)
    if as_trained or not flags_too_many(model, scored["attack"]):
        return flows
    fit, calibrated, notice = calibrate(
        model, review.sample(logs.survey, Knowledge(), workers).hours
    )
    if fit is Fit.RECALIBRATED:
        known = known_attacks(flows)
        flows = logs.by_flow(
            logs.for_each_summary(partial(_recalibrated, model, calibrated, explain))
        )
        # A few summaries can hold most of the flows.
        if 2 * (known & (flows["attack"] == 0)).sum() > len(flows):
            fit = Fit.REFUSED
    if fit is Fit.REFUSED:
        raise FlowvaneError(f"the model is refused: {REFUSAL}")
    if notice:
        logging.getLogger("flowvane").warning(notice)
    return flows


def _recalibrated(
    trained: Model, calibrated: Model, explain: bool, summaries: pl.DataFrame
) -> pl.DataFrame:
    """What a rule suspects keeps the trained threshold, so an attack that was flagged still is."""
    assessed = findings.assess(summaries, Knowledge())
    suspect = assessed.select(review.is_suspect(findings.judge(assessed, Knowledge()))).to_series()
    before, after = (
        predictions(model, features_of(summaries), explain).to_struct()
        for model in (trained, calibrated)
    )
    return before.zip_with(suspect, after).struct.unnest()
