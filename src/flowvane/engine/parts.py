"""Reading the parts of an input side by side, on any workers."""

from collections.abc import Callable
from typing import NamedTuple

from flowvane.readers import Batch, Part, ReadOptions, Tally, read_part
from flowvane.workers import PROGRESS, LocalWorkers, Piece, Pieces, Workers, Yields

#: Called with the bytes read so far, the bytes in all (None for a stream), and the flows so far.
Progress = Callable[[int, int | None, int], None]
#: What to make of a batch, given its part's place in the input.
Digest = Callable[[int, Batch], Yields]


class Read(NamedTuple):
    pieces: Pieces
    parts: int

    def in_order(self, name: str) -> list[Piece]:
        """The pieces of the topics `(name, place)`, in the order of the input."""
        return [piece for place in range(self.parts) for piece in self.pieces[name, place]]

    @property
    def tally(self) -> Tally:
        total = Tally()
        for piece in self.in_order("tally"):
            total += piece()
        return total


def read_parts(
    parts: list[Part],
    options: ReadOptions,
    digest: Digest,
    workers: Workers,
    progress: Progress | None,
) -> Read:
    total = None if any(part.is_stream for part in parts) else sum(part.size for part in parts)
    done = flows = 0

    def advance(report: tuple[int, int]) -> None:
        nonlocal done, flows
        done, flows = done + report[0], flows + report[1]
        if progress:
            progress(done, total, flows)

    tasks = [(place, part, options, digest) for place, part in enumerate(parts)]
    pieces = workers.run(_read, [task for task in tasks if not task[1].is_stream], advance)
    # Only this process can read its standard input.
    streams = [task for task in tasks if task[1].is_stream]
    for topic, more in LocalWorkers().run(_read, streams, advance).items():
        pieces[topic] += more
    return Read(pieces, len(parts))


def _read(place: int, part: Part, options: ReadOptions, digest: Digest) -> Yields:
    tally = Tally()
    for batch in read_part(part, options, tally):
        yield from digest(place, batch)
        yield PROGRESS, (batch.consumed, len(batch.flows))
    yield ("tally", place), tally
