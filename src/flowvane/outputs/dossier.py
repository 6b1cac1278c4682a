"""The evidence on one stored incident, for its page and for the API."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.incidents.incident import Incident
from flowvane.incidents.lists import NetworkOwners
from flowvane.outputs.check_ins import CheckIns, check_ins
from flowvane.store import State, evidence, traces

#: The API gives at most this many check-ins, and this many rows of each exhibit.
_MOST_ROWS = 10_000

_TOPIC = col("topic").cast(pl.String)
_IS_REQUEST = _TOPIC == "request"
#: A connection takes over what its hello said, or else what its request did.
_HAS_HELLO = (
    (_TOPIC == "connection")
    & (col("speaks") == "tls")
    & (pl.any_horizontal(col("name", "detail", "agent").is_not_null()) | col("self_signed"))
    & ~col("detail").is_in(col("detail").filter(_IS_REQUEST).implode()).fill_null(False)
)
_OPERATIONS = {
    "executable": "fetched a program",
    "service": "installed a service",
    "task": "scheduled a task",
    "execution": "ran a command",
    "planting": "copied a program",
    "replication": "replicated the directory",
    "secrets": "read stored secrets",
    "enumeration": "listed shares or accounts",
    "refusal": "was refused a logon",
    "ticket": "asked for a ticket",
    "logon": "asked to log on",
    "netlogon": "authenticated by Netlogon",
    "coercion": "made the server call back",
    "renaming": "renamed a document",
}
_URGENCIES = {1: "low", 2: "medium", 3: "high"}
_REMARKS = pl.concat_list(
    pl.when("self_signed").then(pl.lit("self-signed")),
    pl.when("mismatched").then(pl.lit("for another name")),
).list.join(", ")

#: Each exhibit's summaries, and the `what` and `how` of its rows.
_EXHIBITS = {
    "alerts": (
        _TOPIC == "alert",
        col("detail"),
        col("urgency").replace_strict(_URGENCIES, default=None),
    ),
    "operations": (
        _TOPIC.is_in(list(_OPERATIONS)),
        col("detail"),
        _TOPIC.replace(_OPERATIONS),
    ),
    "requests": (_IS_REQUEST, col("detail"), col("agent")),
    "certificates": (_HAS_HELLO, col("detail"), pl.when(_REMARKS != "").then(_REMARKS)),
    "lookups": (
        _TOPIC == "lookup",
        col("detail"),
        pl.when(col("failed") == col("flows")).then(pl.lit("no such name")),
    ),
}


class Exhibit(NamedTuple):
    #: How many events there were. For certificates, how many connections.
    total: int
    #: `first_seen`, `source`, `destination`, `name`, `what`, `how` and `count`, the earliest first.
    rows: pl.DataFrame

    def listed(self, most: int) -> list[dict[str, Any]]:
        rows = self.rows.head(most)
        spelt = (addresses.to_text(rows[end]).alias(end) for end in ("source", "destination"))
        return rows.with_columns(spelt).to_dicts()


@dataclass(frozen=True)
class Dossier:
    flows: pl.DataFrame
    check_ins: CheckIns | None
    exhibits: dict[str, Exhibit]
    #: Who holds the network of each address, where that is known.
    owners: dict[str, str]
    #: Whether it began before the days for which events are kept.
    is_partial: bool

    def as_dict(self) -> dict[str, Any]:
        """Everything but the flows."""
        exhibits = {
            name: {"total": each.total, "distinct": len(each.rows), "rows": each.listed(_MOST_ROWS)}
            for name, each in self.exhibits.items()
        }
        return {
            "check_ins": self.check_ins and self.check_ins.as_dict(_MOST_ROWS),
            **exhibits,
            "owners": self.owners,
            "partial": self.is_partial,
        }


def dossier(state: State, incident: Incident, owners: NetworkOwners) -> Dossier:
    flows, summaries = evidence.flows_to_show(state, incident), traces.of_incident(state, incident)
    hours = [hour for hour, _ in incident.timeline]
    during = summaries.filter((_TOPIC == "lookup") | (col("hour") >= hours[0]))
    return Dossier(
        flows,
        check_ins(incident, summaries, flows),
        {name: _exhibit(during, *parts) for name, parts in _EXHIBITS.items()},
        owners.of(incident.sources + incident.destinations),
        hours[0] < state.fact("horizon", hours[0]),
    )


def _exhibit(summaries: pl.DataFrame, chosen: pl.Expr, what: pl.Expr, how: pl.Expr) -> Exhibit:
    rows = (
        summaries.lazy()
        .filter(chosen)
        .group_by(source="src_ip", destination="dst_ip", name="name", what=what, how=how)
        .agg(first_seen=col("first").min(), count=col("flows").cast(pl.Int64).sum())
        .sort("first_seen", "source", "destination", "name", "what")
        .with_columns(col("first_seen").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
        .collect()
    )
    return Exhibit(int(rows["count"].sum()), rows)
