"""The classic pcap format: a file header, then a short header before each frame."""

import struct

from flowvane.capture.framing import MAX_RECORD, Split
from flowvane.capture.records import MAX_FRAME, SECOND, Skip
from flowvane.capture.wire import Bytes, Records, checked, word32

_FILE_HEADER = 24
#: A packet's time can equal a magic number. But its length is at this offset and is never zero,
#: whereas a file header always has zero there.
_LENGTH = 12

#: For each magic number: whether it is big-endian, ticks in a microsecond, size of a record header.
MAGICS = {
    struct.pack(order + "I", magic): (order == ">", ticks, header)
    for magic, ticks, header in [(0xA1B2C3D4, 1, 16), (0xA1B23C4D, 1000, 16), (0xA1B2CD34, 1, 24)]
    for order in "<>"
}
_MAGIC_NUMBERS = tuple(int.from_bytes(magic) for magic in MAGICS)


class Pcap:
    def __init__(self) -> None:
        self._layout: tuple[bool, int, int, int] | None = None

    def split(self, data: Bytes, frames: Records) -> Split:
        # A header may come again, where `cat` has joined the files that tcpdump rotates.
        layout = MAGICS.get(data[:4].tobytes())
        if layout and not (self._layout and data[_LENGTH : _LENGTH + 4].any()):
            if len(data) < _FILE_HEADER:
                return Split(0, 0)
            (link,) = struct.unpack_from(">I" if layout[0] else "<I", data.data, 20)
            self._layout = *layout, link & 0xFFFF  # the upper bits are about checksums
            return Split(0, _FILE_HEADER)
        assert self._layout
        return Split(*_split(data, frames, *self._layout))


@checked
def _split(
    data: Bytes, frames: Records, big_endian: bool, ticks: int, header: int, link: int
) -> tuple[int, int, bool]:
    count = at = 0
    while count < len(frames) and at + header <= len(data):
        seconds = word32(data, at, big_endian)
        captured, length = word32(data, at + 8, big_endian), word32(data, at + _LENGTH, big_endian)
        if seconds in _MAGIC_NUMBERS and not length:
            break
        too_large = captured > MAX_FRAME
        if too_large and captured > min(length, MAX_RECORD):
            return count, at, True
        end = at + header + captured
        if end > len(data) and not too_large:
            break
        frame = frames[count]
        frame["time"] = seconds * SECOND + word32(data, at + 4, big_endian) // ticks
        frame["start"], frame["end"], frame["length"] = at + header, end, length
        frame["link"] = -Skip.TOO_LARGE.value if too_large else link
        count, at = count + 1, end
    return count, at, False
