"""How a TCP connection goes, in Zeek's terms, worked out once into tables for the kernels.

Each end has a state, and a connection's state is the pair. Sequence numbers play no part.

>>> state = START
>>> for side, flags in [(ORIGINATOR, SYN), (RESPONDER, RST | ACK)]:
...     state = NEXT[state, side, flags]
>>> STATES[CODES[state]]
'REJ'
"""

from itertools import product

import numpy as np

from flowvane.capture.wire import helper
from flowvane.schema import STATES

#: DATA, for a segment with a payload, takes the place of PSH.
FIN, SYN, RST, DATA, ACK = 1, 2, 4, 8, 16
CONTROL = FIN | SYN | RST | ACK
ORIGINATOR, RESPONDER = 0, 1

_ENDS = range(8)
_SILENT, _PARTIAL, _CALLING, _OPEN, _CLOSED, _RESET, _RESET_CALLING, _RESET_CLOSED = _ENDS
_UNOPENED = _SILENT, _PARTIAL
_PAIRS = list(product(_ENDS, _ENDS))


@helper
def distance(seq: int, since: int) -> int:
    """How far one sequence number lies after another, though the numbers wrap around."""
    return ((seq - since + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


def _step(own: int, peer: int, side: int, flags: int) -> tuple[int, int]:
    """The states of an end and its peer, after the first sends a segment."""
    if own >= _RESET:
        return own, peer
    if flags & RST:
        if own == _CLOSED:
            return _CLOSED if peer == _CLOSED else _RESET_CLOSED, peer
        return _RESET_CALLING if own == _CALLING else _RESET, peer
    if flags & FIN:  # a reset between the two FINs does not spoil an orderly close
        return _CLOSED, _CLOSED if peer == _RESET_CLOSED and own != _CLOSED else peer
    if flags & SYN and own in _UNOPENED:
        if side == RESPONDER:
            return _OPEN, _OPEN if peer in (_CALLING, _PARTIAL) else peer
        return _OPEN if peer == _OPEN else _CALLING, peer
    if own != _SILENT or (peer == _CALLING and not flags & DATA):
        return own, peer
    return _OPEN if flags & ACK and peer == _OPEN else _PARTIAL, peer


def _next(originator: int, responder: int, side: int, flags: int) -> int:
    if side == ORIGINATOR:
        originator, responder = _step(originator, responder, side, flags)
    else:
        responder, originator = _step(responder, originator, side, flags)
    return originator * len(_ENDS) + responder


def _code(originator: int, responder: int) -> str:
    if responder >= _RESET:
        if originator in (_CALLING, _RESET_CALLING):
            return "REJ"
        return "RSTRH" if originator in _UNOPENED else "RSTR"
    if originator >= _RESET:
        if responder not in _UNOPENED:
            return "RSTO"
        return "RSTOS0" if originator == _RESET_CALLING else "OTH"
    if originator == _CLOSED:
        return "SF" if responder == _CLOSED else "SH" if responder in _UNOPENED else "S2"
    if responder == _CLOSED:
        return "SHR" if originator in _UNOPENED else "S3"
    return {(_CALLING, _SILENT): "S0", (_OPEN, _OPEN): "S1"}.get((originator, responder), "OTH")


START = _PAIRS.index((_SILENT, _SILENT))
UNANSWERED = _PAIRS.index((_CALLING, _SILENT))

#: The state after a segment, by state, sender and flags.
NEXT = np.array(
    [[[_next(*pair, side, flags) for flags in range(32)] for side in range(2)] for pair in _PAIRS],
    np.uint8,
)
#: Each state's place in `schema.STATES`.
CODES = np.array([STATES.index(_code(*pair)) for pair in _PAIRS])
#: Whether either end has closed or reset, so that a SYN must be a new connection.
CLOSING = np.array([max(pair) >= _CLOSED for pair in _PAIRS])
#: Whether nothing more is expected.
OVER = np.array(
    [max(pair) >= _RESET or set(pair) in ({_CLOSED}, {_CLOSED, _SILENT}) for pair in _PAIRS]
)
