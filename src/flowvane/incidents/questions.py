"""Which incidents an analyst's answer would teach the most about."""

import math

import numpy as np

from flowvane.algorithms.fuzziness import fuzziness
from flowvane.incidents.incident import Incident

QUESTIONS_A_DAY = 5
#: How many of the most interesting incidents to choose among, beyond the number wanted.
CANDIDATES = 60

# A score is read as a belief on a logistic curve with this middle and this width.
_UNDECIDED, _WIDTH = 45, 12
_LEAST_SCORE, _LEAST_IF_WIDESPREAD = 25, 15


def interest(incident: Incident) -> float:
    """Highest where the score is least decided, and for a change that many hosts share."""
    if incident.score < (_LEAST_IF_WIDESPREAD if incident.widespread else _LEAST_SCORE):
        return 0
    belief = 1 / (1 + math.exp((_UNDECIDED - incident.score) / _WIDTH))
    return float(fuzziness([belief])[0]) + incident.widespread


def choose(candidates: list[Incident], interests: list[float], budget: int) -> list[Incident]:
    worth = np.array(interests)
    chosen = []
    for _ in range(min(budget, len(candidates))):
        chosen.append(candidates[best := int(worth.argmax())])
        # An answer about one incident says much about the others of its kind.
        worth[[each.kind == chosen[-1].kind and not each.widespread for each in candidates]] /= 2
        worth[best] = -1
    return chosen
