"""Domains that an analyst always allows. They join the allow list of whoever uses the folder."""

import time
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.incidents.lists import allowable_domain
from flowvane.store.database import State


class Allowed(NamedTuple):
    domain: str
    time: float
    author: str


def listed(state: State) -> list[Allowed]:
    return [Allowed(*row) for row in state.rows("SELECT * FROM allowed ORDER BY domain")]


def add(state: State, domain: str, author: str) -> None:
    state.rows(
        "INSERT OR IGNORE INTO allowed VALUES (?, ?, ?)",
        *(allowable_domain(domain), time.time(), author),
    )


def remove(state: State, domain: str) -> None:
    if (spelt := allowable_domain(domain)) not in (each.domain for each in listed(state)):
        raise FlowvaneError(f"{spelt} is not among the allowed domains")
    state.rows("DELETE FROM allowed WHERE domain = ?", spelt)
