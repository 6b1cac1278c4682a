"""What a user can say about how inputs are read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.text.delimited import plain_name

Moment = str | date | None
#: Columns as a user names them: `{"src_ip": "Client"}`, or `["src_ip=Client"]`.
NamedColumns = Mapping[str, str] | Iterable[str] | None
#: Pairs of one of `MAPPABLE` and the input's own name for it.
ColumnMap = tuple[tuple[str, str], ...]

MAPPABLE = (
    "ts", "end", "duration", "duration_ms", "duration_us", "duration_ns", "src_ip", "src_port",
    "dst_ip", "dst_port", "proto", "service", "state", "uid", "tcp_flags", "src_bytes", "dst_bytes",
    "total_bytes", "src_packets", "dst_packets", "total_packets",
)  # fmt: skip


@dataclass(frozen=True)
class ReadOptions:
    """Flows that began from `since` up to, but not at, `until` are kept.

    `timezone` is the zone of times written without one. `label` adds a `label` column to the
    flows: the column of that name, or for True the one that is usually called so. `columns` says
    which of a table's columns is which, where their names are not known.

    >>> ReadOptions.parse(since="2024-07-01 12:00", timezone="Europe/Prague").since.isoformat()
    '2024-07-01T10:00:00+00:00'
    """

    since: datetime | None = None
    until: datetime | None = None
    timezone: str = "UTC"
    label: str | bool = False
    batch_size: int = 250_000
    #: Whether events are wanted as well as flows.
    events: bool = True
    columns: ColumnMap = ()

    @classmethod
    def parse(
        cls,
        since: Moment = None,
        until: Moment = None,
        timezone: str = "UTC",
        label: str | bool = False,
        batch_size: int = batch_size,
        columns: NamedColumns = None,
    ) -> Self:
        """Check options as a user wrote them."""
        zone = _zone(timezone)
        start, end = _moment("--since", since, zone), _moment("--until", until, zone)
        if start and end and start >= end:
            raise FlowvaneError(f"--since {since} is not before --until {until}")
        return cls(start, end, zone.key, label, batch_size, columns=_column_map(columns))

    def in_period(self, times: pl.Expr) -> pl.Expr:
        after = times >= self.since if self.since else pl.lit(True)
        return after & (times < self.until) if self.until else after


def _column_map(columns: NamedColumns) -> ColumnMap:
    if isinstance(columns, Mapping):
        columns = [f"{meaning}={name}" for meaning, name in columns.items()]
    pairs: dict[str, str] = {}
    for text in [columns] if isinstance(columns, str) else columns or ():
        meaning, _, name = (part.strip() for part in text.partition("="))
        if meaning not in MAPPABLE or not name:
            raise FlowvaneError(
                f"--column {text}: write MEANING=NAME, as in src_ip=Client; "
                f"the meanings are {', '.join(MAPPABLE)}"
            )
        if not plain_name(name):
            raise FlowvaneError(f"--column {text}: a name needs a Latin letter or a digit")
        pairs[meaning] = name
    return tuple(pairs.items())


def _zone(name: str) -> ZoneInfo:
    if name != "UTC":  # listing the zones takes a while
        known = {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}
        if name.lower() not in known:
            raise FlowvaneError(f"--timezone {name}: not a time zone; write one like Europe/Prague")
        name = known[name.lower()]
    return ZoneInfo(name)


def _moment(option: str, value: Moment, zone: ZoneInfo) -> datetime | None:
    if value is None:
        return None
    text = str(value).strip()
    try:
        whole, _, fraction = text.partition(".")
        if len(whole) in (9, 10) and (whole + fraction).isdigit():
            return datetime.fromtimestamp(float(text), UTC)
        moment = datetime.fromisoformat(text.upper().replace("/", "-"))
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise FlowvaneError(
            f"{option} {value}: not a time; write 2024-01-31, '2024-01-31 14:00', "
            "2024-01-31T14:00+01:00 or seconds since 1970"
        ) from None
