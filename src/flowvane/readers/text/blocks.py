"""Cutting a stream of text into blocks of whole records."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.jit import kernel

MAX_LINE_BYTES = 1 << 20
TOO_LONG = "longer than 1 MiB"


class Block(NamedTuple):
    data: bytes
    line: int  # the number of its first line
    end: int  # the offset in the stream just after it
    next_line: int


def after_last_line(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def count_lines(data: bytes) -> int:
    return count_byte(np.frombuffer(data, np.uint8), ord("\n"))


@kernel
def count_byte(data: NDArray[np.uint8], byte: int) -> int:
    """Count a byte. This is ten times as quick as `bytes.count`, and releases the GIL."""
    total = 0
    for start in range(0, len(data), 1 << 15):
        part = data[start : start + (1 << 15)]
        found = np.uint16(0)  # narrow, so that one instruction counts many bytes
        for at in range(len(part)):
            found = np.uint16(found + (part[at] == np.uint8(byte)))
        total += int(np.int64(found))
    return total


def blocks(
    chunks: Iterable[bytes],
    cut: Callable[[bytes], int] = after_last_line,
    offset: int = 0,
    line: int = 1,
    finished: Callable[[bytes], bool] = lambda rest: True,
) -> Iterator[Block]:
    r"""One block for each chunk, which is empty if no record ends in it.

    `cut` finds the end of the last whole record. What is left at the end of the stream makes a
    last block if `finished` accepts it. Of a line past the limit, only enough is held to refuse it.

    >>> [(block.data, block.line) for block in blocks([b"a\nb", b"b\nc"])]
    [(b'a\n', 1), (b'bb\n', 2), (b'c', 3)]
    """
    rest, dropped = b"", 0
    for chunk in chunks:
        # Setting the last, unfinished line aside first saves copying the chunk a second time.
        split = after_last_line(chunk) or len(chunk)
        data, unfinished = b"".join([rest, memoryview(chunk)[:split]]), chunk[split:]
        end = cut(data)
        if len(data) - end > MAX_LINE_BYTES:
            end = max(end, after_last_line(data))
        block, rest = data[:end], data[end:] + unfinished
        if end:
            offset, dropped = offset + dropped + end, 0
        dropped += max(len(rest) - MAX_LINE_BYTES - 1, 0)
        rest = rest[: MAX_LINE_BYTES + 1]
        first, line = line, line + count_lines(block)
        yield Block(block, first, offset, line)
    if rest and finished(rest):
        yield Block(rest, line, offset + dropped + len(rest), line + count_lines(rest))
