"""`flowvane select`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli.config import ReadingConfig
from flowvane.cli.options import Column, Inputs, Json, Label, Seed, Since, Timezone, Until
from flowvane.cli.terminal import say
from flowvane.text import count


def select(
    inputs: Inputs,
    features: Annotated[
        str | None,
        Option(
            metavar="SELECTOR",
            help="relieff, m-relieff, forest or rfe, with a count as in relieff:20. "
            "Without this or --rows, m-relieff.",
        ),
    ] = None,
    rows: Annotated[
        str | None,
        Option(
            metavar="SELECTOR",
            help="fuzziness, fuzziness-mid, fuzziness-high, fuzziness-low+high, "
            "fuzziness-weighted or random, with a share as in random:0.1; or ib2 or balanced.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write what is kept as .csv, .tsv or .parquet."
        ),
    ] = None,
    label: Label = None,
    as_json: Json = False,
    seed: Seed = 0,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
    column: Column = None,
    config: ReadingConfig = None,
) -> None:
    """Rank the features of labelled data, or cut it down to its best features and rows."""
    from flowvane.api import selection
    from flowvane.api.examples import training_table
    from flowvane.outputs.sections import print_sections
    from flowvane.outputs.targets import check_target
    from flowvane.readers import ReadOptions

    if output:
        selection.check_output(output)
    check_target(output, inputs)
    table = training_table(
        inputs, None, label, ReadOptions.parse(since, until, timezone, columns=column)
    )
    for name, reason in table.dropped.items():
        say(f"Left out {name}: {reason}.")
    chosen = selection.select(table, features or (None if rows else "m-relieff"), rows, seed)
    if as_json:
        print(json.dumps({"features": chosen.features, "rows": chosen.categories}, indent=2))
    else:
        print_sections(chosen.sections())
    if output:
        selection.write_table(chosen.reduced, output)
        n_rows, n_features = chosen.reduced.features.shape
        say(f"Wrote {count(n_rows, 'row')} of {count(n_features, 'feature')} to {output}.")
