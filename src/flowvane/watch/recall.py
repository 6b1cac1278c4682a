"""The two ways in which a state folder's past enters the engine's steps."""

import numpy as np
import polars as pl
from polars import col

from flowvane.engine.past import Past
from flowvane.features import channels, context, hosts, parties, scopes
from flowvane.features.context import LEAST, SUMS
from flowvane.features.home import Home
from flowvane.features.keys import Groups, Ints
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
            profiles, _, tallied = super().profile(named)
            return profiles, _tally(profiles), tallied
        self.named.append(named)
        profiles, before = histories.join(named, channels.profile(named), self.memory)
        counted = hosts.tally(before).select("host", *(-col(name) for name in _SUMMED_TRAITS))
        return (
            profiles,
            pl.concat([_tally(profiles), _tally(before, taking_back=True)]),
            pl.concat([hosts.tally(profiles), counted], how="diagonal"),
        )

    def total(self, tallies: pl.DataFrame) -> pl.DataFrame:
        totals = _Totals(tallies)
        for book, rows, remembered, places in totals.recalled(self.memory):
            totals.add(rows[places], remembered)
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

    def profile(self, named: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        profiles = channels.profile(named).with_columns(earlier_flows=pl.lit(0, pl.UInt32))
        return profiles, _tally(profiles), hosts.tally(profiles)

    def total(self, tallies: pl.DataFrame) -> pl.DataFrame:
        totals = _Totals(tallies)
        for _, rows, remembered, places in totals.recalled(self._memory, old_too=True):
            totals.raise_to(rows[places], remembered)
        return totals.for_each(tallies)

    def hosts(self, tallies: pl.DataFrame) -> pl.DataFrame:
        if self._known_hosts is None:
            return super().hosts(tallies)
        return _retained(self._known_hosts, self._memory.horizon)


def hosts_after_a_day(known: pl.DataFrame, horizon: int, now: int) -> pl.DataFrame:
    """The table without the hosts, and the share of bytes, that are no longer retained."""
    days = max((now - horizon) / 24, 1)
    fading = (col("host_sent") * days / (days + 1)).cast(pl.Int64)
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
        self._keys, self._books = tallies["key"][groups.firsts], tallies["book"][groups.firsts]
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
            if len(rows := np.flatnonzero(self._books.to_numpy() == number)):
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

    def add(self, rows: Ints, remembered: Ints) -> None:
        self.numbers[rows, :-1] += remembered[:, :-1]
        self.numbers[rows, -1] = np.minimum(self.numbers[rows, -1], remembered[:, -1])

    def raise_to(self, rows: Ints, remembered: Ints) -> None:
        self.numbers[rows, :-1] = np.maximum(self.numbers[rows, :-1], remembered[:, :-1])
        self.numbers[rows, -1] = np.minimum(self.numbers[rows, -1], remembered[:, -1])

    def for_each(self, tallies: pl.DataFrame) -> pl.DataFrame:
        """One row for each key and shard, as `context.total` gives."""
        numbers = self.numbers.clip(0, _NEVER).astype(np.uint32)
        totals = pl.DataFrame(numbers, [*SUMS, LEAST], orient="row")[self._groups.ids]
        places = tallies.select("key", "shard")
        return places.hstack(totals).filter(pl.struct("key", "shard").is_first_distinct())


def _tally(profiles: pl.DataFrame, taking_back: bool = False) -> pl.DataFrame:
    """Like `context.tally`, with signed sums and the `book` that each key belongs in."""
    keys, books, blocks = [profiles["key"].clear()], [np.zeros(0, np.int8)], []
    for scope, within, members, shares in context.members(profiles):
        groups = Groups(members)
        weight: pl.Series | int = -1 if taking_back else 1
        if taking_back and scope.counts is None:
            weight = -profiles["opens_summary"].filter(within).cast(pl.Int64)
        block = np.zeros((len(groups), len(SUMS) + 1), np.int64)
        for share in shares:
            if share.name == LEAST:
                block[:, -1] = groups.min(share)
            else:
                block[:, SUMS.index(share.name)] = groups.sum(share.cast(pl.Int64) * weight)
        keys.append(members[groups.firsts])
        books.append(np.full(len(groups), _BOOK_OF[scope.name], np.int8))
        blocks.append(block)
    numbers = np.concatenate([np.zeros((0, len(SUMS) + 1), np.int64), *blocks])
    return pl.DataFrame(numbers, [*SUMS, LEAST], orient="row").with_columns(
        key=pl.concat(keys), book=np.concatenate(books)
    )


def _book_of(scope: Scope) -> Book:
    """A scope of one source can be counted again from that source's rows, so it is kept briefly."""
    parts = (col(part) if isinstance(part, str) else part for part in scope.by)
    columns = {name for part in parts for name in part.meta.root_names()}
    if columns.isdisjoint({"hour", "first"}):
        return SCOPES
    return RECENT if "src_ip" in columns else PERIODS


_BOOK_OF = {scope.name: _BOOKS.index(_book_of(scope)) for scope in scopes.SCOPES}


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
