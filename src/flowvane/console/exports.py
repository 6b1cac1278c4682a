"""An incident's ticket, flows and indicators, as files to download."""

from io import BytesIO

from starlette.exceptions import HTTPException
from starlette.responses import Response

from flowvane.console.asking import Asked
from flowvane.outputs.flows import WRITERS
from flowvane.outputs.ticket import Ticket

_FILES = (
    "ticket.md",
    "ticket.html",
    "flows.csv",
    "flows.json",
    "indicators.csv",
    "indicators.json",
)
_TYPES = {"md": "text/markdown", "html": "text/html", "csv": "text/csv", "json": "application/json"}


def export(asked: Asked) -> Response:
    if (file := asked.request.path_params["file"]) not in _FILES:
        raise HTTPException(404, f"an incident's exports are {', '.join(_FILES)}")
    part, ending = file.split(".")
    ticket, headers = Ticket.of(asked.state, asked.incident()), {}
    if part == "ticket":
        body = (ticket.markdown() if ending == "md" else ticket.html()).encode()
    else:
        WRITERS[ending]([ticket.flows if part == "flows" else ticket.indicators], out := BytesIO())
        body = out.getvalue()
        # A table has no place for a remark, so a header has it, and the file's name a hint.
        if ticket.caveat:
            headers["Flowvane-Caveat"] = ticket.caveat
        if part == "flows" and len(ticket.raw_flows) < ticket.incident.flows:
            part += f"-{len(ticket.raw_flows)}-of-{ticket.incident.flows}"
    headers["Content-Disposition"] = f'attachment; filename="{ticket.incident.id}-{part}.{ending}"'
    return Response(body, headers=headers, media_type=_TYPES[ending])
