"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[
    list[str], Argument(metavar="INPUT", help="Files or folders; - for standard input.")
]
Since = Annotated[
    str | None, Option(metavar="TIME", help="Leave out rows before this date or time.")
]
Until = Annotated[
    str | None, Option(metavar="TIME", help="Leave out rows from this date or time on.")
]
Timezone = Annotated[
    str, Option(metavar="ZONE", help="The zone of times written without one, as in Europe/Prague.")
]
Column = Annotated[
    list[str] | None,
    Option(
        metavar="MEANING=NAME",
        help="What a flow table's column holds, as in src_ip=Client. May be repeated.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report that opens offline.")
]
TableOutput = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A .csv, .jsonl or .parquet file to write."),
]
Seed = Annotated[int, Option(min=0, help="Seed for every random choice.")]
Home = Annotated[
    list[str] | None,
    Option(metavar="CIDR", help="A network of yours. May be repeated; inferred if left out."),
]
ModelHome = Annotated[
    list[str] | None,
    Option(metavar="CIDR", help="For flow logs, your networks; by default those of training."),
]
FlowModel = Annotated[
    Path | None, Option("--model", metavar="FILE", help="Also ask a model trained on flow logs.")
]
Allow = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Traffic never to report. May be repeated.")
]
Indicators = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Addresses and domains known to be bad. May be repeated."),
]
InputsOrState = Annotated[
    list[str] | None, Argument(metavar="INPUT", help="Files or folders; - for standard input.")
]
StateOrInputs = Annotated[
    Path | None, Option("--state", metavar="DIR", help="A state folder, in place of any input.")
]
Host = Annotated[
    str | None, Option(metavar="ADDRESS", help="Only what this host, or network, opened.")
]
Peer = Annotated[
    str | None,
    Option(metavar="ADDRESS|NETWORK|DOMAIN", help="Only what went there, or to a subdomain."),
]
Port = Annotated[int | None, Option(metavar="N", help="Only what went to this port.")]
State = Annotated[Path, Option(metavar="DIR", help="The state folder.")]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT; 'local' starts one here."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `train` wrote.")]
Label = Annotated[
    str | None, Option(metavar="COLUMN", help="The label column, if it has an unusual name.")
]
