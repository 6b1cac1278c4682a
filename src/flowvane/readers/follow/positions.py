"""How far each followed file has been read, in a form that is saved as JSON.

A file is known by a digest of its first record, so it stays the same file when it is renamed,
copied or compressed, and becomes another when it is truncated and written anew.
"""

import hashlib
from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from flowvane.errors import FlowvaneError

VERSION = 1
#: Up to this many files that have gone are remembered, in case they come back.
MAX_ABSENT = 2000
_MAX_HEADERS = 50
#: Added to the key of a file that begins like another but goes on differently.
TWIN = "+"


class Mark(TypedDict, total=False):
    # In a text log: a `Cursor`, and a digest of the bytes just before it.
    offset: int
    line: int
    header: str
    tail_bytes: int
    tail: str
    # In any other format: the last position of the previous reading, and the rows taken since.
    after: int
    taken: int
    events_after: int
    events_taken: int
    head_bytes: int
    #: The size on disk of a compressed or binary file that was read to its end.
    size: int


@dataclass
class Positions:
    files: dict[str, Mark] = field(default_factory=dict)
    #: The header line last seen in each family of logs, for one that was truncated and has none.
    headers: dict[str, str] = field(default_factory=dict)
    #: For each file that is followed by name, the rotated copies that were there at the start.
    earlier: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, saved: dict[str, Any] | None) -> Self:
        if not saved:
            return cls()
        if saved.get("version") != VERSION:
            raise FlowvaneError("the saved read positions are from a newer release of Flowvane")
        return cls(dict(saved["files"]), dict(saved["headers"]), dict(saved["earlier"]))

    def save(self) -> dict[str, Any]:
        # A mark is replaced and never changed, so a shallow copy is a snapshot.
        return {"version": VERSION, **{name: dict(part) for name, part in vars(self).items()}}

    def forget_absent(self, present: Set[str]) -> None:
        absent = [key for key in self.files if key.rstrip(TWIN) not in present]
        for key in absent[:-MAX_ABSENT]:
            del self.files[key]
        for family in list(self.headers)[:-_MAX_HEADERS]:
            del self.headers[family]
        for path in list(self.earlier)[:-MAX_ABSENT]:
            del self.earlier[path]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
