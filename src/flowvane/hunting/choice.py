"""What a pivot asks for: a host, a peer and a port, any of which may be left out."""

import ipaddress
import re
from dataclasses import dataclass, replace
from typing import Self

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import PLACE

#: The port of a flow's channel, which is 0 for ICMP.
FLOW_PORT = PLACE[0]
#: Labels with dots between them. The last is not a number, which would be a mistyped address.
_NAME = re.compile(r"([^\s./:@*]+\.)*(?!\d+$)[^\s./:@*]+")
_LONGEST_NAME = 253
_PORT = col("port")


@dataclass(frozen=True)
class Choice:
    """A peer is a `network` or a `domain`. A domain covers its subdomains.

    >>> Choice.parse(None, "*.Bücher.example.", None).domain
    'xn--bcher-kva.example'
    """

    host: addresses.Network | None = None
    network: addresses.Network | None = None
    domain: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, host: str | None, peer: str | None, port: int | None, flag: str = "--") -> Self:
        """`flag` comes before the name of an argument that is refused."""
        source, network = (None if text is None else network_in(text) for text in (host, peer))
        if host is not None and not source:
            raise FlowvaneError(f"{flag}host takes an address or a network, not {host!r}")
        if port is not None and not 0 <= port <= 65_535:
            raise FlowvaneError(f"{flag}port must be from 0 to 65535, not {port}")
        domain = None if peer is None or network else domain_in(peer)
        if peer is not None and not (network or domain):
            raise FlowvaneError(f"{flag}peer takes an address, a network or a domain, not {peer!r}")
        return cls(source, network, domain, port)

    def among(self, flows: pl.DataFrame) -> pl.DataFrame:
        """The flows that have the host, the port and the network. Flows have no domain."""
        if not (self.host or self.network or self.port is not None):
            return flows
        by_address = replace(self, domain=None).reaches_peer()
        return flows.filter(self.of_source_and_port(FLOW_PORT), by_address)

    def of_source_and_port(self, port: pl.Expr = _PORT) -> pl.Expr:
        wanted = [pl.lit(True)]
        if self.host:
            wanted.append(addresses.within(col("src_ip"), [self.host]))
        if self.port is not None:
            wanted.append(port == self.port)
        return pl.all_horizontal(wanted)

    def reaches_peer(self) -> pl.Expr:
        """Whether a summary is with the peer. One such summary brings in its whole channel."""
        if self.network:
            return addresses.within(col("dst_ip"), [self.network])
        if self.domain:
            return self.covers(col("domain")) | self.covers(col("name"))
        return pl.lit(True)

    def covers(self, names: pl.Expr) -> pl.Expr:
        """Whether each name is the domain, or under it."""
        return ((names == self.domain) | names.str.ends_with(f".{self.domain}")).fill_null(False)


def network_in(text: str) -> addresses.Network | None:
    """An address is a network of one. Brackets and a zone (`%eth0`) are dropped."""
    try:
        return ipaddress.ip_network(re.sub(r"^\[|]$|%[^/]*", "", text.strip()), strict=False)
    except ValueError:
        return None


def domain_in(text: str) -> str | None:
    """A name as sensors log it: in lower case and Punycode, without a wildcard or a last dot."""
    name = text.strip().lstrip("*.").removesuffix(".").lower()
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        return None
    # Python's `idna` codec follows the rules of 2003, which would turn ß into ss.
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode()
        for label in name.split(".")
    )
