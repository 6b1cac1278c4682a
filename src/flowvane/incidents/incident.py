"""What Flowvane reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def floor(self) -> int:
        """The least score that has this severity."""
        return {"low": 0, "medium": 40, "high": 60, "critical": 80}[self]

    @classmethod
    def of(cls, score: float) -> "Severity":
        return next(severity for severity in reversed(cls) if score >= severity.floor)


class Comparison(NamedTuple):
    measure: str
    observed: str
    usual: str


class Example(NamedTuple):
    """One real flow of an incident."""

    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    proto: int


class Conduct(NamedTuple):
    """One thing that a verdict can cover, such as one host's beacon to one party."""

    signature: int
    #: The signature that it would have if the party were known only by its address.
    by_address: int
    #: Seconds between check-ins and bytes in a request. Both are 0 where they do not matter.
    period: float
    size: float


class Trace(NamedTuple):
    """What ties an incident to its flows and to verdicts. Of no use to a reader."""

    #: The keys of its summaries, the most telling first.
    summaries: list[int]
    conducts: list[Conduct]
    #: The signatures of similar conduct, which a benign verdict moves down but does not cover.
    relatives: list[int]
    #: The most bytes that one channel sent in an hour. A verdict does not cover ten times more.
    volume: int
    #: That of its most telling summary, by which a verdict reaches look-alikes.
    portrait: list[float]
    #: The signatures of vaguer things that could be said of that summary's party. A benign
    #: verdict covers them too, so that the same channel does not come back under another name.
    vaguer: Sequence[int] = ()

    @property
    def signatures(self) -> set[int]:
        return {conduct.signature for conduct in self.conducts}

    @property
    def keys(self) -> set[int]:
        """Every signature by which a verdict could cover some of it."""
        return self.signatures | {conduct.by_address for conduct in self.conducts}

    @property
    def covered(self) -> set[int]:
        """Every signature that a verdict on it may cover."""
        return self.signatures.union(self.vaguer)

    @classmethod
    def from_record(cls, record: list[Any]) -> Self:
        trace = cls(*record)
        return trace._replace(conducts=[Conduct(*each) for each in trace.conducts])


@dataclass(frozen=True)
class Incident:
    """Related flows that deserve one look. `as_dict` is what `--format jsonl` prints."""

    id: str
    kind: str
    #: From 0 to 100. It ranks incidents; it is not a probability.
    score: float
    first_seen: datetime
    last_seen: datetime
    flows: int
    #: The busiest 20 of each.
    sources: list[str]
    destinations: list[str]
    ports: list[int]
    summary: str
    reasons: list[str]
    #: Flow ids to grep for.
    evidence: list[str]
    direction: str
    #: A MITRE ATT&CK technique id, where one fits.
    technique: str | None
    bytes_sent: int
    bytes_received: int
    comparisons: list[Comparison]
    #: Other ids that lead here, such as those of incidents folded into this one.
    aliases: list[str]
    example: Example
    #: Flows in each active hour, by hours since 1970.
    timeline: list[tuple[int, int]] = field(repr=False)
    trace: Trace = field(repr=False)
    #: Many hosts began it together, which is more often a change in the network than an attack.
    widespread: bool = False
    #: The registrable domains that it is about, the busiest 20.
    domains: list[str] = field(default_factory=list)
    #: Host names for some of the addresses.
    names: dict[str, list[str]] = field(default_factory=dict)
    #: `benign` or `attack`, where an analyst's verdict covers it.
    verdict: str | None = None
    #: The ids of the incidents that form a chain with this one on one host, in order, itself too.
    story: list[str] = field(default_factory=list)

    @property
    def severity(self) -> Severity:
        return Severity.of(self.score)

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ")

    @property
    def rank(self) -> tuple[float, str]:
        """Sorts the worst first, and the same way on every run."""
        return -self.score, self.id

    @property
    def unlisted(self) -> str | None:
        """Why it is counted but not listed, unless everything is asked for."""
        if self.verdict == "benign":
            return "dismissed"
        return "low" if self.severity == Severity.LOW else None

    def as_dict(self) -> dict[str, Any]:
        whole = self.as_record()
        for name in ("example", "timeline", "trace"):
            del whole[name]
        whole["comparisons"] = [comparison._asdict() for comparison in self.comparisons]
        return {"id": self.id, "kind": self.kind, "severity": self.severity.value} | whole

    def as_record(self) -> dict[str, Any]:
        """Everything, in types that JSON can hold."""
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        for name in ("first_seen", "last_seen"):
            record[name] = record[name].isoformat(timespec="microseconds")
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        restored: dict[str, Any] = {
            "first_seen": datetime.fromisoformat(record["first_seen"]),
            "last_seen": datetime.fromisoformat(record["last_seen"]),
            "comparisons": [Comparison(*each) for each in record["comparisons"]],
            "example": Example(*record["example"]),
            "timeline": [(hour, flows) for hour, flows in record["timeline"]],
            "trace": Trace.from_record(record["trace"]),
        }
        return cls(**record | restored)
