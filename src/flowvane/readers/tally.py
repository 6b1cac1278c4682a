"""The account of a read: what was taken in, and what was not and why."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple, Self, TypeVar

from flowvane.errors import FlowvaneError
from flowvane.text import count

Key = TypeVar("Key")

_FILES_NAMED, _HOSTS_NAMED, _HOSTS_KEPT = 20, 3, 1000
# Any sensor misses a direction now and then. It takes this many flows, and this share, to warn.
_FEWEST_MISSED, _LEAST_SHARE_MISSED = 10, 0.1
#: What cannot be found without each measure.
_NEEDED_FOR = {
    "bytes": "Uploads cannot be found, nor beacons told by their sizes.",
    "bytes by direction": "A total does not show who sent it, so uploads cannot be found.",
    "packets": "Floods of packets cannot be found, and failed connections are harder to tell.",
    "packets by direction": "A total does not show who sent them, so failed connections are "
    "harder to tell.",
    "duration": "Long sessions cannot be found, nor the rate of one connection.",
}
_NO_FILES, _NO_ROWS = "There are no files in the input.", "The input has no rows."


class Fault(NamedTuple):
    """How often something went wrong, and where it first did."""

    times: int
    where: str


@dataclass
class Tally:
    """Counts that add up across parts with `+=`.

    >>> tally = Tally(flows=1200, files=2)
    >>> tally.skip("too few fields", "conn.log, line 9")
    >>> print(*tally.lines(), sep="\\n")
    Read 1,200 flows from 2 files.
    Skipped 1 row: too few fields (conn.log, line 9).
    """

    flows: int = 0
    events: int = 0
    files: int = 0
    packets: int = 0
    #: Flows that the meter ended early, to make room in its table.
    evicted: int = 0
    #: DNS, TLS and HTTP messages in captures that could not be read to their end.
    partial: int = 0
    #: Flows and events left out by --since and --until.
    outside: int = 0
    events_outside: int = 0
    #: Records that are neither flows nor events, such as a sensor's statistics.
    other_records: int = 0
    #: Flows with packets each way, and TCP connections of which the sensor missed one direction.
    two_sided: int = 0
    without_replies: int = 0
    without_requests: int = 0
    #: By host, the flows in which Zeek dropped all of its packets for their checksums.
    bad_checksums: Counter[str] = field(default_factory=Counter)
    #: Rows, records or packets that were dropped, by unit and reason.
    skipped: dict[tuple[str, str], Fault] = field(default_factory=dict)
    #: Values that could not be read and were left missing, by column.
    blanked: dict[str, Fault] = field(default_factory=dict)
    #: Flows whose source gives no bytes, packets or duration, by what it lacks.
    lacking: dict[str, Fault] = field(default_factory=dict)
    #: Values whose point was taken for a decimal one though it may mark thousands, by column.
    doubted: dict[str, Fault] = field(default_factory=dict)
    #: Files that are not meant to hold flows, by kind.
    other_files: Counter[str] = field(default_factory=Counter)
    #: Files that could not be read, or not to their end, each with the cause.
    problems: dict[str, str] = field(default_factory=dict)
    first_file: str = ""
    #: The pipes, interfaces and listeners among the inputs, by name.
    streams: set[str] = field(default_factory=set)

    def opened(self, file: str, other_kind: str | None = None, is_stream: bool = False) -> None:
        self.first_file = self.first_file or file
        if other_kind:
            self.other_files[other_kind] += 1
        elif is_stream:
            self.streams.add(file)
        else:
            self.files += 1

    def skip(self, reason: str, where: str, times: int = 1, unit: str = "row") -> None:
        _add(self.skipped, (unit, reason), Fault(times, where))

    def blank(self, column: str, where: str, times: int = 1) -> None:
        _add(self.blanked, column, Fault(times, where))

    def lack(self, measure: str, where: str, times: int) -> None:
        _add(self.lacking, measure, Fault(times, where))

    def doubt(self, column: str, where: str, times: int) -> None:
        _add(self.doubted, column, Fault(times, where))

    def note_bad_checksums(self, flows_by_host: Mapping[str, int]) -> None:
        self.bad_checksums.update(flows_by_host)
        if len(self.bad_checksums) > _HOSTS_KEPT:
            self.bad_checksums = Counter(dict(self.bad_checksums.most_common(_HOSTS_KEPT)))

    def problem(self, file: str, cause: str) -> None:
        self.problems.setdefault(file, cause)

    @property
    def rows_skipped(self) -> int:
        return sum(fault.times for (unit, _), fault in self.skipped.items() if unit != "packet")

    def __iadd__(self, other: Self) -> Self:
        for name in (each.name for each in fields(self) if each.type is int):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for (unit, reason), fault in other.skipped.items():
            self.skip(reason, fault.where, fault.times, unit)
        for name in ("blanked", "lacking", "doubted"):
            for key, fault in getattr(other, name).items():
                _add(getattr(self, name), key, fault)
        self.first_file = self.first_file or other.first_file
        self.streams |= other.streams
        self.other_files += other.other_files
        self.note_bad_checksums(other.bad_checksums)
        self.problems = self.problems | other.problems
        return self

    def lines(self) -> list[str]:
        """A summary for people."""
        packets = f" ({count(self.packets, 'packet')})" if self.packets else ""
        files = [count(self.files, "file")] if self.files else []
        sources = " and ".join([*files, *sorted(self.streams)])
        rows = _flows_and_events(self.flows, self.events)
        read = f"Read {rows}{packets}{sources and f' from {sources}'}."
        return [read, *self._set_aside(), *self.warnings()]

    def warnings(self) -> list[str]:
        """The lines of the summary that tell of lost or unreadable input."""
        lines = [
            f"Skipped {count(fault.times, unit)}: {reason} ({_first(fault)})."
            for (unit, reason), fault in self.skipped.items()
        ]
        lines += [
            f"Left {count(fault.times, f'unreadable {column} value')} missing ({_first(fault)})."
            for column, fault in self.blanked.items()
        ]
        lines += [
            f"Read the point in {count(fault.times, f'{column} value')} as a decimal point, though "
            f"it may mark thousands ({_first(fault)}). If so, save the file without such points."
            for column, fault in self.doubted.items()
        ]
        if self.evicted:
            lines.append(f"Ended {count(self.evicted, 'flow')} early: the flow table was full.")
        if self.partial:
            messages = count(self.partial, "DNS, TLS or HTTP message")
            lines.append(f"Read {messages} only in part: the rest was not captured, or too long.")
        problems = [f"{file}: {cause}." for file, cause in self.problems.items()]
        if (more := len(problems) - _FILES_NAMED) > 0:
            problems[_FILES_NAMED:] = [f"{count(more, 'more file')} could not be read in full."]
        return [*lines, *self.blind_spots().values(), *problems]

    def blind_spots(self) -> dict[str, str]:
        """What the sensor fails to see and how to mend that, by a key that does not change."""
        found = {
            measure: f"Found no {measure} for {count(fault.times, 'record')} ({_first(fault)}). "
            f"{_NEEDED_FOR[measure]} If a column has this, name it with --column."
            for measure, fault in self.lacking.items()
        }
        missed = {"replies": self.without_replies, "requests": self.without_requests}
        fewest = max(_FEWEST_MISSED, _LEAST_SHARE_MISSED * (self.two_sided + sum(missed.values())))
        for direction, flows in missed.items():
            if flows >= fewest:
                found[direction] = (
                    f"The sensor saw one direction only: the {direction} of "
                    f"{count(flows, 'connection')} are missing, so less can be detected. "
                    "Mirror or export both directions."
                )
        hosts = [h for h, n in self.bad_checksums.most_common(_HOSTS_NAMED) if n >= _FEWEST_MISSED]
        if hosts:
            found["checksums"] = (
                f"Zeek dropped the packets of {', '.join(hosts)} for their checksums, in "
                f"{count(sum(self.bad_checksums[host] for host in hosts), 'flow')}. "
                "Run it with -C, or turn off checksum offloading."
            )
        return found

    def require_flows(self) -> None:
        """Reading nothing is an error, never an all-clear. Events alone are enough."""
        if self.flows or self.events:
            return
        causes = self.warnings() + self._set_aside()
        if not self.first_file:
            raise FlowvaneError("no flows were read", *(causes or [_NO_FILES]))
        others = self.files + len(self.streams) + self.other_files.total() - 1
        files = self.first_file + (f" and {count(others, 'other file')}" if others else "")
        raise FlowvaneError(f"no flows were read from {files}", *(causes or [_NO_ROWS]))

    def _set_aside(self) -> list[str]:
        lines = []
        if self.outside or self.events_outside:
            rows = _flows_and_events(self.outside, self.events_outside)
            lines.append(f"Left out {rows} outside --since and --until.")
        if self.other_records:
            lines.append(f"Saw {count(self.other_records, 'record')} of other kinds than flows.")
        if self.other_files:
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in sorted(self.other_files.items()))
            lines.append(f"Passed over {count(self.other_files.total(), 'file')}: {kinds}.")
        return lines


def _flows_and_events(flows: int, events: int) -> str:
    counts = [count(flows, "flow")] if flows or not events else []
    return " and ".join(counts + ([count(events, "event")] if events else []))


def _add(faults: dict[Key, Fault], key: Key, fault: Fault) -> None:
    if fault.times:
        known = faults.get(key, Fault(0, fault.where))
        faults[key] = Fault(known.times + fault.times, known.where)


def _first(fault: Fault) -> str:
    return fault.where if fault.times == 1 else f"first in {fault.where}"
