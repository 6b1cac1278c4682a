"""Folding findings into incidents: one for each family, subject and episode."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl
from polars import col

from flowvane.features import encoding
from flowvane.features.keys import digest
from flowvane.incidents import explanation
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.findings import Findings, standing, trim
from flowvane.incidents.incident import Incident, Severity

#: An episode ends after this many days with nothing, so a weekday job is one incident.
QUIET_DAYS = 3
#: This many sources doing the same new thing on one day are a change in the network.
CROWD = 5
LISTED = 20
#: Low incidents past this many are dropped: on a backbone, nearly every flow is a little unusual.
MOST_LOW = 5000
_TRACED = 200

_DAY = ["case", "quiet", "day"]


def fold(findings: Findings, baseline: Baseline | None, detail: int | None) -> list[Incident]:
    """Incidents, from all the findings of some routes."""
    witnesses = findings.witnesses.with_columns(day=col("hour") // 24)
    days = _episodes(witnesses.select("route", *_DAY).unique())
    rows = trim(findings.rows, detail).with_columns(day=col("hour") // 24)
    rows = rows.join(days.select(*_DAY, "episode"), on=_DAY)
    witnesses = witnesses.join(days.select(*_DAY, "episode", "crowded"), on=_DAY)

    # What a verdict does not cover is reported alone; the dismissed part, only if that is all.
    shown = ~col("quiet") | col("quiet").all().over("episode")
    rows, witnesses = rows.filter(shown), witnesses.filter(shown)
    leading = (
        witnesses.with_columns(
            standing=standing(witnesses), crowded=col("crowded").any().over("episode")
        )
        .sort(-col("score"), "standing")
        .unique("episode", keep="first")
    )
    cases = leading.join(_identities(days), on="episode").sort(-col("score"), "id")
    cases = cases.filter((col("score") < Severity.MEDIUM.floor).cum_sum() <= MOST_LOW)
    rows = rows.join(cases.select("episode"), on="episode", how="semi")
    for part in (_totals(rows), *_details(rows, detail)):
        cases = cases.join(part, on="episode")
    return explanation.incidents(cases, encoding.matrix(encoding.encode(cases)), baseline)


def gather(parts: Iterable[list[Incident]]) -> list[Incident]:
    """What `fold` would give for all of the routes together."""
    ranked = sorted(chain.from_iterable(parts), key=lambda incident: incident.rank)
    return ranked[: sum(each.severity != Severity.LOW for each in ranked) + MOST_LOW]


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


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    hours = rows.group_by("episode", "hour").agg(
        col("flows").cast(pl.Int64).sum(),
        col("sent", "received").sum(),
        col("first").min(),
        col("last").max(),
        volume=col("sent").max(),
        partial=col("key").is_null().any(),
    )
    return (
        hours.sort("hour")
        .group_by("episode")
        .agg(
            col("flows", "sent", "received").sum().name.prefix("total_"),
            col("volume").max(),
            col("partial").any(),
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
    telling = rows.select(
        "episode", "score", "key", "evidence", "signature", "relative", standing=standing(rows)
    )
    yield (
        telling.sort(-col("score"), "standing")
        .group_by("episode")
        .agg(
            evidence_ids=col("evidence").head(LISTED),
            keys=col("key") if detail is None else col("key").head(_TRACED),
            signatures=col("signature").unique().sort(),
            relatives=col("relative").unique().sort(),
        )
    )
