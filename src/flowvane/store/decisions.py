"""Verdicts from people who work side by side, each on a page that may be seconds old.

An action names what its analyst saw: an incident by its stamp, and a verdict by its number. If
that has changed, all of the action is refused.
"""

import hashlib
from collections.abc import Mapping, Sequence

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident
from flowvane.incidents.verdicts import Label
from flowvane.store import incidents, triage
from flowvane.store.database import State

LONGEST_NAME = 60


def analyst(name: str) -> str:
    """A name as the log will hold it."""
    if not (0 < len(name := name.strip()) <= LONGEST_NAME and name.isprintable()):
        raise FlowvaneError(f"an analyst's name must have 1 to {LONGEST_NAME} printable characters")
    return name


def stamp(incident: Incident) -> str:
    """Changes with an incident's id, verdict or conduct, and not when it merely goes on."""
    seen = (incident.id, incident.kind, incident.verdict, sorted(incident.trace.signatures))
    return hashlib.sha256(repr(seen).encode()).hexdigest()[:12]


def unchanged(state: State, id: str, seen: str | None) -> Incident:
    """The incident, if it still has the stamp that was `seen`. None takes it as it is."""
    incident = incidents.get(state, id)
    if seen in (None, stamp(incident)):
        return incident
    if verdict := incident.verdict and triage.standing(state, incident):
        now = f"it is now marked {verdict['label']} by {verdict['author']}"
    elif incident.id != id:
        now = f"it is now part of {incident.id}"
    else:
        now = "it has lost its verdict or covers other conduct"
    raise FlowvaneError(f"incident {id} has changed since it was shown: {now}")


def give(
    state: State, seen: Mapping[str, str | None], label: Label, author: str
) -> tuple[list[Incident], list[int]]:
    """Judge incidents, given the stamp of each by its id.

    Returns them with the others that changed, and the numbers of the verdicts that are new.
    """
    with state.transaction():
        ids = [unchanged(state, id, each).id for id, each in seen.items()]
        newest = state.value("SELECT coalesce(max(number), 0) FROM verdicts")
        changed = triage.give_all(state, ids, label, author)
        added = state.rows("SELECT number FROM verdicts WHERE number > ? ORDER BY number", newest)
        return changed, [row["number"] for row in added]


def undo(state: State, numbers: Sequence[int], author: str) -> tuple[list[Incident], int]:
    """Take back exactly these verdicts.

    Returns their incidents followed by the others that changed, and how many are theirs.
    """
    with state.transaction():
        verdicts = []
        for number in dict.fromkeys(numbers):
            if not (rows := state.rows("SELECT * FROM verdicts WHERE number = ?", number)):
                raise FlowvaneError(f"there is no verdict number {number}")
            if (verdict := rows[0])["undone"]:
                raise FlowvaneError(
                    f"the {verdict['label']} verdict on {verdict['incident']} has already been "
                    f"undone or replaced by {verdict['undone_by']}"
                )
            verdicts.append(verdict)
        ids = [incidents.resolve(state, each["incident"]) for each in verdicts]
        return triage.take_back(state, verdicts, ids, author), len(set(ids))
