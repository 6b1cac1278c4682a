"""What an exporter's sequence numbers show to have been lost on the way."""

from dataclasses import dataclass, field

_WRAP = 1 << 32
#: A longer jump is a restart of the exporter.
_LONGEST_GAP = 1 << 20
#: A message is lost once this many later ones have come without it.
_PATIENCE = 16


@dataclass
class Sequence:
    """Version 9 numbers its messages, and the other versions their records.

    >>> sequence = Sequence()
    >>> [sequence.note(number, size=10) for number in (0, 20, 10, 50)], sequence.finish()
    ([0, 0, 0, 0], 20)
    """

    _expected: int | None = None
    _last: int = 0
    _last_size: int | None = None
    #: Whether numbers include their own message's records, as softflowd's do. None until seen.
    _counts_own: bool | None = None
    _messages: int = 0
    #: Each open gap's first number, its size, and the message after which it is given up.
    _gaps: list[tuple[int, int, int]] = field(default_factory=list)

    def note(self, number: int, size: int | None) -> int:
        """Take in a message, whose size may be unknown. Gives how many are now known to be lost."""
        if self._counts_own is None and size and self._last_size not in (None, size):
            is_next, includes_own = number == self._expected, number == self._last + size
            if is_next != includes_own:
                self._counts_own = includes_own
                self._expected = self._last if includes_own else self._expected
        self._last, self._last_size = number, size
        if self._counts_own and size is not None:
            number -= size
        self._messages += 1
        if size is None or not self._fills_gap(number, size):
            gap = 0 if size is None or self._expected is None else (number - self._expected) % _WRAP
            if 0 < gap <= _LONGEST_GAP:
                self._gaps.append((number - gap, gap, self._messages + _PATIENCE))
            self._expected = None if size is None else (number + size) % _WRAP
        lost = 0
        while self._gaps and self._gaps[0][2] <= self._messages:
            lost += self._gaps.pop(0)[1]
        return lost

    def finish(self) -> int:
        """How many were still awaited."""
        gaps, self._gaps = self._gaps, []
        return sum(size for _, size, _ in gaps)

    def _fills_gap(self, number: int, size: int) -> bool:
        for place, (first, length, due) in enumerate(self._gaps):
            if (before := (number - first) % _WRAP) < length:
                left = (first, before, due), (number + size, length - before - size, due)
                self._gaps[place : place + 1] = [gap for gap in left if gap[1] > 0]
                return True
        return False
