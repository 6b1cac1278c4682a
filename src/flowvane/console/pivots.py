"""The lists that pivot pages and their API are made of. Each is one page of a known total."""

import re
import threading
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from polars import col
from starlette.exceptions import HTTPException

from flowvane import addresses
from flowvane.console.asking import Asked, refused_as
from flowvane.errors import FlowvaneError
from flowvane.hunting.choice import Choice
from flowvane.hunting.leads import SORTS
from flowvane.readers import ReadOptions
from flowvane.schema import TIME
from flowvane.store.channel_index import ChannelIndex, index_of
from flowvane.store.listings import PAGE_SIZE, Page, paging, snapshot
from flowvane.store.pivots import Channels, Lanes
from flowvane.watch import hunt, indexing
from flowvane.watch.flows import KeptFlows

Row = dict[str, Any]

#: A scanner has thousands. The rest are counted.
_MOST_SERVICES = 6

_preparing = threading.Lock()


class Flows(NamedTuple):
    #: Its `items` are left empty, as the flows are a `frame`.
    page: Page[Row]
    frame: pl.DataFrame
    gaps: list[str]


def prepare(folder: Path) -> None:
    """In the background, complete the index of channels and read it."""

    def work() -> None:
        try:
            indexing.complete(folder)
            with snapshot(folder) as state:
                index_of(state)
        except FlowvaneError:
            pass  # each page says what is wrong with the folder
        finally:
            _preparing.release()

    if _preparing.acquire(blocking=False):
        threading.Thread(target=work, daemon=True).start()


@dataclass(frozen=True)
class Pivots:
    """A page may hold several lists, so each names the parameter that has its page number."""

    asked: Asked

    @cached_property
    def index(self) -> ChannelIndex:
        return index_of(self.asked.state)

    def gaps(self) -> list[str]:
        if missing := hunt.gaps(self.asked.state, self.index):
            prepare(self.asked.state.folder)
        return missing

    def choice(self) -> Choice:
        host, peer, port = map(self._given, ("host", "peer", "port"))
        if port is not None and not re.fullmatch("[0-9]{1,5}", port):
            raise HTTPException(400, "port must be a number from 0 to 65535")
        with refused_as(400):
            return Choice.parse(host, peer, None if port is None else int(port), flag="")

    def sort(self) -> str:
        return self.asked.choice("sort", list(SORTS), "score")

    def since(self) -> datetime | None:
        with refused_as(400):
            return ReadOptions.parse(self._given("since")).since

    def chosen(self) -> Channels:
        found = Channels.of(self.index, self.choice())
        return found.begun_since(since) if (since := self.since()) else found

    def channels(
        self, found: Channels, sort: str, key: str = "page", size: int = PAGE_SIZE
    ) -> Page[Row]:
        number, pages, skip = paging(self.asked.page(key), len(found), size)
        rows = hunt.rows_of(self.asked.state, found, sort, skip, skip + size)
        return Page(rows.to_dicts(), number, pages, len(found))

    def ends(self, lanes: Lanes, by: str, key: str, size: int) -> Page[Row]:
        """The sources, addresses or names of some lanes, in the order in which they appeared."""
        found = lanes.firsts(by)
        number, pages, skip = paging(self.asked.page(key), len(found), size)
        shown = lanes.ends(by, found.sort("first", "value").slice(skip, size))
        rows = shown.select(
            name=shown["value"] if by == "name" else addresses.to_text(shown["value"]),
            services=col("services").list.head(_MOST_SERVICES),
            service_count=col("services").list.len(),
            flows="flows",
            events="events",
            bytes_sent="sent",
            bytes_received="received",
            first_seen=col("first").cast(TIME),
            last_seen=col("last").cast(TIME),
        )
        return Page(rows.to_dicts(), number, pages, len(found))

    def flows(self) -> Flows:
        kept = KeptFlows.of(self.asked.state, self.choice())
        counts = kept.counts()
        number, pages, skip = paging(self.asked.page(), sum(counts))
        frame = kept.latest(counts, skip, skip + PAGE_SIZE)
        return Flows(Page([], number, pages, sum(counts)), frame, kept.gaps())

    def _given(self, name: str) -> str | None:
        """A form sends its empty fields too."""
        return self.asked.request.query_params.get(name, "").strip() or None
