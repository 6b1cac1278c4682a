"""Every step of a score, in order: a rule's signs, the host's other deeds, analysts' verdicts.

Severity says how bad an incident is, and nothing else. So other incidents can only raise a score,
and they do so even when they are allowed or dismissed. A verdict on a look-alike may raise an
incident, or move it down within its severity.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.stories import Stories
from flowvane.incidents.verdicts import Verdicts
from flowvane.rules.base import Sign
from flowvane.rules.learned import LIKE_AN_ATTACK, UNUSUAL

_LEAST, _MOST = 1, 100
_FLOORS = np.array([severity.floor for severity in Severity])
_CEILINGS = np.append(_FLOORS[1:] - 0.1, _MOST)
#: A weak sign of calling out gains this much, up to `_LIFTED`, on a host that has done something
#: of high severity.
_IMPLICATED = 14
_LIFTED = Severity.MEDIUM.floor + _IMPLICATED
#: For each other stage of an intrusion that the same host shows.
_STAGE = 6
#: Taken off when an analyst has dismissed similar conduct.
_RELIEF = 15
LIKE_A_DISMISSAL = "Less worrying: an analyst dismissed the like on another channel."


def from_signs(
    base: float, signs: tuple[Sign, ...], holding: NDArray[np.bool_], points: NDArray[np.float64]
) -> dict[str, pl.Series]:
    """The `score`, which is a rule's base plus the points of each sign that holds, and whether
    any of those signs `excused` it. The arrays have a row for each sign.
    """
    earned = np.where(holding, np.nan_to_num(points), 0)
    floors = np.array([sign.floor for sign in signs])[:, None] * holding
    least = floors.max(axis=0, initial=_LEAST)
    is_firm = np.array([not sign.ranks_only for sign in signs], bool)
    firm, shift = earned[is_firm], earned[~is_firm].sum(axis=0)
    score = (base + firm.sum(axis=0)).round(1).clip(least, _MOST)
    severity = np.searchsorted(_FLOORS, score, "right") - 1
    # Points that only rank count for less near the edge of the severity, and never cross it.
    room = np.where(shift > 0, _CEILINGS[severity], np.maximum(least, _FLOORS[severity])) - score
    score += room * np.tanh(np.abs(shift) / np.abs(room).clip(0.01))
    excused = firm.min(axis=0, initial=0) < 0
    return {"score": pl.Series(score.round(1)), "excused": pl.Series(excused)}


def with_story(incident: Incident, stories: Stories) -> Incident:
    """The incident, raised for what else its hosts have done."""
    chain, worst = stories.chain(incident.id), stories.worst_beside(incident.id)
    is_weak = incident.score < _LIFTED and incident.direction == "outbound"
    if is_weak and worst and worst.score >= Severity.HIGH.floor:
        reason = f"The same host did something more severe ({_words(worst.kind)})."
        incident = _rescored(incident, min(incident.score + _IMPLICATED, _LIFTED), reason)
    if len(chain) > 1:
        steps = ", then ".join(_words(deed.kind) for deed in chain)
        reason = f"On {chain[0].host} it is one step in a chain: {steps}."
        incident = _rescored(incident, incident.score + _STAGE * (len(chain) - 1), reason)
        incident = replace(incident, story=[deed.incident for deed in chain if deed.incident])
    return incident


def with_verdicts(incident: Incident, verdicts: Verdicts) -> Incident:
    """The incident as an analyst should see it: confirmed, dismissed, moved or as it was."""
    label = verdicts.label(incident.trace)
    if label == "attack":
        return replace(incident, verdict=label, score=max(incident.score, Severity.HIGH.floor))
    if label:
        return replace(incident, verdict=label)
    if verdicts.touch(incident.trace):
        note = "An analyst dismissed some of this, but it has since grown or changed."
        return _rescored(incident, incident.score, note)
    likeness = verdicts.like(incident.trace)
    # What is merely unusual is listed by the next review, as an odd channel.
    is_low = incident.score < LIKE_AN_ATTACK.floor and incident.kind != UNUSUAL.kind
    if likeness == "attack" and is_low:
        return _rescored(incident, LIKE_AN_ATTACK.floor, LIKE_AN_ATTACK.reason)
    if likeness == "benign":
        lowered = max(incident.score - _RELIEF, incident.severity.floor)
        return _rescored(incident, lowered, LIKE_A_DISMISSAL)
    return incident


def _rescored(incident: Incident, score: float, reason: str) -> Incident:
    score = float(min(max(round(score, 1), _LEAST), _MOST))
    return replace(incident, score=score, reasons=[*incident.reasons, reason])


def _words(kind: str) -> str:
    return kind.replace("_", " ")
