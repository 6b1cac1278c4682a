"""Reading flows for their own sake: `flowvane.read` and `flowvane flows`."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from flowvane.engine.parts import Progress, read_parts
from flowvane.errors import FlowvaneError
from flowvane.features.home import Home
from flowvane.files import replacing
from flowvane.hunting.choice import Choice
from flowvane.outputs.flows import readable, writer_for
from flowvane.outputs.targets import check_target
from flowvane.readers import Batch, ReadOptions, Tally, plan, read_batches
from flowvane.readers.inputs import Inputs, paths_of, walk
from flowvane.readers.options import Moment, NamedColumns
from flowvane.text import count
from flowvane.workers import Yields, workers_at


@dataclass
class Reading:
    """Which flows are wanted, and from where. What it has to say is known once they are read."""

    inputs: Inputs | None
    state: Path | None
    choice: Choice
    options: ReadOptions
    home: Sequence[str] = ()
    cluster: str | None = None
    found: int = 0
    #: A summary for people, and the part of it that tells of flows that are missing.
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def frames(self, progress: Progress | None = None) -> Iterator[Iterator[pl.DataFrame]]:
        """The caller must take them all."""
        if (self.inputs is None) == (self.state is None):
            raise FlowvaneError("give either some input or --state")
        with ExitStack() as stack:
            if self.state is not None:
                yield self._counted(map(readable, self._of_state(self.state, stack)))
            else:
                yield self._counted(self._of_inputs(tally := Tally(), stack, progress))
                tally.require_flows()
                self.lines, self.warnings = tally.lines(), tally.warnings()
        if self.state or self.choice != Choice():
            self.lines = [*self.lines, f"Found {count(self.found, 'flow')}."]

    def _counted(self, frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for frame in frames:
            self.found += len(frame)
            yield frame

    def _of_inputs(
        self, tally: Tally, stack: ExitStack, progress: Progress | None
    ) -> Iterator[pl.DataFrame]:
        assert self.inputs is not None
        paths, choice = paths_of(self.inputs), self.choice
        options = replace(self.options, events=choice.domain is not None)
        home = Home.parse(self.home) if self.home else None
        if not (choice.domain or self.cluster):
            total = sum(file.size for file in walk(paths)) or None
            report = (lambda done: progress(done, total, tally.flows)) if progress else int
            return _frames(paths, options, choice, tally, report)
        workers = stack.enter_context(workers_at(self.cluster))
        if choice.domain:
            from flowvane.engine.named_flows import by_domain

            flows, counted = by_domain(plan(paths), options, choice, home, workers, progress)
            tally += counted
            return map(readable, flows)
        read = read_parts(plan(paths), options, partial(_spell_out, choice), workers, progress)
        tally += read.tally
        return (piece() for piece in read.in_order("flows"))

    def _of_state(self, folder: Path, stack: ExitStack) -> Iterator[pl.DataFrame]:
        from flowvane.store.listings import snapshot
        from flowvane.watch import indexing
        from flowvane.watch.flows import KeptFlows

        if self.cluster or self.home:
            raise FlowvaneError("--cluster and --home apply to input, not to --state")
        if self.choice.domain:
            indexing.complete(folder)
        kept = KeptFlows.of(stack.enter_context(snapshot(folder)), self.choice)
        self.lines = self.warnings = kept.gaps()
        return (each.filter(self.options.in_period(pl.col("ts"))) for each in kept)


def read(
    inputs: Inputs | None = None,
    *,
    state: str | Path | None = None,
    host: str | None = None,
    peer: str | None = None,
    port: int | None = None,
    home: str | Iterable[str] | None = None,
    since: Moment = None,
    until: Moment = None,
    timezone: str = "UTC",
    columns: NamedColumns = None,
) -> pl.DataFrame:
    """The flows in files and folders of any format, or in a state folder.

    The arguments and the columns are those of `flowvane flows`. Skipped rows, unreadable files and
    flows that a state folder no longer keeps are logged as warnings. Input without any flow raises
    `FlowvaneError`.
    """
    choice = Choice.parse(host, peer, port)
    options = ReadOptions.parse(since, until, timezone, columns=columns)
    networks = [home] if isinstance(home, str) else list(home or ())
    reading = Reading(inputs, None if state is None else Path(state), choice, options, networks)
    with reading.frames() as frames:
        found = list(frames)
    for line in reading.warnings:
        logging.getLogger("flowvane").warning(line)
    return pl.concat(found)


def convert(reading: Reading, output: Path | None, format_: str | None, progress: Progress) -> None:
    """Write the flows to a file, or to standard output."""
    write = writer_for(output, format_)
    check_target(output, [reading.state] if reading.state else paths_of(reading.inputs or []))
    with ExitStack() as stack:
        stream = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        write(stack.enter_context(reading.frames(progress)), stream)


def _spell_out(choice: Choice, place: int, batch: Batch) -> Yields:
    yield ("flows", place), readable(choice.among(batch.flows))


def _frames(
    inputs: Inputs,
    options: ReadOptions,
    choice: Choice,
    tally: Tally,
    report: Callable[[int], object],
) -> Iterator[pl.DataFrame]:
    """Each batch is read while the one before it is spelled out and written."""
    batches, done = read_batches(inputs, options, tally), 0
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            done += batch.consumed
            report(done)
            yield readable(choice.among(batch.flows))
