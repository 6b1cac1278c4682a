"""Which addresses are ours, and so which way each flow goes."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.addresses import Network
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import pair_of
from flowvane.protocols import UDP

DIRECTION = pl.Enum(["outbound", "inbound", "internal", "transit", "broadcast"])

_PRIVATE = tuple(
    map(
        ipaddress.ip_network,
        (
            "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16",
            "127.0.0.0/8", "0.0.0.0/32", "fc00::/7", "fe80::/10", "::/127",
        ),
    )
)  # fmt: skip
_TO_MULTICAST = addresses.within(
    col("dst_ip"), map(ipaddress.ip_network, ("224.0.0.0/4", "255.255.255.255/32", "ff00::/8"))
)
# Few people list their link-local or unique local addresses as their own.
_BOTH_PRIVATE = pl.all_horizontal(addresses.within(col(e), _PRIVATE) for e in ("src_ip", "dst_ip"))
# x.x.x.255 is a host like any other in a larger subnet, but then it answers.
_TO_SUBNET = (
    (col("dst_ip").cast(pl.UInt8, wrap_numerical=True) == 255)
    & (col("proto") == UDP)
    & (col("failed") == col("flows"))
)

#: How many pairs of hosts, those with the smallest keys, are enough to tell where the sensor sits.
SAMPLE = 20_000
COLUMNS = ["topic", "src_ip", "dst_ip", "src_local", "dst_local"]
_EVIDENT_SHARE = 0.1


@dataclass(frozen=True)
class Home:
    """The monitored networks: those the user gave, or else what the traffic shows."""

    networks: tuple[Network, ...]
    given: bool
    #: Where the networks came from, for the summary.
    source: str

    @classmethod
    def parse(cls, texts: Iterable[str]) -> "Home":
        try:
            networks = tuple(
                ipaddress.ip_network(part.strip(), strict=False)
                for text in texts
                for part in str(text).split(",")
            )
        except ValueError as error:
            raise FlowvaneError(f"--home: {error}; write it like 192.168.0.0/16") from None
        return cls(networks, given=True, source=f"{_listed(networks)} (as given)")

    def as_record(self) -> list[Any]:
        """In types that JSON can hold."""
        return [list(map(str, self.networks)), self.given, self.source]

    @classmethod
    def from_record(cls, record: list[Any]) -> "Home":
        networks, given, source = record
        return cls(tuple(map(ipaddress.ip_network, networks)), given, source)

    @classmethod
    def infer(cls, summaries: pl.DataFrame, given: "Home | None" = None) -> "Home":
        """Trust the user, or else the sensor's flags and private ranges.

        Traffic that those leave unexplained is explained by who is always there.
        """
        calls = summaries.select(COLUMNS).filter(~col("topic").is_in(["answer", "certificate"]))
        keys = pair_of(calls)
        pairs = (
            calls.filter(keys <= (keys.unique().bottom_k(SAMPLE).max() or 0))
            .group_by("src_ip", "dst_ip")
            .agg(col("src_local", "dst_local").any())
        )
        if given:
            return given._completed(pairs)
        marked = _marked_elsewhere(pairs)
        known = cls((*_PRIVATE, *marked), given=False, source="")
        unplaced = known._unplaced(pairs)
        evident = _evident_networks(unplaced, at_least=_EVIDENT_SHARE * len(pairs))

        ends = pl.concat([pairs["src_ip"], pairs["dst_ip"]]).to_frame("address")
        ends = ends.filter(col("address") != 0)  # an event may name only one end
        sources = []
        if pairs["src_local"].any() or pairs["dst_local"].any():
            sources.append("addresses that the sensor marks as local")
        used = [
            n for n in _PRIVATE if not ends.filter(addresses.within(col("address"), [n])).is_empty()
        ]
        if used:
            sources.append(f"{_listed(used)} (private ranges)")
        if evident:
            sources.append(f"{_listed(evident)} (at one end of most flows)")
        source = "; ".join(sources) or "none evident, so give --home"
        return cls((*known.networks, *evident), given=False, source=source)

    def direct(self, summaries: pl.DataFrame) -> pl.DataFrame:
        """Add each summary's `direction`. Neither end of a `transit` flow is ours."""
        src, dst = (self._inside(end) for end in ("src", "dst"))
        direction = (
            pl.when(_TO_MULTICAST | (_TO_SUBNET & src & dst))
            .then(pl.lit("broadcast", DIRECTION))
            .when((src & dst) | (~src & ~dst & _BOTH_PRIVATE))
            .then(pl.lit("internal", DIRECTION))
            .when(src)
            .then(pl.lit("outbound", DIRECTION))
            .when(dst)
            .then(pl.lit("inbound", DIRECTION))
            .otherwise(pl.lit("transit", DIRECTION))
        )
        return summaries.lazy().with_columns(direction=direction).collect(engine="in-memory")

    def _completed(self, pairs: pl.DataFrame) -> "Home":
        """Networks that are at neither end of nearly anything cannot be all of the user's."""
        unplaced = self._unplaced(pairs)
        if len(unplaced) <= (1 - _EVIDENT_SHARE) * len(pairs):
            return self
        evident = _evident_networks(unplaced, at_least=_EVIDENT_SHARE * len(pairs))
        added = f"; {_listed(evident)} (at one end of most flows, which --home is not)"
        return replace(
            self, networks=(*self.networks, *evident), source=self.source + added * bool(evident)
        )

    def _unplaced(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.filter(~self._inside("src"), ~self._inside("dst"), ~_TO_MULTICAST)

    def _inside(self, end: str) -> pl.Expr:
        listed = addresses.within(col(f"{end}_ip"), self.networks)
        return listed if self.given else listed | col(f"{end}_local")


def _marked_elsewhere(pairs: pl.DataFrame) -> list[Network]:
    """The busiest public addresses that one sensor marks as local and another does not."""
    ends = pl.concat(
        pairs.select(address=f"{end}_ip", local=f"{end}_local") for end in ("src", "dst")
    )
    public = ends.filter(~addresses.within(col("address"), _PRIVATE))
    counts = public.group_by("address").agg(
        marked=col("local").sum(), unmarked=(~col("local")).sum()
    )
    busiest = (
        counts.filter(col("marked") > 0, col("unmarked") > 0).sort("marked", "address").tail(32)
    )
    return [ipaddress.ip_network(addresses.spell(address)) for address in busiest["address"]]


def _evident_networks(pairs: pl.DataFrame, at_least: float) -> list[Network]:
    """Greedily cover pairs of hosts with the narrowest networks that hold one end of many."""
    found: list[Network] = []
    while len(pairs) >= max(at_least, 1):
        # A host, its subnet, its site.
        options = [_commonest(pairs, v4, v6) for v4, v6 in ((32, 128), (24, 64), (16, 48))]
        most = options[-1][1]
        network, covered = next(option for option in options if option[1] >= 0.95 * most)
        if covered < at_least:
            break
        found.append(network)
        pairs = pairs.filter(~addresses.within(col(e), [network]) for e in ("src_ip", "dst_ip"))
    return found


def _commonest(pairs: pl.DataFrame, v4_prefix: int, v6_prefix: int) -> tuple[Network, int]:
    """The network of this size in most pairs, and in how many. A caller wins a tie."""
    src, dst = (addresses.network_of(col(e), v4_prefix, v6_prefix) for e in ("src_ip", "dst_ip"))
    ends = pl.concat(
        [
            pairs.select(network=src, calls=True),
            pairs.filter(src != dst).select(network=dst, calls=False),
        ]
    )
    counts = ends.group_by("network").agg(pl.len(), col("calls").sum())
    number, covered, _ = counts.sort("len", "calls", "network").row(-1)
    text = addresses.spell(number)
    return ipaddress.ip_network((text, v6_prefix if ":" in text else v4_prefix)), covered


def _listed(networks: Iterable[Network]) -> str:
    return ", ".join(str(n.network_address if n.num_addresses == 1 else n) for n in networks)
