"""Folding findings into incidents: one for each family, subject and episode."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.addresses import spell
from flowvane.features import encoding
from flowvane.features.keys import digest
from flowvane.incidents import explanation
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.findings import (
    ALLOWED,
    CLAIM,
    CONDUCT,
    ROUTE,
    UNUSUAL,
    Findings,
    precedence,
    trim,
)
from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.signatures import CROWD
from flowvane.incidents.stories import Deed
from flowvane.rules import CATALOGUE
from flowvane.rules.base import INBOUND

#: An episode ends after this many days with nothing, so a weekday job is one incident.
QUIET_DAYS = 3
LISTED = 20
#: Low incidents past this many are dropped: on a backbone, nearly every flow is a little unusual.
MOST_LOW = 5000
_TRACED = 200

_DAY = ["case", "cover", "day"]


class Folded(NamedTuple):
    #: Scored by their rules alone.
    incidents: list[Incident]
    deeds: list[Deed]
    #: The route of each incident, by id. Routes are signed here, as in a deed.
    routes: dict[str, int]


def fold(findings: Findings, baseline: Baseline | None, detail: int | None) -> Folded:
    """Incidents, from all the findings of some routes."""
    witnesses = findings.witnesses.with_columns(day=col("hour") // 24)
    days = _episodes(witnesses.select("route", *_DAY).unique())
    rows = trim(findings.rows, detail).with_columns(day=col("hour") // 24)
    rows = rows.join(days.select(*_DAY, "episode"), on=_DAY)
    witnesses = witnesses.join(days.select(*_DAY, "episode", "crowded"), on=_DAY)

    # What a verdict does not cover is reported alone; the dismissed part, only if that is all.
    shown = (col("cover") == col("cover").min().over("episode")) & (col("cover") != ALLOWED)
    identities = _identities(days.filter(col("cover") != ALLOWED))
    deeds = _deeds(rows.with_columns(shown=shown), identities)
    rows, witnesses = rows.filter(shown), witnesses.filter(shown)
    leading = (
        witnesses.with_columns(
            precedence=precedence(witnesses), crowded=col("crowded").any().over("episode")
        )
        .sort(-CLAIM, "precedence")
        .unique("episode", keep="first")
    )
    cases = leading.join(identities, on="episode").sort(-col("score"), "id")
    cases = cases.filter((col("score") < Severity.MEDIUM.floor).cum_sum() <= MOST_LOW)
    rows = rows.join(cases.select("episode"), on="episode", how="semi")
    for part in (_totals(rows), *_details(rows, detail)):
        cases = cases.join(part, on="episode")
    features = encoding.matrix(encoding.encode(cases))
    routes = zip(map(explanation.short, cases["id"]), cases.select(ROUTE).to_series(), strict=True)
    return Folded(explanation.incidents(cases, features, baseline), deeds, dict(routes))


def gather(parts: list[Folded]) -> Folded:
    """What `fold` would give for all of the routes together."""
    found = chain.from_iterable(part.incidents for part in parts)
    ranked = sorted(found, key=lambda incident: incident.rank)
    kept = sum(each.severity != Severity.LOW for each in ranked) + MOST_LOW
    routes = {id: route for part in parts for id, route in part.routes.items()}
    return Folded(ranked[:kept], [deed for part in parts for deed in part.deeds], routes)


def _episodes(days: pl.DataFrame) -> pl.DataFrame:
    """Number the runs of days on which a case, or a crowd of cases, was active."""
    crowded = col("case").n_unique().over("route", "day") >= CROWD
    days = days.with_columns(crowded=crowded).with_columns(
        # A case that was ever part of a crowd stays with it.
        subject=pl.when(col("crowded").any().over("case")).then("route").otherwise("case")
    )
    begins = (col("subject") != col("subject").shift()) | (col("day").diff() > QUIET_DAYS + 1)
    return days.sort("subject", "day").with_columns(episode=begins.fill_null(True).cum_sum())


def _identities(days: pl.DataFrame) -> pl.DataFrame:
    """An episode's id is that of its subject and first day. Any case and day in it is an alias."""
    named = days.with_columns(
        own=digest("id", days["subject"], days["day"]),
        folded=digest("id", days["case"], days["day"]),
    )
    return named.group_by("episode").agg(
        id=col("own").first(), aliases=col("own").append(col("folded")).unique().sort()
    )


def _deeds(rows: pl.DataFrame, identities: pl.DataFrame) -> list[Deed]:
    """What is low and has an innocent explanation is no part of any story."""
    suspect = ~col("excused") | (col("score") >= Severity.MEDIUM.floor)
    named = rows.filter(col("key").is_not_null(), ~INBOUND, col("rule") != UNUSUAL, suspect)
    parts = (
        named.group_by(ROUTE, "episode", "shown", "src_ip", "rule")
        .agg(col("score", "last").max(), col("first").min())
        .join(identities, on="episode", how="left")
        .select("route", "src_ip", "rule", "score", "first", "last", pl.when("shown").then("id"))
    )
    return [
        Deed(
            route,
            spell(host),
            CATALOGUE[rule].kind,
            CATALOGUE[rule].stage,
            score,
            first,
            last,
            id and explanation.short(id),
        )
        for route, host, rule, score, first, last, id in parts.iter_rows()
    ]


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    """Events count as flows only in an episode that has no flows, so nothing counts twice."""
    counted = ~col("events") | col("events").all().over("episode")
    rows = rows.with_columns(col("flows", "sent", "received") * counted)
    hours = rows.group_by("episode", "hour").agg(
        col("flows").cast(pl.Int64).sum(),
        col("sent", "received").sum(),
        col("first").min(),
        col("last").max(),
        volume=col("sent").max(),
        partial=col("key").is_null().any(),
        hides_hosts=col("dst_ip").is_null().any(),
    )
    return (
        hours.sort("hour")
        .group_by("episode")
        .agg(
            col("flows", "sent", "received").sum().name.prefix("total_"),
            col("volume").max(),
            col("partial", "hides_hosts").any(),
            first_seen=col("first").min(),
            last_seen=col("last").max(),
            hours=col("hour"),
            hourly_flows=col("flows"),
        )
    )


def _details(rows: pl.DataFrame, detail: int | None) -> Iterator[pl.DataFrame]:
    """Who and what each episode involves, the busiest first."""
    rows = rows.filter(col("key").is_not_null())
    for name, plural in (("src_ip", "sources"), ("dst_ip", "destinations"), ("port", "ports")):
        counts = rows.group_by("episode", name).agg(col("flows").sum(), col("score").max())
        busiest = counts.sort(["flows", name], descending=[True, False]).group_by("episode")
        yield busiest.agg(col(name).head(LISTED).alias(plural), pl.len().alias(f"n_{plural}"))
    named = rows.group_by("episode", "dst_ip", "domain", "name").agg(col("flows").sum())
    busiest = named.sort(-col("flows").cast(pl.Int64), "name", "domain", "dst_ip").group_by(
        "episode"
    )
    yield busiest.agg(
        domains=col("domain").drop_nulls().unique(maintain_order=True).head(LISTED),
        n_domains=col("domain").drop_nulls().n_unique(),
        names=pl.struct("dst_ip", "name").filter(col("name").is_not_null()).head(3 * LISTED),
    )
    keys = col("flow_key").unique(maintain_order=True)
    telling = rows.select(
        "episode",
        "score",
        "flow_key",
        "evidence",
        *CONDUCT,
        "relative",
        "first",
        precedence=precedence(rows),
    )
    yield (
        telling.sort(-col("score"), "precedence")
        .group_by("episode")
        .agg(
            evidence_ids=col("evidence").unique(maintain_order=True).head(LISTED),
            keys=keys if detail is None else keys.head(_TRACED),
            # Each signature as it was last seen.
            conducts=pl.struct(CONDUCT)
            .sort_by("first")
            .filter(col("signature").sort_by("first").is_last_distinct()),
            relatives=col("relative").unique().sort(),
        )
    )
