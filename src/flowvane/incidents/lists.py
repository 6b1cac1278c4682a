"""The user's own lists: traffic to leave out, and addresses known to be bad."""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.addresses import Network
from flowvane.errors import FlowvaneError
from flowvane.rules import KINDS

_MOST_RULES = 10_000


class _Rule(NamedTuple):
    src: Network | None = None
    dst: Network | None = None
    port: int | None = None
    kind: str | None = None


@dataclass(frozen=True)
class _Ranges:
    """Networks as sorted ranges that do not overlap, so a million cost no more to look up."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def of(cls, networks: list[Network]) -> Self:
        if not networks:
            return cls()
        schema = {"low": pl.UInt128, "high": pl.UInt128}
        table = pl.DataFrame(list(map(addresses.bounds, networks)), schema, orient="row")
        return cls(table.sort("low", "high").with_columns(col("high").cum_max()))

    def hold(self, numbers: pl.Series) -> pl.Series:
        if self.table.is_empty():
            return pl.repeat(False, len(numbers), eager=True)
        after = self.table["low"].search_sorted(numbers, side="right").cast(pl.Int64)
        return (after > 0) & (numbers <= self.table["high"].gather((after - 1).clip(0)))


@dataclass(frozen=True)
class Indicators:
    _ranges: _Ranges = field(default_factory=_Ranges)

    @classmethod
    def read(cls, path: Path) -> Self:
        """An address or network on each line. Other columns, and a heading, are ignored."""
        return cls(_Ranges.of([network for network, _ in _entries(path)]))

    def match(self, summaries: pl.DataFrame) -> pl.Expr:
        """The listed address in each summary, if there is one."""
        src, dst = (self._ranges.hold(summaries[end]) for end in ("src_ip", "dst_ip"))
        return pl.when(dst).then("dst_ip").when(src).then("src_ip")


@dataclass(frozen=True)
class AllowList:
    _hosts: _Ranges = field(default_factory=_Ranges)
    _rules: tuple[_Rule, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        """A line is an address or network, at either end, or terms such as `src=… port=…`."""
        entries = list(_entries(path, rules=True))
        rules = tuple(rule for _, rule in entries if rule)
        if len(rules) > _MOST_RULES:
            raise FlowvaneError(f"{path}: more than {_MOST_RULES:,} rules with terms")
        return cls(_Ranges.of([network for network, rule in entries if not rule]), rules)

    def covers(self, found: pl.DataFrame, kind: str) -> pl.Expr:
        tests = [pl.lit(self._hosts.hold(found["src_ip"]) | self._hosts.hold(found["dst_ip"]))]
        for rule in self._rules:
            if rule.kind in (None, kind):
                ends = (("src_ip", rule.src), ("dst_ip", rule.dst))
                terms = [addresses.within(col(end), [network]) for end, network in ends if network]
                port = pl.lit(True) if rule.port is None else col("port") == rule.port
                tests.append(pl.all_horizontal(*terms, port))
        return pl.any_horizontal(tests)


_EVERYWHERE = ipaddress.ip_network("::/0")
# Not a date or a time of day. Feeds often add a port to an IPv4 address.
_LIKE_AN_ADDRESS = re.compile(r"\d+(\.\d+){3}|[\da-f:]*::|([\da-f]+:){7}")
_PORT = re.compile(r"(?<=\d)(\.\d+):\d+$")


def _entries(path: Path, rules: bool = False) -> Iterator[tuple[Network, _Rule | None]]:
    begun = False
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, start=1):
        text = re.sub(r"\s*=\s*", "=", line.partition("#")[0].lower().replace("[.]", "."))
        words = re.findall(r"""[^\s,;|"']+""", text)
        try:
            if rules and any("=" in word for word in words):
                yield _EVERYWHERE, _rule(words)
            elif named := [word for word in words if _LIKE_AN_ADDRESS.match(word)]:
                if rules and len(named) > 1:
                    raise ValueError("two addresses on a line; write src=… dst=…, or one a line")
                for word in named:
                    # An allow list must not allow more than was written.
                    address = word if rules else _PORT.sub(r"\1", word)
                    yield ipaddress.ip_network(address, strict=False), None
            elif words and (begun or re.search(r"(\d+\.){3}\d", line)):  # not a heading
                raise ValueError(f"no address or network in {line.strip()[:80]!r}")
            else:
                continue
        except ValueError as error:
            raise FlowvaneError(f"{path}, line {number}: {error}") from None
        begun = True
    if not begun and (not rules or any(line.partition("#")[0].strip() for line in lines)):
        raise FlowvaneError(
            f"{path}: no address or network found; it must be UTF-8 text, one a line"
        )


def _rule(words: list[str]) -> _Rule:
    rule = _Rule()
    for word in words:
        match word.split("="):
            case ["src", value]:
                rule = rule._replace(src=ipaddress.ip_network(value, strict=False))
            case ["dst", value]:
                rule = rule._replace(dst=ipaddress.ip_network(value, strict=False))
            case ["port", value] if value.isdecimal() and int(value) < 65536:
                rule = rule._replace(port=int(value))
            case ["kind", value] if value in KINDS:
                rule = rule._replace(kind=value)
            case _:
                raise ValueError(
                    f"{word!r} is not src=NETWORK, dst=NETWORK, port=NUMBER "
                    f"or kind={'|'.join(KINDS)}"
                )
    return rule
