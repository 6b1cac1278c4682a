"""Reading flows for their own sake: `flowvane.read` and `flowvane flows`."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from flowvane.engine.parts import Progress, read_parts
from flowvane.files import replacing
from flowvane.outputs.flows import readable, writer_for
from flowvane.outputs.targets import check_target
from flowvane.readers import Batch, ReadOptions, Tally, plan, read_batches
from flowvane.readers.inputs import Inputs, paths_of, walk
from flowvane.readers.options import Moment
from flowvane.workers import Yields, workers_at


def read(
    inputs: Inputs, *, since: Moment = None, until: Moment = None, timezone: str = "UTC"
) -> pl.DataFrame:
    """The flows in files and folders of any format, with the columns that `flowvane flows` writes.

    Skipped rows and unreadable files are logged as warnings. Reading no flows at all raises
    `FlowvaneError`.
    """
    tally = Tally()
    options = replace(ReadOptions.parse(since, until, timezone), events=False)
    frames = list(_frames(inputs, options, tally))
    tally.require_flows()
    for line in tally.warnings():
        logging.getLogger("flowvane").warning(line)
    return pl.concat(frames)


def convert(
    inputs: Inputs,
    output: Path | None,
    format_: str | None,
    options: ReadOptions,
    progress: Progress,
    cluster: str | None = None,
) -> Tally:
    """Write the flows of the inputs to a file, or to standard output."""
    write, paths, tally = writer_for(output, format_), paths_of(inputs), Tally()
    check_target(output, paths)
    options = replace(options, events=False)
    total = sum(file.size for file in walk(paths)) or None
    with ExitStack() as stack:
        stream = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        frames: Iterator[pl.DataFrame]
        if cluster:
            workers = stack.enter_context(workers_at(cluster))
            read = read_parts(plan(paths), options, _spell_out, workers, progress)
            tally += read.tally
            frames = (piece() for piece in read.in_order("flows"))
        else:
            frames = _frames(paths, options, tally, lambda done: progress(done, total, tally.flows))
        write(frames, stream)
        tally.require_flows()
    return tally


def _spell_out(place: int, batch: Batch) -> Yields:
    yield ("flows", place), readable(batch.flows)


def _frames(
    inputs: Inputs, options: ReadOptions, tally: Tally, report: Callable[[int], object] = int
) -> Iterator[pl.DataFrame]:
    """Each batch is read while the one before it is spelled out and written."""
    batches, done = read_batches(inputs, options, tally), 0
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            done += batch.consumed
            report(done)
            yield readable(batch.flows)
