"""Who is at the far end of each summary: a registrable domain where one is known, else an address.

A name comes from a *claim*, which is the server name in a TLS hello or the Host of a request, or
else from the DNS answer that gave the host that address. Anyone can claim any name, so a claim
counts for less than an answer. Everything here is decided within one pair of hosts.
"""

from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.features import domains, shares
from flowvane.features.home import DIRECTION, Home
from flowvane.features.keys import digest, key_of
from flowvane.features.summaries import HOUR, IS_CONNECTION, SECOND, SUMMARY, pair_of
from flowvane.schema import Column

COLUMNS = (
    Column("direction", DIRECTION, "Which ends are ours. What a proxy passes on is outbound"),
    Column("flow_key", pl.UInt64(), "The key of its flows, as `summaries.identify` gives it"),
    Column("party", pl.UInt128(), "The key of the far end's domain, or else its address"),
    Column("standing", domains.STANDING, "How well known the domain is"),
    Column("looked_up", pl.Boolean(), "Whether DNS gave the host this address, under any name"),
    Column("forged", pl.Boolean(), "Whether the name was claimed for an address that it is not"),
    Column("contradicted", pl.Boolean(), "Whether DNS or the certificate shows it to be forged"),
    Column("gibberish", pl.Boolean(), "Whether an obscure domain reads like random letters"),
    Column("inspected", pl.Boolean(), "Whether the sensor logged its hellos, requests or queries"),
    Column("reached", pl.UInt64(), "The key of the domain that it was reached by, even inside"),
    Column("alert", pl.String(), "The sensor's alerts on these flows in this hour, worst first"),
)
NAMED = pl.Schema({**SUMMARY, **{column.name: column.dtype for column in COLUMNS}})

#: What earlier summaries taught. A row is the latest name that a host had for an address, or the
#: subject of a self-signed certificate. Of two rows for one key, one that was `looked_up` wins,
#: and then the later.
KNOWN = pl.Schema(
    {
        "key": pl.UInt64(),
        "at": pl.Int64(),
        "domain": pl.String(),
        "name": pl.String(),
        "looked_up": pl.Boolean(),
    }
)

_CLAIMS = col("topic").is_in(["request", "hello"])
_INSPECTS = _CLAIMS | (col("topic") == "lookup")
#: Topics whose channels follow the party. The others keep the channel that they were stored under.
_BY_PARTY = col("topic").is_in(["connection", "lookup", "request", "executable"])
_LEAVES = col("direction").is_in(["outbound", "transit"])
_INTERNAL = col("direction") == "internal"
_LESSER = ["obscure", "dynamic"]
#: A claim that is neither a domain nor an address. It names no party, but it is evidence.
_WORD = pl.when(~col("name").str.contains(r"^[\d.]+$|:")).then("name")
_PROXY_PORTS = [3128, 8080, 8118]
_MOST_ALERTS = 3
#: A sensor may date an answer a little after the connection that it led to.
_SLACK = 2 * SECOND
_DAWN = -(1 << 40) * HOUR // 1000


class Named(NamedTuple):
    #: In the schema `NAMED`. Several rows of one channel may share an hour, one for each address.
    summaries: pl.DataFrame
    #: The rows of `KNOWN` that these summaries add or replace.
    learnt: pl.DataFrame


def wanted(summaries: pl.DataFrame) -> pl.Series:
    """The keys of `KNOWN` that bear on these summaries."""
    certificates = summaries["certificate"].filter(summaries["certificate"] != 0)
    return pair_of(summaries).append(certificates).unique().alias("key")


def name(summaries: pl.DataFrame, home: Home, known: pl.DataFrame | None = None) -> Named:
    """Name some merged summaries. Those of one pair of hosts in one hour must all be present."""
    known = KNOWN.to_frame() if known is None else known
    if known.is_empty() and summaries.select(IS_CONNECTION.all()).item():
        return Named(_unnamed(home.direct(summaries)), known)
    rows = _placed(summaries, home)
    sightings = pl.concat([known, _sightings(rows)])
    rows = _with_certificates(
        rows.filter(~col("topic").is_in(["answer", "certificate"])), sightings
    )
    rows = _with_parties(_with_answers(_with_claims(_with_alerts(rows)), sightings))
    vouched = (col("standing") == "popular") & ~col("forged") & (col("looked_up") | col("proxied"))
    spent = (
        (col("topic") == "hello")
        | ((col("topic") == "request") & vouched)
        | ((col("topic") == "lookup") & (col("direction") == "inbound"))
    )
    learnt = (
        sightings.with_row_index()
        .sort("looked_up", "at", "domain", "name")
        .unique("key", keep="last")
        .filter(col("index") >= len(known))
    )
    return Named(rows.filter(~spent).select(NAMED.names()), learnt.drop("index"))


def _unnamed(directed: pl.DataFrame) -> pl.DataFrame:
    return directed.with_columns(
        flow_key="key",
        party="dst_ip",
        standing=pl.lit("none", domains.STANDING),
        looked_up=False,
        forged=False,
        contradicted=False,
        gibberish=False,
        inspected=False,
        reached=pl.lit(0, pl.UInt64),
        alert=pl.lit(None, pl.String),
    )


def _placed(summaries: pl.DataFrame, home: Home) -> pl.DataFrame:
    """Add the `pair`, the `flow_key` and the `direction`, which events take from their flows."""
    channel = digest("channel", *summaries[["src_ip", "dst_ip", "port", "proto"]])
    rows = summaries.hstack(
        [pair_of(summaries), digest("key", channel, summaries["hour"]).alias("flow_key")]
    )
    flags = (
        pl.when(IS_CONNECTION).then(flag).otherwise(col(flag).any().over("pair"))
        for flag in ("src_local", "dst_local")
    )
    inspected = col("flow_key").is_in(col("flow_key").filter(_INSPECTS).implode())
    return home.direct(rows.with_columns(*flags, inspected=inspected))


def _sightings(rows: pl.DataFrame) -> pl.DataFrame:
    """Each time that a name was tied to an address, or a subject to a certificate."""
    answer, certificate = col("topic") == "answer", col("topic") == "certificate"
    return rows.filter(
        answer | certificate | (_CLAIMS & _LEAVES & col("domain").is_not_null())
    ).select(
        key=pl.when(certificate).then("certificate").otherwise("pair"),
        at="first",
        domain="domain",
        name=pl.when(certificate).then("detail").otherwise("name"),
        looked_up=answer,
    )


def _with_certificates(rows: pl.DataFrame, sightings: pl.DataFrame) -> pl.DataFrame:
    subjects = (
        sightings.filter(col("domain").is_null()).group_by("key").agg(subject=col("name").min())
    )
    if subjects.is_empty():
        return rows
    return rows.join(subjects, left_on="certificate", right_on="key", how="left").with_columns(
        col("self_signed") | col("subject").is_not_null(), pl.coalesce("detail", "subject")
    )


def _with_alerts(rows: pl.DataFrame) -> pl.DataFrame:
    alerts = rows.filter(col("topic") == "alert")
    if alerts.is_empty():
        return rows.with_columns(alert=pl.lit(None, pl.String))
    worst = (
        alerts.sort("urgency", "detail", descending=True)
        .group_by("flow_key")
        .agg(
            alert=col("detail").unique(maintain_order=True).head(_MOST_ALERTS).str.join("; "),
            worst=col("urgency").max(),
        )
    )
    own = col("topic") == "alert"
    return rows.join(worst, on="flow_key", how="left").with_columns(
        pl.when(own).then("urgency").otherwise(col("worst").fill_null(0))
    )


def _with_claims(rows: pl.DataFrame) -> pl.DataFrame:
    """Give connections what their hellos and requests said, splitting those that said several."""
    # A proxy may be asked for a bare address, which then stands for the party.
    asked = pl.when(col("proxied") & _INTERNAL).then("name")
    rows = rows.with_columns(pl.coalesce("domain", asked)).with_columns(claim=key_of(col("domain")))
    claims = rows.filter(_CLAIMS)
    if claims.is_empty():
        return rows
    texts, flags = ["domain", "name", "detail", "agent"], ["proxied", "self_signed", "mismatched"]
    said = (
        claims.sort("topic", "first", "key")
        .group_by("flow_key", "claim")
        .agg(col(*texts, "speaks").first(), col(flags).any())
    )
    follows = col("topic").is_in(["connection", "executable", "alert"]) & col("domain").is_null()
    followers = shares.split(rows.filter(follows), claims).join(
        said, on=["flow_key", "claim"], how="left", suffix=" said"
    )
    followers = followers.with_columns(
        *(pl.coalesce(name, f"{name} said") for name in texts),
        *(col(name) | col(f"{name} said").fill_null(False) for name in flags),
        pl.when(col("speaks said") > col("speaks"))
        .then("speaks said")
        .otherwise("speaks")
        .alias("speaks"),
    )
    return pl.concat([rows.filter(~follows), followers.select(rows.columns)])


def _with_answers(rows: pl.DataFrame, sightings: pl.DataFrame) -> pl.DataFrame:
    """Add the domain and name under which the host had last `seen` the address.

    Claims stand in only where there are no answers, and the first sighting holds back in time.
    """
    best = sightings.filter(col("looked_up") == col("looked_up").any().over("key"))
    timeline = best.sort("at", "domain", "name").select(
        "looked_up",
        pair="key",
        since=pl.when(col("key").is_first_distinct()).then(_DAWN).otherwise(col("at") - _SLACK),
        seen="domain",
        seen_name="name",
    )
    timeline = timeline.sort("since", maintain_order=True)
    answered = best.filter("looked_up").select("key", claim=key_of(col("domain")))
    rows = rows.sort("first").join_asof(
        timeline, left_on="first", right_on="since", by="pair", check_sortedness=False
    )
    confirmed = digest("claim", rows["pair"], rows["claim"]).is_in(
        digest("claim", *answered).implode()
    )
    return rows.with_columns(col("looked_up").fill_null(False), confirmed=confirmed)


def _with_parties(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.hstack(
        [domains.standing(rows["domain"]), domains.standing(rows["seen"]).alias("seen_standing")]
    )
    lookup, claimed = col("topic") == "lookup", col("domain").is_not_null()
    public = claimed & (col("standing") != "local")
    by_port = col("port").is_in(_PROXY_PORTS) & ~col("confirmed") & (col("speaks") == "tls")
    proxied = _INTERNAL & public & (col("proxied") | by_port)
    unconfirmed = _LEAVES & claimed & ~lookup & ~col("confirmed")
    # Large sites and hosts share their addresses, so only a lesser name contradicts a claim.
    doubtful = unconfirmed & col("looked_up") & col("seen_standing").is_in(_LESSER)
    contradicted = doubtful & ~col("standing").is_in(_LESSER)
    impostor = unconfirmed & (col("standing") == "popular") & col("self_signed")
    own = lookup | proxied | (_LEAVES & claimed & ~contradicted)
    ours = ~_LEAVES & ~_INTERNAL & ~lookup
    rows = rows.with_columns(
        domain=pl.when(own).then("domain").when(_LEAVES).then("seen"),
        standing=pl.when(own)
        .then("standing")
        .when(_LEAVES)
        .then("seen_standing")
        .otherwise(pl.lit("none", domains.STANDING)),
        name=pl.when(lookup | (claimed & ~ours))
        .then("name")
        .when(~ours)
        .then(pl.coalesce("seen_name", _WORD)),
        direction=pl.when(proxied).then(pl.lit("outbound", DIRECTION)).otherwise("direction"),
        proxied=proxied,
        forged=doubtful | impostor,
        contradicted=contradicted | impostor,
        reached=key_of(pl.when(own).then("domain").otherwise("seen")),
        gibberish=domains.gibberish(
            rows.select(pl.when(own & col("standing").is_in(_LESSER)).then("domain")).to_series()
        ),
        looked_up=col("looked_up") | lookup,
    )
    # A famous name on an address that was never looked up must not hide among the real ones.
    unproven = (col("standing") == "popular") & ~col("looked_up") & ~col("proxied")
    apart = (col("dst_ip").cast(pl.UInt64, wrap_numerical=True)) * (unproven | col("contradicted"))
    party = pl.when(col("domain").is_not_null()).then(
        (key_of(col("domain")) ^ apart).cast(pl.UInt128)
    )
    rows = rows.with_columns(
        party=party.otherwise("dst_ip"), sort=key_of(col("topic").cast(pl.String))
    )
    channel = digest("channel", *rows[["src_ip", "party", "port", "proto"]])
    return rows.with_columns(
        channel=pl.when(IS_CONNECTION)
        .then(channel)
        .when(_BY_PARTY)
        .then(digest("event", channel, rows["sort"]))
        .otherwise("channel")
    )
