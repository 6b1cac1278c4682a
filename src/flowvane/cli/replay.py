"""`flowvane replay`: flow logs through the live engine, or rows past a trained model."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flowvane.cli.config import ReadingConfig
from flowvane.cli.options import Column, Json, Label, Report, Seed, Since, Timezone, Until
from flowvane.cli.terminal import progress, say
from flowvane.errors import FlowvaneError

_FLOWS, _ROWS = "Without a model", "With a model"


def replay(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] INPUT",
            help="Labelled flow logs; or a model that `train` wrote, and then labelled rows.",
        ),
    ],
    questions: Annotated[
        int | None,
        Option(metavar="N", help="Questions answered each day; 5.", rich_help_panel=_FLOWS),
    ] = None,
    answer_delay: Annotated[
        int | None,
        Option(metavar="DAYS", help="The days before an answer comes.", rich_help_panel=_FLOWS),
    ] = None,
    label_budget: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of rows whose labels may be asked for; 0.01.",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    label_delay: Annotated[
        int | None,
        Option(metavar="ROWS", help="The rows before an answer comes.", rich_help_panel=_ROWS),
    ] = None,
    confirm_drift: Annotated[
        bool | None,
        Option(
            "--confirm-drift",
            help="Wait for the next chunk to bear a drift out.",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write each row's prediction.",
            rich_help_panel=_ROWS,
        ),
    ] = None,
    controls: Annotated[
        bool,
        Option(
            "--controls",
            help="Also run frozen, with random questions, with all labels; and a model retrained.",
        ),
    ] = False,
    label: Label = None,
    home: Annotated[
        list[str] | None,
        Option(metavar="CIDR", help="For flow logs, your networks; else the model's, or inferred."),
    ] = None,
    as_json: Json = False,
    report: Report = None,
    seed: Seed = 0,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    column: Column = None,
    config: ReadingConfig = None,
) -> None:
    """Judge labelled traffic in time order, and learn from the few labels that are asked for."""
    from flowvane.outputs.sections import print_sections
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    for target in (output, report):
        check_target(target, arguments)
    options = ReadOptions.parse(since, until, timezone, columns=column)
    shared = _given(controls=controls, seed=seed, label=label, options=options)
    of_flows = _given(questions=questions, answer_delay=answer_delay)
    of_rows = _given(
        label_budget=label_budget, label_delay=label_delay, confirm_drift=confirm_drift
    )
    result: Any
    if _begins_with_a_model(arguments):
        from flowvane.api.detector import Detector
        from flowvane.evaluation import replay_page
        from flowvane.evaluation.replay import replay_rows
        from flowvane.outputs.predictions import write_predictions

        _refuse(of_flows, "is for flow logs without a model; see --label-budget and --label-delay")
        model, *inputs = arguments
        result = replay_rows(Detector.load(model, home), inputs, **of_rows, **shared)
        if output:
            write_predictions(result.verdicts, output)
        headline = replay_page.headline(result.figures)
        sections = replay_page.sections(result.figures)[1:]
    else:
        from flowvane.evaluation import flow_replay, flow_replay_page

        _refuse(
            of_rows | _given(output=output),
            f"needs a model before the input, and {arguments[0]} is not a Flowvane model; "
            "for flow logs alone, see --questions and --answer-delay",
        )
        with progress() as shown:
            result = flow_replay.replay_flows(
                arguments, home=home, progress=shown, **of_flows, **shared
            )
        headline = flow_replay_page.headline(result.figures)
        sections = flow_replay_page.sections(result.figures)
    if report:
        result.write_report(report)
    say(f"{headline}.", *result.figures["warnings"])
    if output == Path("-"):
        return
    if as_json:
        print(json.dumps(result.figures, indent=2))
    else:
        print_sections(sections)


def _begins_with_a_model(arguments: list[str]) -> bool:
    """A model file is a zip archive, and no input is."""
    from flowvane.detector.packing import SIGNATURE

    if not (first := Path(arguments[0])).is_file():
        return False
    with first.open("rb") as stream:
        is_model = stream.read(len(SIGNATURE)) == SIGNATURE
    if is_model and len(arguments) == 1:
        raise FlowvaneError(f"{first} is a model or an archive; give the labelled rows after it")
    return is_model


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], why: str) -> None:
    if options:
        raise FlowvaneError(f"--{next(iter(options)).replace('_', '-')} {why}")
