"""The pivots of the JSON API."""

from datetime import datetime

from starlette.responses import Response

from flowvane.console.api import paged
from flowvane.console.asking import Asked
from flowvane.console.pivots import Pivots, Row
from flowvane.outputs.views import flow_rows
from flowvane.store.listings import PAGE_SIZE, Page
from flowvane.store.pivots import Lanes

_ENDS = {"hosts": "src_ip", "addresses": "dst_ip", "names": "name"}


def channels(asked: Asked) -> Response:
    pivots = Pivots(asked)
    page = pivots.channels(pivots.chosen(), pivots.sort())
    return paged("channels", page, _with_written_times, missing=pivots.gaps())


def ends(asked: Asked) -> Response:
    pivots, of = Pivots(asked), asked.choice("of", list(_ENDS), "hosts")
    lanes = Lanes.of(pivots.index, choice := pivots.choice())
    if of == "addresses" or choice.network:  # which leaves out the look-ups sent to a resolver
        lanes = lanes.with_flows()
    page = pivots.ends(lanes, _ENDS[of], "page", PAGE_SIZE)
    return paged("ends", page, _with_written_times, missing=pivots.gaps())


def flows(asked: Asked) -> Response:
    page, frame, gaps = Pivots(asked).flows()
    rows = Page(flow_rows(frame), page.number, page.pages, page.total)
    return paged("flows", rows, dict, missing=gaps)


def _with_written_times(row: Row) -> Row:
    return {
        name: f"{value:%Y-%m-%dT%H:%M:%S.%fZ}" if isinstance(value, datetime) else value
        for name, value in row.items()
    }
