"""Each inside host's deeds, kept so that a new incident can be set beside its earlier ones."""

from collections.abc import Iterable

from flowvane.incidents.stories import Deed
from flowvane.store.database import State, any_of

_COLUMNS = ", ".join(Deed._fields)


def of_routes(state: State, routes: Iterable[int]) -> list[Deed]:
    return _where(state, "route", routes)


def of_hosts(state: State, hosts: Iterable[str]) -> list[Deed]:
    return _where(state, "host", hosts)


def replace(state: State, routes: Iterable[int], deeds: Iterable[Deed]) -> None:
    state.rows("DELETE FROM deeds WHERE route IN (SELECT value FROM json_each(?))", any_of(routes))
    places = ", ".join("?" * len(Deed._fields))
    state.each(f"INSERT INTO deeds ({_COLUMNS}) VALUES ({places})", deeds)


def _where(state: State, column: str, values: Iterable[object]) -> list[Deed]:
    rows = state.rows(
        f"SELECT {_COLUMNS} FROM deeds WHERE {column} IN (SELECT value FROM json_each(?))",
        any_of(values),
    )
    return [Deed(*row) for row in rows]
