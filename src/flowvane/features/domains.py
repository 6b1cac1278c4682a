"""Host names as evidence: whose they are, and how well known.

A name belongs to its registrable domain, by the Public Suffix List with its private section, so
each tenant of a shared host is a domain of its own. So is each name under a dynamic DNS provider.
Popularity comes from the Tranco and Cisco Umbrella rankings, as CIRCL's warning lists carry them.
"""

import json
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.features.keys import Ints, Keys
from flowvane.jit import frozen, kernel

Bytes = NDArray[np.uint8]

#: `none` is no domain at all, and `local` one that only means something inside a network.
#: `popular` is among the world's first ten or twenty thousand, and `known` the first million.
#: A `mirror` tells its callers their own public address.
STANDING = pl.Enum(["none", "local", "popular", "known", "tenant", "dynamic", "obscure", "mirror"])
_NONE, _LOCAL, _POPULAR, _KNOWN, _TENANT, _DYNAMIC, _OBSCURE, _MIRROR = range(8)

_LOCAL_ENDINGS = (
    "arpa", "corp", "domain", "home", "internal", "intranet", "lan", "local", "localdomain",
    "localhost", "private", "workgroup",
)  # fmt: skip
#: Services that forward a port or a name to anyone's machine, which is dynamic DNS in effect.
_FORWARDERS = (
    "bore.pub", "lhr.life", "loca.lt", "localto.net", "loclx.io", "ngrok-free.app", "ngrok.app",
    "ngrok.io", "pinggy.link", "ply.gg", "portmap.host", "portmap.io", "serveo.net",
    "trycloudflare.com",
)  # fmt: skip
#: Lists of domains, and lists of host names whose domains count.
_POPULAR_LISTS = ("tranco10k", "cisco_top20k", "microsoft", "google")

# What the table says of the last labels of a name.
_SUFFIX, _WILDCARD, _EXCEPTION, _SHARED, _MOVING, _INSIDE, _FAMOUS, _ECHO = (
    1,
    2,
    4,
    8,
    16,
    32,
    64,
    128,
)
_DEEPEST = 8
#: No top-level domain in use is longer, so a longer last label is data.
_LONGEST_ENDING = 18
_UNSEEN_PAIR, _ORDINARY_SHARE = 0.05, 0.98
#: A label is as surprising as the bits by which its letters exceed this many each, which is about
#: what a word costs. So a short abbreviation is not gibberish, and neither is a long phrase.
_BITS_A_LETTER = 4.5
_DOT, _END = ord("."), ord("\n")


class _Table(NamedTuple):
    keys: Keys
    marks: Bytes


def registrable(names: pl.Series) -> pl.DataFrame:
    """Each name's `domain`, and whether that is `popular`. Addresses and single labels have none.

    >>> registrable(pl.Series(["www.bbc.co.uk", "a.b.github.io", "10.0.0.1", "printer"])).rows()
    [('bbc.co.uk', True), ('b.github.io', False), (None, False), (None, False)]
    """
    labels, standings, _ = _parse(_joined(names), len(names), *_suffixes_and_popular())
    return pl.DataFrame({"domain": _last_labels(names, labels), "popular": standings == _POPULAR})


def standing(domains: pl.Series) -> pl.Series:
    """
    >>> standing(pl.Series(["google.com", "me.duckdns.org", "me.github.io", "x.lan"])).to_list()
    ['popular', 'dynamic', 'tenant', 'local']
    """
    standings = np.zeros(len(domains), np.uint8)
    if domains.count():
        _, standings, keys = _parse(_joined(domains), len(domains), *_suffixes_and_popular())
        if len(unplaced := np.flatnonzero(standings == _OBSCURE)):
            million = _first_million()
            places = np.searchsorted(million, keys[unplaced]).clip(max=len(million) - 1)
            standings[unplaced[million[places] == keys[unplaced]]] = _KNOWN
    return pl.Series("standing", STANDING.categories, STANDING).gather(standings)


def gibberish(domains: pl.Series) -> pl.Series:
    """Whether each domain's own label reads less like a word than nearly all popular ones do.

    >>> gibberish(pl.Series(["gardencentre.example", "xkqzvbwtrh.example", None])).to_list()
    [False, True, False]
    """
    if not domains.count():
        return pl.repeat(False, len(domains), eager=True).alias("gibberish")
    costs, most = _letter_pairs()
    return pl.Series("gibberish", _surprise(_joined(domains), len(domains), costs) > most)


def warning_list(name: str) -> list[str]:
    """One of CIRCL's lists. Importing their package would load a JSON schema validator."""
    text = _installed("pymispwarninglists", f"data/misp-warninglists/lists/{name}/list.json")
    return json.loads(text)["list"]


def _installed(package: str, file: str) -> str:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent.joinpath(file).read_text(encoding="utf-8")


@cache
def _suffixes_and_popular() -> _Table:
    moving = _listed(["dynamic-dns"]).append(pl.Series(_FORWARDERS))
    marked = {_INSIDE: pl.Series(_LOCAL_ENDINGS), _MOVING | _SUFFIX: moving}
    sections = _installed("publicsuffixlist", "public_suffix_list.dat").split("===BEGIN PRIVATE")
    for section, shared in zip(sections, (0, _SHARED), strict=True):
        rules = [line for line in section.splitlines()[1:] if line and not line.startswith("//")]
        spelt = pl.Series([r if r.isascii() else r.encode("idna").decode() for r in rules])
        for prefix, mark in (("*.", _WILDCARD), ("!", _EXCEPTION)):
            chosen = spelt.filter(spelt.str.starts_with(prefix))
            marked[mark | shared] = chosen.str.strip_prefix(prefix)
        marked[_SUFFIX | shared] = spelt
    keys = {mark: _keys(names) for mark, names in marked.items()}
    keys[_ECHO] = _keys(_listed(["whats-my-ip"]))
    popular = _listed(_POPULAR_LISTS)
    keys[_FAMOUS] = _parse(_joined(popular), len(popular), *_table(keys))[2]
    return _table(keys)


@cache
def _first_million() -> Keys:
    return np.sort(_keys(pl.Series(warning_list("tranco"))))


@cache
def _letter_pairs() -> tuple[NDArray[np.float64], float]:
    """The bits of surprise in each character after each other, and the most that is ordinary."""
    popular = _listed(_POPULAR_LISTS[:1])
    text = _joined(popular.str.replace(r"\..*", "."))
    counts = np.full((256, 256), _UNSEEN_PAIR)
    np.add.at(counts, (text[:-1], text[1:]), 1)
    costs = -np.log2(counts / counts.sum(axis=1, keepdims=True))
    return costs, float(np.quantile(_surprise(text, len(popular), costs), _ORDINARY_SHARE))


def _listed(lists: Iterable[str]) -> pl.Series:
    return pl.Series([name for each in lists for name in warning_list(each)]).str.strip_chars(".")


def _table(keys: dict[int, Keys]) -> _Table:
    distinct, places = np.unique(np.concatenate(list(keys.values())), return_inverse=True)
    marks = np.zeros(len(distinct), np.uint8)
    np.bitwise_or.at(
        marks, places, np.repeat(np.array(list(keys), np.uint8), [*map(len, keys.values())])
    )
    return _Table(distinct, marks)


def _keys(names: pl.Series) -> Keys:
    return _whole_keys(_joined(names), len(names))


def _joined(names: pl.Series) -> Bytes:
    """The bytes of all the names, each after a line end."""
    lines = names.cast(pl.String).fill_null("").str.replace_all("\n", " ", literal=True)
    return frozen(np.frombuffer(f"\n{lines.str.join(chr(_END)).item()}".encode(), np.uint8))


def _last_labels(names: pl.Series, characters: Ints) -> pl.Series:
    length = pl.lit(pl.Series(characters))
    return pl.select(pl.when(length > 0).then(pl.lit(names).str.tail(length))).to_series()


@kernel(inline="always")
def _extended(key: np.uint64, byte: np.uint8) -> np.uint64:
    """FNV-1a, fed from a name's end, so that each of its suffixes has a key on the way."""
    return (key ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@kernel
def _whole_keys(text: Bytes, count: int) -> Keys:
    keys = np.ones(count, np.uint64)
    row = count - 1
    for at in range(len(text) - 1, 0, -1):
        if text[at] == _END:
            row -= 1
        else:
            keys[row] = _extended(keys[row], text[at])
    return keys


@kernel
def _surprise(text: Bytes, count: int, costs: NDArray[np.float64]) -> NDArray[np.float64]:
    bits = np.zeros(count)
    row, inside = -1, False
    for at in range(len(text) - 1):
        if text[at] == _END:
            row, inside = row + 1, True
        inside = inside and text[at + 1] not in (_DOT, _END)
        if inside:
            bits[row] += costs[text[at], text[at + 1]] - _BITS_A_LETTER
    return bits


@kernel
def _parse(text: Bytes, count: int, known: Keys, marks: Bytes) -> tuple[Ints, Bytes, Keys]:
    """The characters in each name's domain, its standing short of `known`, and its key."""
    lengths, standings = np.zeros(count, np.int64), np.zeros(count, np.uint8)
    domains = np.zeros(count, np.uint64)
    # For a name's last 1, 2, 3... labels: their key, their characters and their marks.
    keys = np.zeros(_DEEPEST + 1, np.uint64)
    sizes, found = np.zeros(_DEEPEST + 1, np.int64), np.zeros(_DEEPEST + 1, np.int64)
    at = len(text) - 1
    for row in range(count - 1, -1, -1):
        key, size, depth = np.uint64(1), 0, 0
        lettered = text[at] >= ord("a") or text[at - 1] >= ord("a")
        while True:
            byte = text[at]
            at -= 1
            if byte in (_DOT, _END) and depth < _DEEPEST:
                depth += 1
                place = min(int(np.searchsorted(known, key)), len(known) - 1)
                keys[depth], sizes[depth] = key, size
                found[depth] = marks[place] if known[place] == key else 0
            if byte == _END:
                break
            key, size = _extended(key, byte), size + (byte & 0xC0 != 0x80)
        if depth >= 2 and (found[1] or (lettered and sizes[1] <= _LONGEST_ENDING)):
            labels, standings[row] = _place(found, depth)
            lengths[row], domains[row] = sizes[labels], keys[labels]
    return lengths, standings, domains


@kernel
def _place(found: Ints, depth: int) -> tuple[int, int]:
    """The labels in a name's domain, and its standing, from the marks of its suffixes."""
    public, marks = 1, 0
    for labels in range(2, depth + 1):
        if found[labels] & _EXCEPTION:
            public, marks = labels - 1, 0
        elif found[labels] & _SUFFIX:
            public, marks = labels, found[labels] | (marks & _MOVING)
        elif found[labels - 1] & _WILDCARD:
            public, marks = labels, found[labels - 1]
    labels = min(public + 1, depth)
    if found[1] & _INSIDE:
        return labels, _LOCAL
    if found[labels] & _ECHO:
        return labels, _MIRROR
    if marks & _MOVING:
        return labels, _DYNAMIC
    if found[labels] & _FAMOUS:
        return labels, _POPULAR
    return labels, _TENANT if marks & _SHARED else _OBSCURE
