"""What each inside host has done, and which of those deeds form the chain of an intrusion."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, get_args

from flowvane.features.summaries import HOUR
from flowvane.incidents.incident import Severity
from flowvane.rules.base import Stage

_STAGES: tuple[str, ...] = get_args(Stage)
#: A stage may be logged this long before the one that led to it.
_SLACK = HOUR
#: After a pause this long, what a host does next is another story.
_LONGEST_PAUSE = 72 * HOUR


class Deed(NamedTuple):
    """One inside host's part in one episode, whether or not a verdict or a list covers it."""

    route: int
    host: str
    kind: str
    stage: str | None
    #: As the rule scored it.
    score: float
    #: Microseconds since 1970.
    first: int
    last: int
    #: The incident that tells it. None if it is allowed, or dismissed in a wider incident.
    incident: str | None

    @property
    def telling(self) -> bool:
        """Whether it is enough to bear on the host's other incidents."""
        return self.score >= Severity.MEDIUM.floor

    def leads_to(self, later: "Deed") -> bool:
        return (
            self.stage in _STAGES
            and later.stage in _STAGES[_STAGES.index(self.stage) + 1 :]
            and self.first - _SLACK <= later.last
            and later.first <= self.last + _LONGEST_PAUSE
        )


class Stories:
    def __init__(self, deeds: Iterable[Deed]) -> None:
        self._own: dict[str | None, list[Deed]] = defaultdict(list)
        self._telling: dict[str, list[Deed]] = defaultdict(list)
        for deed in sorted(deeds, key=lambda deed: (-deed.score, deed.first, deed.incident or "")):
            self._own[deed.incident].append(deed)
            if deed.telling:
                self._telling[deed.host].append(deed)

    def worst_beside(self, id: str) -> Deed | None:
        """The worst other deed of any host that has a part in this incident."""
        others = (
            next((each for each in self._telling[own.host] if each.incident != id), None)
            for own in self._own[id]
        )
        return max(filter(None, others), key=lambda deed: deed.score, default=None)

    def chain(self, id: str) -> list[Deed]:
        """The incident's own deed and the first of each other stage, on the host with the most."""
        chains = (self._chain_around(own) for own in self._own[id])
        return max(chains, key=len, default=[])

    def _chain_around(self, own: Deed) -> list[Deed]:
        by_stage = {own.stage: own}
        for other in sorted(self._telling[own.host], key=lambda deed: deed.first):
            if other.incident != own.incident and (own.leads_to(other) or other.leads_to(own)):
                by_stage.setdefault(other.stage, other)
        staged = (by_stage[stage] for stage in _STAGES if stage in by_stage)
        return sorted(staged, key=lambda deed: deed.first)
