"""Allow lists. A line allows exactly what it says, or it is refused."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl
from polars import col

from flowvane.errors import FlowvaneError
from flowvane.features.domains import registrable
from flowvane.incidents.lists import _ranges as ranges
from flowvane.incidents.lists._domains import DOMAIN, Domains, on_the_wire
from flowvane.incidents.lists._ranges import IPV4, IPV6, SPACED_RANGE, Bounds, Ranges
from flowvane.rules import KINDS

_MOST_RULES = 10_000

# In `10.0.0.1#53`, as BIND writes it, the number is a port and not a comment.
_COMMENT = re.compile(r"^\s*;.*|(^|\s)(#|//).*|#(?![0-9]).*")
_WORD = re.compile(r"""[^\s,;|"']+""")
_ADDRESS, _RANGE, _DOMAIN = map(re.compile, (f"{IPV4}|{IPV6}", SPACED_RANGE, DOMAIN))

#: One end of a connection: a domain, or ranges of addresses.
_End = str | list[Bounds]


class _Rule(NamedTuple):
    """Terms that must all match."""

    src: list[Bounds] | None = None
    dst: _End | None = None
    port: int | None = None
    kind: str | None = None


@dataclass(frozen=True)
class AllowList:
    """Traffic never to report: hosts at either end, domains called, and rules with terms."""

    _hosts: Ranges = field(default_factory=Ranges)
    _domains: Domains = field(default_factory=Domains)
    _rules: tuple[_Rule, ...] = ()

    @classmethod
    def read(cls, *paths: Path) -> Self:
        """Read every file into one list."""
        entries = [entry for path in paths for entry in _entries(path)]
        rules = tuple(each for each in entries if isinstance(each, _Rule))
        if len(rules) > _MOST_RULES:
            named = ", ".join(map(str, paths))
            raise FlowvaneError(f"{named}: more than {_MOST_RULES:,} rules with terms")
        hosts = (bounds for each in entries if isinstance(each, list) for bounds in each)
        domains = pl.Series([each for each in entries if isinstance(each, str)], dtype=pl.String)
        return cls(Ranges.of(ranges.table_of(hosts)), Domains.of(domains), rules)

    def with_domains(self, more: Iterable[str]) -> Self:
        domains = pl.concat([self._domains.listed, pl.Series(list(more), dtype=pl.String)])
        return replace(self, _domains=Domains.of(domains))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the entries, which ignores their order, their files and any comments."""
        rules = "\n".join(sorted({repr(tuple(rule)) for rule in self._rules})).encode()
        parts = (self._hosts.as_bytes(), self._domains.as_bytes(), rules)
        return hashlib.sha256(b"\0".join(parts)).hexdigest()

    def covers(self, rows: pl.DataFrame, kind: str | pl.Expr) -> pl.Expr:
        """Whether each row is allowed as a finding of this kind, or of the kind in a column.

        The rows need `src_ip`, `dst_ip` and `port`. Domains cover only rows that also have a
        `name` which is not `forged`. The expression is for these rows alone, and is never null.
        """
        name = pl.lit(None, pl.String)
        tests = [pl.lit(self._hosts.hold(rows["src_ip"]) | self._hosts.hold(rows["dst_ip"]))]
        if "name" in rows.columns:
            name = pl.when(~col("forged").fill_null(False)).then("name")
            tests.append(name.is_not_null() & self._domains.find(rows["name"]).is_not_null())
        for src, dst, port, only in self._rules:
            if isinstance(kind, str) and only not in (None, kind):
                continue
            terms = [pl.lit(True) if only is None or isinstance(kind, str) else kind == only]
            if src:
                terms.append(_within(col("src_ip"), src))
            if isinstance(dst, str):
                terms.append((name == dst) | name.str.ends_with(f".{dst}"))
            elif dst:
                terms.append(_within(col("dst_ip"), dst))
            if port is not None:
                terms.append(col("port") == port)
            tests.append(pl.all_horizontal(terms))
        return pl.any_horizontal(tests).fill_null(False)


def allowable_domain(text: str) -> str:
    """Spell a domain as a list holds it. A suffix that many owners share is refused.

    >>> allowable_domain(" Updates.Example.com. ")
    'updates.example.com'
    """
    word = text.strip().lower()
    try:
        domain = on_the_wire(word) if _DOMAIN.fullmatch(word) else None
    except ValueError:
        domain = None
    if not domain:
        raise FlowvaneError(f"{text[:80]!r} is not a domain, such as example.com")
    if registrable(pl.Series([tenant := f"tenant.{domain}"]))["domain"].item() == tenant:
        raise FlowvaneError(f"many owners share {domain}; allow one domain under it")
    return domain


def _within(numbers: pl.Expr, bounds: list[Bounds]) -> pl.Expr:
    return pl.any_horizontal(
        numbers.is_between(pl.lit(low, pl.UInt128), pl.lit(high, pl.UInt128))
        for low, high in bounds
    )


def _entries(path: Path) -> Iterator[_End | _Rule]:
    begun = titled = False
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    for number, line in enumerate(lines, start=1):
        text = _COMMENT.sub("", line.lower()).replace("[.]", ".")
        text = _RANGE.sub(r"\1\3-\2\4", re.sub(r"\s*=\s*", "=", text))
        if not (words := _WORD.findall(text)):
            continue
        if not (begun or "=" in text or _ADDRESS.search(text) or _DOMAIN.search(text)):
            titled = True
            continue
        begun = True
        try:
            yield _entry(words)
        except ValueError as error:
            raise FlowvaneError(f"{path}, line {number}: {error}") from None
    if titled and not begun:
        raise FlowvaneError(
            f"{path}: no address, network or domain found; it must be UTF-8 text, one a line"
        )


def _entry(words: list[str]) -> _End | _Rule:
    if any("=" in word for word in words):
        return _rule(words)
    if len(words) == 1:
        return _end(words[0])
    if sum(bool(_ADDRESS.match(word)) for word in words) > 1:
        raise ValueError("two addresses on a line; write src=… dst=…, or one a line")
    raise ValueError(
        f"{' '.join(words)[:80]!r} is more than one address or domain; "
        "write terms, as in dst=10.0.0.7 port=443, and put # before a comment"
    )


def _end(word: str) -> _End:
    if _DOMAIN.fullmatch(word):
        return on_the_wire(word)
    if _ADDRESS.match(word):
        return ranges.parse(word)
    raise ValueError(
        f"no address, network or domain in {word[:80]!r}; "
        "a domain is written as example.com, and covers its subdomains"
    )


def _rule(words: list[str]) -> _Rule:
    rule = _Rule()
    for word in words:
        term = word.partition("=")[0]
        if term in rule._fields and getattr(rule, term) is not None:
            raise ValueError(f"{term}= comes twice; write a line for each")
        match word.split("="):
            case ["src", value] if _ADDRESS.match(value):
                rule = rule._replace(src=ranges.parse(value))
            case ["dst", value]:
                rule = rule._replace(dst=_end(value))
            case ["port", value] if value.isdecimal() and int(value) < 65536:
                rule = rule._replace(port=int(value))
            case ["kind", value] if value in KINDS:
                rule = rule._replace(kind=value)
            case _:
                raise ValueError(
                    f"{word[:80]!r} is not src=NETWORK, dst=NETWORK, dst=DOMAIN, port=NUMBER "
                    f"or kind={'|'.join(KINDS)}"
                )
    return rule
