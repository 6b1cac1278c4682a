"""Judging one shard of summaries: which behaviour each shows, and how much that matters."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import polars as pl
from polars import col

from flowvane.features.keys import Groups, digest
from flowvane.incidents.baseline import Baseline, Floats, describe
from flowvane.incidents.lists import AllowList, Indicators
from flowvane.incidents.verdicts import Verdicts
from flowvane.rules import CATALOGUE, learned
from flowvane.rules.base import PLACES, Rule, Sign

if TYPE_CHECKING:  # a scan without a model need not import how one is made
    from flowvane.detector.model import Model

#: An incident keeps this many summaries an hour in detail, and only the totals of the rest.
DETAIL = 400

UNUSUAL = CATALOGUE.index(learned.UNUSUAL)

_DETAILS = ["key", "src_ip", "dst_ip", "port", "evidence", "signature", "relative"]
_BUCKET = ["route", "case", "quiet", "hour"]


@dataclass(frozen=True)
class Knowledge:
    """Everything besides the traffic that bears on a judgement."""

    baseline: Baseline | None = None
    #: The first baseline of a state folder, to which later ones are held.
    anchor: Baseline | None = None
    #: A model that the user trained, and the features of attacks that an analyst confirmed.
    classifier: "Model | None" = None
    confirmed: Floats | None = None
    allow: AllowList = field(default_factory=AllowList)
    indicators: Indicators = field(default_factory=Indicators)
    verdicts: Verdicts = field(default_factory=Verdicts)


class Findings(NamedTuple):
    #: A narrow row for each suspicious summary. `case` is its family and subject; all the cases
    #: that might be folded together share a `route`; `quiet` ones have been dismissed.
    rows: pl.DataFrame
    #: The whole of the most telling summary of each case and day, to explain it by.
    witnesses: pl.DataFrame


def signs_of(behaviour: Rule) -> tuple[Sign, ...]:
    if behaviour in learned.RULES:
        return behaviour.signs
    return behaviour.signs + learned.CORROBORATION


def assess(behaviours: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    """Add what the models and the list of indicators make of each summary."""
    features = describe(behaviours)
    if knowledge.baseline:
        behaviours = behaviours.hstack(knowledge.baseline.assess(features))
    else:
        behaviours = behaviours.with_columns(surprise=pl.lit(0, pl.Float32), new_service=False)
    classified = resembles = pl.lit(False)
    if knowledge.classifier:
        classified = pl.lit(knowledge.classifier.score(features)["attack"] == 1)
    if knowledge.baseline and knowledge.confirmed is not None:
        resembles = pl.lit(knowledge.baseline.resembles(features, knowledge.confirmed))
    return behaviours.with_columns(
        classified=classified, resembles=resembles, indicator=knowledge.indicators.match(behaviours)
    )


def judge(assessed: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    """The best-scoring behaviour of each summary that shows one; `row` is the summary's place."""
    holds = assessed.lazy().select(
        behaviour.when.fill_null(False).alias(str(number))
        for number, behaviour in enumerate(CATALOGUE)
    )
    matches = holds.collect(engine="in-memory")
    found = pl.concat(
        _score(assessed, matches[:, number].arg_true(), number, knowledge)
        for number in range(len(CATALOGUE))
        # The first always runs, so that finding nothing still gives the columns.
        if number == 0 or matches[:, number].any()
    )
    # Whatever has a name is judged as that, however novel it is.
    claim = (10 * found["score"]).round() * (found["behaviour"] != UNUSUAL)
    best = Groups(found["key"]).argmin(-claim, ties=found["behaviour"])
    return found[best].with_columns(quiet=knowledge.verdicts.quiet())


def collect(assessed: pl.DataFrame, judged: pl.DataFrame, detail: int | None) -> Findings:
    """What must travel on for the judged summaries to become incidents."""
    judged = judged.filter(~col("allowed"))
    days = Groups(digest("day", judged["case"], judged["quiet"], judged["hour"] // 24))
    leading = judged[days.argmin(-(10 * judged["score"]).round(), ties=standing(judged))]
    witnesses = assessed.drop(leading.columns, strict=False)[leading["row"]].hstack(leading)
    rows = judged.select(*_BUCKET, *_DETAILS, "score", "flows", "sent", "received", "first", "last")
    return Findings(trim(rows, detail), witnesses.drop("row"))


def standing(rows: pl.DataFrame) -> pl.Series:
    """Orders summaries of equal score: the busiest first, and then by key."""
    return -rows["flows"].cast(pl.Int64).clip(0, 1 << 22) * (1 << 40) + (
        rows["key"] % (1 << 40)
    ).cast(pl.Int64)


def trim(rows: pl.DataFrame, detail: int | None) -> pl.DataFrame:
    """Keep `detail` rows of each case and hour, and one without details that sums the rest.

    Trimming trimmed parts gives the same as trimming the whole.
    """
    buckets = Groups(digest("bucket", rows["case"], rows["quiet"], rows["hour"]))
    sizes = buckets.sum(rows["key"].is_not_null())
    if detail is None or not (sizes > detail).any():
        return rows
    crowded = buckets.spread(sizes > detail)
    ordered = rows.filter(crowded).sort(
        col("key").is_null(), -col("score"), -col("flows").cast(pl.Int64), "key"
    )
    kept = ordered.select(pl.int_range(pl.len()).over(_BUCKET) < detail).to_series()
    rest = (
        ordered.filter(~kept)
        .group_by(_BUCKET)
        .agg(col("flows", "sent", "received").sum(), col("first").min(), col("last", "score").max())
    )
    return pl.concat([rows.filter(~crowded), ordered.filter(kept), rest], how="diagonal")


def _score(
    assessed: pl.DataFrame, rows: pl.Series, number: int, knowledge: Knowledge
) -> pl.DataFrame:
    behaviour = CATALOGUE[number]
    signs = signs_of(behaviour)
    holding = [sign.when.fill_null(False) for sign in signs]
    points = (
        pl.when(h).then(sign.points).otherwise(0) for h, sign in zip(holding, signs, strict=True)
    )
    floors = (h * sign.floor for h, sign in zip(holding, signs, strict=True) if sign.floor > 1)
    named = {*behaviour.subject, *behaviour.signature, *behaviour.relatives}
    plan = (
        assessed.lazy()
        .select(pl.all().gather(rows))
        .with_columns(**PLACES)
        .select(
            *_DETAILS[:5],
            *("hour", "flows", "sent", "received", "first", "last"),
            *(col(name).to_physical().alias(f"by {name}") for name in named),
            score=(behaviour.base + pl.sum_horizontal(0, *points))
            .cast(pl.Float64)
            .clip(pl.max_horizontal(1, *floors), 100)
            .round(1),
            signs=pl.sum_horizontal(0, *(h * (1 << bit) for bit, h in enumerate(holding))).cast(
                pl.UInt32
            ),
            behaviour=pl.lit(number, pl.UInt8),
        )
    )
    found = plan.collect(engine="in-memory")

    def key_of(salt: str, names: tuple[str, ...]) -> pl.Series:
        nobody = pl.zeros(len(found), pl.UInt64, eager=True)
        return digest(salt, nobody, *(found[f"by {name}"] for name in names))

    case = key_of(behaviour.family, behaviour.subject)
    signature = key_of(behaviour.kind, behaviour.signature)
    relative = (
        key_of(f"like {behaviour.kind}", behaviour.relatives) if behaviour.relatives else signature
    )
    return found.drop(f"by {name}" for name in named).with_columns(
        row=rows,
        case=case,
        route=relative if behaviour.crowd else case,
        signature=signature,
        relative=relative,
        allowed=knowledge.allow.covers(found, behaviour.kind),
    )
