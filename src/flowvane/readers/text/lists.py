"""Taking the records out of JSON documents that hold them in a list, without loading a document.

Examples are `{"logEvents": [...]}` from CloudWatch and `{"hits": {"hits": [...]}}` from Elastic.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from flowvane.jit import kernel
from flowvane.readers.text.cells import Bytes

_NEWLINE, _SPACE, _QUOTE, _BACKSLASH = b'\n "\\'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"


def listed_objects(chunks: Iterable[bytes]) -> Iterator[bytes]:
    r"""The objects that documents have in lists, one to a line. A chunk may end anywhere.

    >>> b"".join(listed_objects([b'{"n": 2, "rows": [{"a":\n[1]}, {"a', b'": "]"}]}']))
    b'{"a": [1]}\n{"a": "]"}\n'
    """
    state = np.zeros(5, np.int64)
    for chunk in chunks:
        yield _take(np.frombuffer(chunk, np.uint8), state).tobytes()


@kernel
def _take(data: Bytes, state: NDArray[np.int64]) -> Bytes:
    """Copy the listed objects. `state` carries the five variables below to the next chunk."""
    objects, lists, inside, quoted, escaped = state
    taken, size = np.empty(2 * len(data), np.uint8), 0
    for byte in data:
        was_inside = inside
        if quoted:
            quoted = byte != _NEWLINE and (escaped != 0 or byte != _QUOTE)
            escaped = quoted != 0 and not escaped and byte == _BACKSLASH
        elif byte == _QUOTE:
            quoted = 1
        elif inside or (lists and byte == _OPEN):
            inside += (byte == _OPEN) - (byte == _CLOSE)
        elif byte in (_OPEN, _CLOSE):
            objects = max(objects + (1 if byte == _OPEN else -1), 0)
        elif objects and byte in (_OPEN_LIST, _CLOSE_LIST):
            lists = max(lists + (1 if byte == _OPEN_LIST else -1), 0)
        if inside or was_inside:
            taken[size], size = max(byte, _SPACE), size + 1
        if was_inside and not inside:
            taken[size], size = _NEWLINE, size + 1
    state[0], state[1], state[2], state[3], state[4] = objects, lists, inside, quoted, escaped
    return taken[:size]
