"""The open flows: a hash table of fixed size, with a queue of flows for each timeout.

Whether a packet continues a flow depends only on their own times. The queues only decide when a
quiet flow is handed on, by a clock that never runs backwards. So the size of a chunk changes
nothing, and after a wrong timestamp later flows still come out right.
"""

import secrets

import numpy as np
from numpy.typing import NDArray

from flowvane.capture import connection
from flowvane.capture.connection import STRANGER, TIMEOUTS
from flowvane.capture.records import SECOND
from flowvane.capture.wire import Record, Records, checked, helper, mix, wide

MAX_FLOWS = 500_000
BATCH = 65_536

_SLOT = np.dtype(
    [
        *connection.FIELDS,
        ("slot", "i4"),
        ("bucket", "i4"),
        ("chain", "i4"),  # the next slot in the bucket, or the next free slot
        ("queue", "i4"),
        ("ahead", "i4"),
        ("behind", "i4"),
        ("due", "i8"),  # the second of the clock at which it leaves
        ("uid", "i8"),
    ],
    align=True,
)
#: Each queue is a ring through one of the first slots, which hold no flow. So slot 0 means "none".
_QUEUES = len(TIMEOUTS)
_COUNTERS = np.dtype(
    [
        *((name, "i8") for name in ["clock", "salt", "used", "free", "ended", "evicted"]),
        ("lengths", "i8", _QUEUES),
    ]
)


class FlowTable:
    """Takes packets, at most `burst` at a time. Ended flows must be taken once `full`."""

    def __init__(self, max_flows: int, burst: int) -> None:
        # Memory is touched only as flows need it.
        self._slots = np.zeros(_QUEUES + max_flows, _SLOT)
        self._slots["ahead"][:_QUEUES] = self._slots["behind"][:_QUEUES] = range(_QUEUES)
        self._buckets = np.zeros(1 << max_flows.bit_length(), np.int32)
        self._ended = np.zeros(BATCH + max_flows + burst, _SLOT)
        self._counters = np.zeros(1, _COUNTERS)
        self._counters["used"] = _QUEUES
        self._counters["salt"] = secrets.randbits(63)  # so that no traffic can aim at one bucket

    @property
    def clock(self) -> int:
        """The latest time seen, in microseconds."""
        return self._counters["clock"].item()

    @property
    def evicted(self) -> int:
        """How many flows were ended early, to make room."""
        return self._counters["evicted"].item()

    @property
    def full(self) -> bool:
        return self._counters["ended"].item() >= BATCH

    @property
    def slots(self) -> int:
        return len(self._slots)

    def add(self, packets: Records, until: int = 0) -> Records:
        """Meter packets, then run the clock on to `until`. Returns the flows that this ended."""
        before = self._counters["ended"].item()
        _add(packets, until, self._slots, self._buckets, self._ended, self._counters)
        return self._ended[before : self._counters["ended"].item()]

    def take(self) -> Records:
        """The flows that have ended since the last call, valid until more packets are added."""
        ended = self._ended[: self._counters["ended"].item()]
        self._counters["ended"] = 0
        return ended


Buckets = NDArray[np.int32]


@checked
def _add(
    packets: Records,
    until: int,
    slots: Records,
    buckets: Buckets,
    ended: Records,
    counters: Records,
) -> None:
    table = counters[0]
    before = table["ended"]
    for packet in packets:
        _run_clock(packet["time"], slots, buckets, ended, table)
        bucket = _hash(packet, table["salt"]) & (len(buckets) - 1)
        slot, side = _find(packet, wide(buckets[bucket]), slots)
        if slot and connection.is_over(slots[slot], packet, side):
            _end(slot, slots, buckets, ended, table)
            slot = 0
        if not slot:
            slot = _claim(bucket, slots, buckets, ended, table)
            side = connection.begin(slots[slot], packet)
            slots[slot]["uid"] = mix(_hash(slots[slot], packet["time"]), packet["position"])
        flow = slots[slot]
        connection.add(flow, packet, side)
        packet["uid"], packet["slot"], packet["side"] = flow["uid"], slot, side
        packet["initial"], packet["ended"] = flow["initial"], table["ended"] - before
        _schedule(slot, packet["time"], slots, table)
    _run_clock(until, slots, buckets, ended, table)


@helper
def _hash(ends: Record, salt: int) -> int:
    """The same in both directions."""
    src = mix(mix(mix(salt, ends["src_high"]), ends["src_low"]), wide(ends["src_port"]))
    dst = mix(mix(mix(salt, ends["dst_high"]), ends["dst_low"]), wide(ends["dst_port"]))
    return mix(src + dst, wide(ends["proto"]))


@helper
def _find(packet: Record, slot: int, slots: Records) -> tuple[int, int]:
    while slot:
        side = connection.side_of(slots[slot], packet)
        if side != STRANGER:
            return slot, side
        slot = slots[slot]["chain"]
    return 0, STRANGER


@helper
def _run_clock(time: int, slots: Records, buckets: Buckets, ended: Records, table: Record) -> None:
    second = time // SECOND
    if second > table["clock"] // SECOND:
        for queue in range(_QUEUES):
            while table["lengths"][queue] and slots[slots[queue]["behind"]]["due"] <= second:
                _end(wide(slots[queue]["behind"]), slots, buckets, ended, table)
    table["clock"] = max(table["clock"], time)


@helper
def _claim(bucket: int, slots: Records, buckets: Buckets, ended: Records, table: Record) -> int:
    """A slot for a new flow, entered in its bucket."""
    if not table["free"] and table["used"] == len(slots):
        # The longest queue gives way, so that a flood pushes out only its own kind.
        longest = 0
        for queue in range(_QUEUES):
            if table["lengths"][queue] > table["lengths"][longest]:
                longest = queue
        _end(wide(slots[longest]["behind"]), slots, buckets, ended, table)
        table["evicted"] += 1
    slot = table["free"] or table["used"]
    flow = slots[slot]
    table["free"], table["used"] = flow["chain"], max(table["used"], slot + 1)
    flow["bucket"], flow["chain"], flow["due"] = bucket, buckets[bucket], 0
    buckets[bucket] = slot
    return slot


@helper
def _schedule(slot: int, now: int, slots: Records, table: Record) -> None:
    """Send a flow to the back of its timer's queue; in a busy flow, only once a second."""
    flow = slots[slot]
    queue = flow["timer"]
    due = (table["clock"] + TIMEOUTS[queue]) // SECOND + 1
    if flow["due"]:
        if queue == flow["queue"] and (due == flow["due"] or flow["armed"] != now):
            return
        _leave_queue(flow, slots, table)
    last = slots[queue]["ahead"]
    flow["queue"], flow["due"], flow["ahead"], flow["behind"] = queue, due, last, queue
    slots[last]["behind"] = slots[queue]["ahead"] = slot
    table["lengths"][queue] += 1


@helper
def _leave_queue(flow: Record, slots: Records, table: Record) -> None:
    slots[flow["ahead"]]["behind"] = flow["behind"]
    slots[flow["behind"]]["ahead"] = flow["ahead"]
    table["lengths"][flow["queue"]] -= 1


@helper
def _end(slot: int, slots: Records, buckets: Buckets, ended: Records, table: Record) -> None:
    flow = slots[slot]
    flow["slot"] = slot
    ended[table["ended"]] = flow
    table["ended"] += 1
    _leave_queue(flow, slots, table)
    before = buckets[flow["bucket"]]
    if before == slot:
        buckets[flow["bucket"]] = flow["chain"]
    else:
        while slots[before]["chain"] != slot:
            before = slots[before]["chain"]
        slots[before]["chain"] = flow["chain"]
    flow["chain"], table["free"] = table["free"], slot
