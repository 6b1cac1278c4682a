"""Which incidents an analyst's answer would teach the most about, and why."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flowvane.adaptation.questions import Doubts, gaps
from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.fuzziness import fuzziness
from flowvane.incidents.incident import Incident
from flowvane.text import count

QUESTIONS_A_DAY = 5
#: How many of the most interesting incidents to choose among, beyond the number wanted.
CANDIDATES = 60

ABOUT_A_DRIFT = "The network as a whole changed. Benign makes this the new normal."
AT_RANDOM = "It was drawn at random, as a check on what is never chosen."

# A score is read as a belief on a logistic curve with this middle and this width.
_UNDECIDED, _WIDTH = 45, 12
_LEAST_SCORE, _LEAST_IF_WIDESPREAD = 25, 15
#: What a difference in each trait adds to a squared distance. A tenfold amount adds 1.
_UNLIKE = {"kind": 100, "direction": 4, "port": 4, "party": 1}
#: Incidents within this squared distance are called alike, and none counts as further than that.
_ALIKE, _FURTHEST = 4, 100


class Question(NamedTuple):
    incident: Incident
    why: str
    #: The hour of the drift that it asks about, if it does.
    drift: int | None = None


def interest(incident: Incident) -> float:
    """Highest where the score is least decided, and for a change that many hosts share."""
    if incident.score < (_LEAST_IF_WIDESPREAD if incident.widespread else _LEAST_SCORE):
        return 0
    belief = 1 / (1 + math.exp((_UNDECIDED - incident.score) / _WIDTH))
    return float(fuzziness([belief])[0]) + incident.widespread


def chosen(
    candidates: Sequence[Incident], interests: Sequence[float], known: Sequence[Incident]
) -> Iterator[Question]:
    """The most useful question first. `known` incidents have been judged, or are being asked."""
    if not candidates:
        return
    between, to_known = np.hsplit(_squared_distances(candidates, known), [len(candidates)])
    nearest = to_known.min(axis=1, initial=_FURTHEST)
    for at, _ in Doubts(np.array(interests), gaps(nearest)).most_useful(gaps(between)):
        alike = int((between[at] <= _ALIKE).sum()) - 1
        yield Question(candidates[at], _why(candidates[at], nearest[at] > _ALIKE, alike))


def _why(incident: Incident, is_novel: bool, alike: int) -> str:
    reasons = {
        "Many hosts began it together.": incident.widespread,
        f"Its score of {incident.score:.0f} leaves it in doubt.": (
            abs(incident.score - _UNDECIDED) <= 2 * _WIDTH
        ),
        "Nothing like it has been judged.": is_novel,
        f"It stands for {count(alike, 'other')} like it.": alike > 0,
    }
    holding = [reason for reason, holds in reasons.items() if holds]
    return " ".join(holding) or "Nothing else is more in doubt."


def _squared_distances(candidates: Sequence[Incident], known: Sequence[Incident]) -> Floats:
    """From each candidate to each of the candidates, and then to each known incident."""
    both, n = [*candidates, *known], len(candidates)
    amounts = np.log10(1 + np.array([_amounts(each) for each in both], np.float32))
    squares = ((amounts[:n, None] - amounts) ** 2).sum(axis=2)
    for column, weight in zip(np.array(list(map(_traits, both))).T, _UNLIKE.values(), strict=True):
        squares += weight * (column[:n, None] != column)
    return np.minimum(squares, _FURTHEST)


def _amounts(incident: Incident) -> tuple[float, ...]:
    flows, hours = max(incident.flows, 1), max(len(incident.timeline), 1)
    sizes = incident.bytes_sent / flows, incident.bytes_received / flows
    return flows / hours, len(incident.sources), *sizes


def _traits(incident: Incident) -> tuple[str, ...]:
    party = next(iter(incident.domains), incident.example.dst_ip)
    return incident.kind, incident.direction, str(incident.example.dst_port), party
