"""The two ways in which a state folder's past enters the engine's steps."""

import numpy as np
import polars as pl
from polars import col

from flowvane.engine.past import Past
from flowvane.features import context, hosts, parties, scopes
from flowvane.features.context import LEAST, SUMS
from flowvane.features.home import Home
from flowvane.features.keys import Groups, Ints, digest
from flowvane.features.scopes import Scope
from flowvane.features.summaries import HOUR
from flowvane.store.entries import Entries
from flowvane.watch import histories
from flowvane.watch.memory import PERIODS, RECENT, SCOPES, Book, Memory

_BOOKS = (SCOPES, PERIODS, RECENT)
#: A service or a server stays new for this many hours beyond the retained days, so that an
#: outbreak does not become established merely by going on.
_STAYS_NEW = 30 * 24
_NEVER = 2**32 - 1
_SEPARATOR = "\x1f"
_KNOWN = [name for name in parties.KNOWN if name != "key"]
_SUMMED_TRAITS = [trait.column.name for trait in hosts.TRAITS if trait.merge == "sum"]
#: The only least values among the traits are times.
_TIME_TRAITS = [trait.column.name for trait in hosts.TRAITS if trait.merge == "min"]


class Recall(Past):
    """For rows that are new. Each step adds them to what is remembered, and notes the result.

    A channel that goes on is counted in its scopes as it is now, less what it counted before.
    """

    has_names = True

    def __init__(self, memory: Memory, known_hosts: pl.DataFrame | None, home: Home | None) -> None:
        self.memory, self.known_hosts, self.home = memory, known_hosts, home
        #: The named summaries of the latest input.
        self.named: list[pl.DataFrame] = []

    def name(self, summaries: pl.DataFrame, home: Home) -> pl.DataFrame:
        entries, _ = self.memory.recall(RECENT, parties.wanted(summaries))
        named, learnt = parties.name(summaries, home, _names_in(entries))
        self.memory.note(RECENT, entries)  # a name holds for as long as its address is in use
        if len(learnt):
            self.memory.note(RECENT, _as_entries(learnt))
        return named

    def profile(self, named: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        if named.is_empty():
            profiles, tallies, traits = super().profile(named)
            return profiles, _signed(tallies, 1), traits
        self.named.append(named)
        profiles, before = histories.join(named, self.memory)
        counted = hosts.tally(before).select("host", *(-col(name) for name in _SUMMED_TRAITS))
        taken_back = context.tally(before, before["opens_summary"])
        return (
            profiles,
            pl.concat([_signed(context.tally(profiles), 1), _signed(taken_back, -1)]),
            pl.concat([hosts.tally(profiles), counted], how="diagonal"),
        )

    def total(self, tallies: pl.DataFrame) -> pl.DataFrame:
        totals = _Totals(tallies)
        for book, rows, remembered, places in totals.recalled(self.memory):
            totals.merge(rows[places], remembered, np.add)
            self.memory.note(book, Entries.of_numbers(totals.keys[rows], totals.numbers[rows]))
        return totals.for_each(tallies)

    def hosts(self, tallies: pl.DataFrame) -> pl.DataFrame:
        """The table that is kept also has the hour when each host was last `seen`."""
        parts = [tallies.with_columns(seen=pl.lit(self.memory.now, pl.Int64))]
        parts += [] if self.known_hosts is None else [self.known_hosts]
        shares = pl.concat(parts, how="diagonal_relaxed")
        seen = shares.group_by("host").agg(col("seen").max())
        self.known_hosts = hosts.merge(shares).join(seen, on="host")
        return _retained(self.known_hosts, self.memory.horizon)


class Hindsight(Past):
    """For all the rows of some hosts, which have been counted already and are judged again."""

    def __init__(self, memory: Memory, known_hosts: pl.DataFrame | None) -> None:
        self._memory, self._known_hosts = memory, known_hosts

    def total(self, tallies: pl.DataFrame) -> pl.DataFrame:
        totals = _Totals(tallies)
        for _, rows, remembered, places in totals.recalled(self._memory, old_too=True):
            totals.merge(rows[places], remembered, np.maximum)
        return totals.for_each(tallies)

    def hosts(self, tallies: pl.DataFrame) -> pl.DataFrame:
        if self._known_hosts is None:
            return super().hosts(tallies)
        return _retained(self._known_hosts, self._memory.horizon)


def hosts_after_a_day(known: pl.DataFrame, horizon: int, now: int) -> pl.DataFrame:
    """The table without the hosts, and the share of their traffic, that are no longer retained."""
    days = max((now - horizon) / 24, 1)
    fading = (col("host_sent", "host_outside") * days / (days + 1)).cast(pl.Int64)
    return known.filter(col("seen") >= horizon).with_columns(fading)


def _retained(known: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """A host's own history reaches back as far as that of its channels."""
    table = known.drop("seen").with_columns(
        col(_TIME_TRAITS).clip((horizon - _STAYS_NEW) * HOUR), col(_SUMMED_TRAITS).clip(0)
    )
    return hosts.completed(table).with_columns(col("host_first").clip(horizon * HOUR))


class _Totals:
    """The sums and the least value of each distinct key among some tallies."""

    def __init__(self, tallies: pl.DataFrame) -> None:
        self._groups = groups = Groups(tallies["key"])
        self._keys = tallies["key"][groups.firsts]
        self._books = _BOOK_OF[tallies["scope"].to_numpy()[groups.firsts]]
        self.keys = self._keys.to_numpy()
        self.numbers = np.column_stack(
            [*(groups.sum(tallies[name]) for name in SUMS), groups.min(tallies[LEAST])]
        )

    def recalled(
        self, memory: Memory, old_too: bool = False
    ) -> list[tuple[Book, Ints, Ints, Ints]]:
        """For each book: its rows here, what is remembered, and for which of those rows."""
        found = []
        for number, book in enumerate(_BOOKS):
            if len(rows := np.flatnonzero(self._books == number)):
                entries, places = memory.recall(book, self._keys[rows], old_too)
                remembered = entries.numbers(len(SUMS) + 1)[0]
                remembered[:, :-1] = remembered[:, :-1].clip(0)
                # The only least values are times, in minutes.
                is_time = remembered[:, -1] > 0
                remembered[is_time, -1] = remembered[is_time, -1].clip(
                    60 * (memory.horizon - _STAYS_NEW)
                )
                found.append((book, rows, remembered, places))
        return found

    def merge(self, rows: Ints, remembered: Ints, merge_sums: np.ufunc) -> None:
        self.numbers[rows, :-1] = merge_sums(self.numbers[rows, :-1], remembered[:, :-1])
        self.numbers[rows, -1] = np.minimum(self.numbers[rows, -1], remembered[:, -1])

    def for_each(self, tallies: pl.DataFrame) -> pl.DataFrame:
        """One row for each key and shard, as `context.total` gives."""
        places = tallies.select("key", "shard")
        rows = Groups(digest("place", *places)).firsts
        numbers = self.numbers.clip(0, _NEVER).astype(np.uint32).take(self._groups.ids[rows], 0)
        return places[rows].hstack(pl.DataFrame(numbers, [*SUMS, LEAST], orient="row"))


def _signed(tallies: pl.DataFrame, sign: int) -> pl.DataFrame:
    return tallies.with_columns(col(SUMS).cast(pl.Int64) * sign)


def _book_of(scope: Scope) -> Book:
    """A scope of one source can be counted again from that source's rows, so it is kept briefly."""
    parts = (col(part) if isinstance(part, str) else part for part in scope.by)
    columns = {name for part in parts for name in part.meta.root_names()}
    if columns.isdisjoint({"hour", "first"}):
        return SCOPES
    return RECENT if "src_ip" in columns else PERIODS


_BOOK_OF = np.array([_BOOKS.index(_book_of(scope)) for scope in scopes.SCOPES], np.uint8)


def _as_entries(known: pl.DataFrame) -> Entries:
    fields = col(_KNOWN).cast(pl.String).fill_null("").str.replace_all(_SEPARATOR, "?")
    lines = known.select(pl.concat_str(fields, separator=_SEPARATOR)).to_series()
    return Entries.of_text(known["key"].to_numpy(), lines)


def _names_in(entries: Entries) -> pl.DataFrame:
    if not len(entries):
        return parties.KNOWN.to_frame()
    fields = entries.text().str.splitn(_SEPARATOR, len(_KNOWN)).struct.rename_fields(_KNOWN)
    values = (
        col(name) == "true" if dtype == pl.Boolean else col(name).replace("", None).cast(dtype)
        for name, dtype in parties.KNOWN.items()
        if name != "key"
    )
    return fields.struct.unnest().select(pl.Series("key", entries.keys), *values)
