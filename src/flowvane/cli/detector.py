"""`flowvane train`, `score` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli.config import ReadingConfig
from flowvane.cli.options import (
    Cluster,
    Column,
    Home,
    Inputs,
    Json,
    Label,
    ModelFile,
    ModelHome,
    Report,
    Seed,
    Since,
    TableOutput,
    Timezone,
    Until,
)
from flowvane.cli.terminal import say
from flowvane.text import count


def train(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    method: Annotated[
        str,
        Option(metavar="NAME", help="hybrid, fcm-pnn, hoeffding, incremental, transfer or dtel."),
    ] = "hybrid",
    false_alarm_rate: Annotated[
        float, Option(metavar="SHARE", help="The share of normal rows that may be flagged.")
    ] = 0.01,
    label: Label = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column not to use. May be repeated.")
    ] = None,
    features: Annotated[
        str | None,
        Option(
            metavar="SELECTOR", help="Use only the best features, as in relieff:20; see select."
        ),
    ] = None,
    rows: Annotated[
        str | None,
        Option(
            metavar="SELECTOR", help="Use chosen rows, as in balanced or random:0.1; see select."
        ),
    ] = None,
    home: Home = None,
    seed: Seed = 0,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    column: Column = None,
    config: ReadingConfig = None,
) -> None:
    """Train a detector on labelled tables or flow logs, or on normal traffic alone."""
    from flowvane.api.detector import Detector
    from flowvane.outputs.predictions import describe_training
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    check_target(output, inputs)
    detector = Detector(method, false_alarm_rate, features, rows, seed, ignore or (), home)
    detector.fit(
        inputs, label=label, options=ReadOptions.parse(since, until, timezone, columns=column)
    )
    detector.save(output)
    say(*describe_training(detector.model), f"Wrote {output}.")


def score(
    model: ModelFile,
    inputs: Inputs,
    output: TableOutput = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the features that drove each flagged row's score.")
    ] = False,
    as_trained: Annotated[
        bool, Option("--as-trained", help="Do not recalibrate on another network's flow logs.")
    ] = False,
    home: ModelHome = None,
    cluster: Cluster = None,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    column: Column = None,
    config: ReadingConfig = None,
) -> None:
    """Give each row a score, a prediction and a category, in input order."""
    from flowvane.api.detector import Detector
    from flowvane.outputs.predictions import write_predictions
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    check_target(output, [model, *inputs])
    options = ReadOptions.parse(since, until, timezone, columns=column)
    detector = Detector.load(model, home)
    if cluster:
        from flowvane.api.cluster_scores import score_on

        predictions = score_on(cluster, detector.model, inputs, options, explain, as_trained)
    else:
        predictions = detector.score(
            inputs, explain=explain, as_trained=as_trained, options=options
        )
    write_predictions(predictions, output)
    scored, flagged = predictions["score"].count(), predictions["attack"].sum()
    say(f"Scored {count(scored, 'row')}, and flagged {flagged:,}.")


def evaluate(
    model: ModelFile,
    inputs: Inputs,
    folds: Annotated[
        int | None,
        Option(metavar="N", help="Instead, cross-validate the model's settings on the input."),
    ] = None,
    label: Label = None,
    home: ModelHome = None,
    as_json: Json = False,
    report: Report = None,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    column: Column = None,
    config: ReadingConfig = None,
) -> None:
    """Measure a model on labelled rows."""
    from flowvane.api.detector import Detector
    from flowvane.evaluation import evaluation, evaluation_page
    from flowvane.outputs.sections import print_sections
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    check_target(report, [model, *inputs])
    detector = Detector.load(model, home)
    options = ReadOptions.parse(since, until, timezone, columns=column)
    if folds is None:
        result = evaluation.evaluate(detector, inputs, label=label, options=options)
    else:
        result = evaluation.cross_validate(
            detector, inputs, folds=folds, label=label, options=options
        )
    if report:
        result.write_report(report, str(model), inputs)
    say(f"{evaluation_page.headline(result.figures)}.", *result.figures["warnings"])
    if as_json:
        print(json.dumps(result.figures, indent=2))
    else:
        print_sections(evaluation_page.sections(result.figures)[1:])
