"""What a search of the incidents finds. Each of its words must match in some way."""

import re
from typing import NamedTuple

import polars as pl

from flowvane import addresses
from flowvane.hunting.choice import network_in
from flowvane.rules.techniques import TECHNIQUES
from flowvane.store.database import State, any_of

#: Later words are ignored, which bounds the work of one search.
MOST_WORDS = 8

#: A port, alone or as a summary writes it.
PORT = re.compile(r"(?:(?:tcp|udp)/|:)?([0-9]{1,5})(?:/(?:tcp|udp))?")
_TECHNIQUE = re.compile(r"t[0-9]{4}(\.[0-9]{3})?")
_IN = "IN (SELECT value FROM json_each(?))"
_LIKE = "LIKE ? ESCAPE '!'"


class Test(NamedTuple):
    """A condition on the table of incidents, and its parameters."""

    sql: str
    values: tuple[object, ...]


def link(state: State, id: str | None = None) -> None:
    """Make an incident's names, ports and technique lead to it. Without an id, every incident's."""
    which, values = ("true", ()) if id is None else ("records.id = ?1", (id,))
    state.rows(
        f"""INSERT OR IGNORE INTO links
        SELECT 'port', value, records.id FROM records, json_each(record, '$.ports') WHERE {which}
        UNION ALL SELECT 'name', lower(value), records.id
            FROM records, json_each(record, '$.domains') WHERE {which}
        UNION ALL SELECT 'name', lower(atom), records.id
            FROM records, json_tree(record, '$.names') WHERE {which} AND type = 'text'
        UNION ALL SELECT 'technique', json_extract(record, '$.technique'), id
            FROM records WHERE {which}""",
        *values,
    )


def words_of(search: str) -> list[str]:
    return [word for each in search.lower().split() if (word := each.strip(",;\"'"))][:MOST_WORDS]


def of_word(state: State, word: str) -> Test:
    """An address and a number must match whole. Any other word may be part of a longer one."""
    if network := network_in(word):
        return of_network(state, network)
    alias = _linked("alias", "= ?", word)
    if port := PORT.fullmatch(word):
        said = Test("' ' || summary || ' ' GLOB ?", (f"* {word}[ /]*",))
        return _any(_linked("port", "= ?", str(int(port[1]))), said)
    if _TECHNIQUE.fullmatch(word):
        return _linked("technique", _LIKE, f"{word}%")
    part = f"%{_escaped(word)}%"
    techniques = [id for id, name in TECHNIQUES.items() if word in name.lower().split()]
    return _any(
        Test(f"summary {_LIKE}", (part,)),
        Test(f"kind {_LIKE}", (part,)),
        alias,
        _linked("name", _LIKE, part),
        _linked("technique", _IN, any_of(techniques)),
    )


def of_network(state: State, network: addresses.Network) -> Test:
    """An incident names only its busiest hosts, but each inside host that took part has a deed."""
    first, last = addresses.bounds(network)
    hosts = [addresses.spell(first)]
    if first < last:
        rows = state.rows("SELECT name FROM links WHERE kind = 'host' UNION SELECT host FROM deeds")
        known = pl.Series([name for (name,) in rows], dtype=pl.String)
        inside = addresses.within(pl.lit(addresses.from_text(known)), [network])
        hosts = known.filter(pl.select(inside).to_series()).to_list()
    ids = f"""SELECT id FROM links WHERE links.kind = 'host' AND name {_IN}
        UNION ALL SELECT incident FROM deeds WHERE host {_IN}"""
    return Test(f"id IN ({ids})", (any_of(hosts),) * 2)


def of_domain(domain: str) -> Test:
    """It covers its subdomains."""
    return _any(_linked("name", "= ?", domain), _linked("name", _LIKE, f"%.{_escaped(domain)}"))


def _linked(kind: str, comparison: str, value: str) -> Test:
    ids = f"SELECT id FROM links WHERE links.kind = '{kind}' AND name {comparison}"
    return Test(f"id IN ({ids})", (value,))


def _any(*tests: Test) -> Test:
    sql = " OR ".join(each.sql for each in tests)
    return Test(f"({sql})", tuple(value for each in tests for value in each.values))


def _escaped(text: str) -> str:
    return re.sub("[%_!]", r"!\g<0>", text)
