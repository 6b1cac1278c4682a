"""What a user can say about how inputs are read."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from flowvane.errors import FlowvaneError

Moment = str | date | None


@dataclass(frozen=True)
class ReadOptions:
    """Flows that began from `since` up to, but not at, `until` are kept.

    `timezone` is the zone of times written without one. `label` adds a `label` column to the
    flows: the column of that name, or for True the one that is usually called so.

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

    @classmethod
    def parse(
        cls,
        since: Moment = None,
        until: Moment = None,
        timezone: str = "UTC",
        label: str | bool = False,
        batch_size: int = batch_size,
    ) -> Self:
        """Check options as a user wrote them."""
        zone = _zone(timezone)
        start, end = _moment("--since", since, zone), _moment("--until", until, zone)
        if start and end and start >= end:
            raise FlowvaneError(f"--since {since} is not before --until {until}")
        return cls(start, end, zone.key, label, batch_size)

    def in_period(self, times: pl.Expr) -> pl.Expr:
        after = times >= self.since if self.since else pl.lit(True)
        return after & (times < self.until) if self.until else after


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
