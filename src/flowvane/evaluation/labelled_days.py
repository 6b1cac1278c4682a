"""Labelled logs, sorted into days on disk so that several replays can read them in time order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
from polars import col

from flowvane.engine.parts import Progress
from flowvane.errors import FlowvaneError
from flowvane.features import topics
from flowvane.features.summaries import identify
from flowvane.incidents.incident import Incident
from flowvane.readers import Batch, ReadOptions, Tally, read_batches
from flowvane.readers.inputs import Inputs, walk
from flowvane.readers.tables.labels import read_labels
from flowvane.readers.tables.table import NORMAL
from flowvane.schema import EVENT, FLOW

#: An incident is about an attack if at least this share of its labelled summaries are that attack.
_TELLING_SHARE = 0.1


class LabelledDays:
    """A flow belongs to the UTC day on which it began. The engine never sees a label."""

    def __init__(
        self, inputs: Inputs, options: ReadOptions, folder: Path, progress: Progress | None = None
    ) -> None:
        self.tally, self._folder, self._size = Tally(), folder, options.batch_size
        self._files: dict[tuple[str, date], list[Path]] = defaultdict(list)
        labelled, spellings = replace(options, label=options.label or True), set[str]()
        total, done = sum(file.size for file in walk(inputs)) or None, 0
        for batch in read_batches(inputs, labelled, self.tally):
            self._spill("flows", batch.flows)
            self._spill("events", batch.events)
            spellings.update(batch.flows["label"].drop_nulls().unique())
            if progress:
                progress(done := done + batch.consumed, total, self.tally.flows)
        self.tally.require_flows()
        self.days = sorted(day for kind, day in self._files if kind == "flows")
        names = _names_of(spellings, options)
        #: For each attack, its flows on each day.
        self.attacks: dict[str, dict[date, int]] = defaultdict(dict)
        self._truth = pl.concat(self._truth_of(day, names) for day in self.days)

    def batches(self, day: date) -> Iterator[Batch]:
        flows, events = (
            self._flows(day).drop("label").sort("ts", maintain_order=True),
            self._events(day),
        )
        for start in range(0, max(len(flows), len(events)), self._size):
            yield Batch(flows.slice(start, self._size), events.slice(start, self._size), 0)

    def attacks_in(self, incidents: list[Incident]) -> dict[str, set[str]]:
        """The attacks in each incident, by id. An incident without labelled traffic is left out."""
        keys = {key for each in incidents for key in each.trace.summaries}
        wanted = pl.Series(list(keys), dtype=pl.UInt64).implode()
        names = dict(self._truth.filter(col("key").is_in(wanted)).iter_rows())
        found = {}
        for incident in incidents:
            if counts := Counter(names[key] for key in incident.trace.summaries if key in names):
                least = _TELLING_SHARE * counts.total()
                telling = {name for name, n in counts.items() if n >= least}
                # Where no one name has that share, the commonest stands for the incident.
                found[incident.id] = (telling or {counts.most_common(1)[0][0]}) - {NORMAL}
        return found

    def _truth_of(self, day: date, names: dict[str, str]) -> pl.DataFrame:
        """The commonest label of each summary. An event has the label of its connection."""
        name = col("label").replace_strict(names, default=None, return_dtype=pl.String)
        flows = self._flows(day).with_columns(label=name).drop_nulls("label")
        for attack, n in flows.filter(col("label") != NORMAL)["label"].value_counts().iter_rows():
            self.attacks[attack][day] = n
        votes = [flows.select(identify(flows)["key"], "label", flows=pl.lit(1, pl.Int64))]
        labels = flows.select("uid", "label").unique("uid", keep="first")
        for (label,), events in self._events(day).join(labels, on="uid").group_by("label"):
            if len(summarised := topics.summarise(events.drop("label"))):
                votes.append(summarised.select("key", pl.lit(label).alias("label"), "flows"))
        counted = pl.concat(votes, how="vertical_relaxed").group_by("key", "label").sum()
        commonest = counted.sort("flows", "label").unique("key", keep="last")
        return commonest.select("key", col("label").cast(pl.Categorical))

    def _spill(self, kind: str, rows: pl.DataFrame) -> None:
        for (day,), part in rows.group_by(col("ts").dt.date().alias("day")):
            files = self._files[kind, day]
            files.append(self._folder / f"{kind}-{day}-{len(files)}.arrow")
            part.write_ipc(files[-1], compression="lz4")

    def _flows(self, day: date) -> pl.DataFrame:
        return self._read("flows", day, FLOW)

    def _events(self, day: date) -> pl.DataFrame:
        return self._read("events", day, EVENT)

    def _read(self, kind: str, day: date, schema: pl.Schema) -> pl.DataFrame:
        parts = [pl.read_ipc(file) for file in self._files.get((kind, day), ())]
        return pl.concat(parts, rechunk=True) if parts else schema.to_frame()


def _names_of(spellings: set[str], options: ReadOptions) -> dict[str, str]:
    """What each label means: `normal` or the name of an attack. Undecided labels are left out."""
    column = options.label if isinstance(options.label, str) else "label"
    written = pl.Series(column, sorted(spellings), pl.String)
    meanings = zip(written, read_labels(written)[0], strict=True)
    if names := {spelling: name for spelling, name in meanings if name}:
        return names
    raise FlowvaneError(
        "no flow is labelled as normal or as an attack, so nobody can answer the questions; "
        "name the column with --label, or use `flowvane scan`"
    )
