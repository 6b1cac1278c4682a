"""`flowvane study`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowvane.cli.options import Json, Report, Seed


def study(
    name: Annotated[str, Argument(metavar="drift|relieff|fuzziness|fcm-pnn")],
    data: Annotated[
        Path, Option(metavar="DIR", help="A folder that has the data sets somewhere under it.")
    ],
    as_json: Json = False,
    report: Report = None,
    sample: Annotated[
        int | None,
        Option(metavar="ROWS", min=1000, help="Use only this many rows a file, for a quick check."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Reproduce one of the four papers, and print its figures beside ours."""
    from flowvane.outputs.page import write_page
    from flowvane.outputs.sections import print_sections
    from flowvane.outputs.targets import check_target
    from flowvane.studies import run_study

    check_target(report, [])
    results = run_study(name, data, seed, sample)
    if as_json:
        print(json.dumps(results.to_json(), indent=2))
    else:
        print_sections(results.sections())
    if report:
        write_page(report, f"The {results.study} study", results.paper, results.sections())
