"""`flowvane replay`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli.options import (
    Inputs,
    Json,
    Label,
    ModelFile,
    ModelHome,
    Report,
    Seed,
    Since,
    Timezone,
    Until,
)
from flowvane.cli.terminal import say


def replay(
    model: ModelFile,
    inputs: Inputs,
    label_budget: Annotated[
        float, Option(metavar="SHARE", help="The share of rows whose labels may be asked for.")
    ] = 0.01,
    label_delay: Annotated[
        int, Option(metavar="ROWS", help="The rows that pass before an answer comes.")
    ] = 0,
    controls: Annotated[
        bool,
        Option(
            "--controls", help="Also run frozen, with random labels, retrained, with all labels."
        ),
    ] = False,
    confirm_drift: Annotated[
        bool, Option("--confirm-drift", help="Wait for the next chunk to bear a drift out.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write each row's prediction.")
    ] = None,
    label: Label = None,
    home: ModelHome = None,
    as_json: Json = False,
    report: Report = None,
    seed: Seed = 0,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
) -> None:
    """Run labelled rows as a stream: judge each, then learn from the few that are asked about."""
    from flowvane.api.detector import Detector
    from flowvane.evaluation import replay_page
    from flowvane.evaluation.replay import replay as replay_rows
    from flowvane.outputs.predictions import write_predictions
    from flowvane.outputs.sections import print_sections
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    for target in (output, report):
        check_target(target, [model, *inputs])
    result = replay_rows(
        Detector.load(model, home),
        inputs,
        label_budget=label_budget,
        label_delay=label_delay,
        controls=controls,
        confirm_drift=confirm_drift,
        seed=seed,
        label=label,
        options=ReadOptions.parse(since, until, timezone),
    )
    if output:
        write_predictions(result.verdicts, output)
    if report:
        result.write_report(report)
    say(f"{replay_page.headline(result.figures)}.", *result.figures["warnings"])
    if output == Path("-"):
        return
    if as_json:
        print(json.dumps(result.figures, indent=2))
    else:
        print_sections(replay_page.sections(result.figures)[1:])
