"""From summaries to ranked incidents. Files, live sources and a cluster all come through here."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.engine.survey import MOST_GATHERERS, Shard, Survey
from flowvane.features.home import Home
from flowvane.features.keys import Groups, digest, split
from flowvane.features.scopes import FRUITLESS, inside_host
from flowvane.features.summaries import IS_CONNECTION
from flowvane.hunting import sample as channel_sample
from flowvane.hunting.lookout import Lookout
from flowvane.incidents import episodes, findings, scores
from flowvane.incidents.baseline import WHEREABOUTS, Baseline, describe
from flowvane.incidents.findings import DETAIL, Findings, Knowledge
from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.stories import Stories
from flowvane.rules.base import INBOUND
from flowvane.workers import Piece, Pieces, Workers, Yields, load

_UNTRIMMED = 100_000
_NAMED = (col("rule") != findings.UNUSUAL) & (col("score") >= Severity.MEDIUM.floor)


#: For each hour since 1970: its flows, its summaries and the novel ones among them, and the
#: microseconds at which its first flow began and its last ended.
HOURS = ["hour", "flows", "behaviours", "novel", "first", "last"]


class Review(NamedTuple):
    #: The worst first.
    incidents: list[Incident]
    home: Home
    hours: pl.DataFrame
    #: The route of each incident, by id, and what `beside` yielded.
    routes: dict[str, int]
    gathered: Pieces


class Samples(NamedTuple):
    #: Distinct summaries that no rule finds suspicious. Each has its features, `likeness`, `hour`
    #: and `host` (null for an outside one), whether it is part of an `open` incident, and whether
    #: an analyst `accepted` it as the new normal. `route` is that of any `unusual` finding.
    hours: pl.DataFrame
    #: Rows of `hunting.sample.describe`, and whether a rule `listed` each, whatever the verdict.
    channels: pl.DataFrame


#: More work on a shard's assessed summaries and their findings.
Beside = Callable[[pl.DataFrame, pl.DataFrame], Yields]


def review(
    surveyed: Survey,
    knowledge: Knowledge,
    workers: Workers,
    detail: int | None = DETAIL,
    samples: Samples | None = None,
    beside: Beside | None = None,
) -> Review:
    """The models are learnt from the summaries themselves."""
    samples = samples or sample(surveyed, knowledge, workers)
    knowledge = replace(
        knowledge.calibrated(samples.hours),
        baseline=Baseline.fit(samples.hours),
        lookout=Lookout.fit(samples.channels, surveyed.hosts()),
    )
    routes = min(math.ceil(len(surveyed.shards) / 3), MOST_GATHERERS)
    judged = workers.run(_judge, ((s, knowledge, routes, detail, beside) for s in surveyed.shards))
    folds = (
        (judged.pop(("findings", n)), judged.pop(("witnesses", n)), knowledge.baseline, detail)
        for n in range(routes)
        if ("findings", n) in judged
    )
    folded = episodes.gather([piece() for piece in workers.run(_fold, folds)["incidents"]])
    stories = Stories(folded.deeds)
    incidents = [scores.with_story(incident, stories) for incident in folded.incidents]
    ranked = sorted(incidents, key=lambda incident: incident.rank)
    return Review(ranked, surveyed.home, merged_hours(load(judged["hours"])), folded.routes, judged)


def sample(surveyed: Survey, knowledge: Knowledge, workers: Workers) -> Samples:
    anchored = replace(
        knowledge, baseline=knowledge.anchor, lookout=None, classifier=None, confirmed=None
    )
    wanted = surveyed.sampled, surveyed.sampled_channels
    tasks = ((shard._replace(profiles=[]), *wanted) for shard in surveyed.shards)
    # Each rule has a fixed cost, so the few rows of all shards are judged together.
    chosen = workers.run(_choose, tasks)["chosen"]
    sampled = workers.run(_sample, [(chosen, anchored)])
    return Samples(load(sampled["hours"]).sort("likeness"), load(sampled["channels"]))


def is_suspect(judged: pl.DataFrame) -> pl.Expr:
    """Whether a rule lists a summary, given the findings, or it is a probe from outside."""
    named = judged.filter(_NAMED)
    return col("key").is_in(named["key"].implode()) | (INBOUND & FRUITLESS)


def merged_hours(hours: pl.DataFrame) -> pl.DataFrame:
    counts = col("flows", "behaviours", "novel").sum()
    return hours.group_by("hour").agg(counts, col("first").min(), col("last").max()).sort("hour")


def _choose(shard: Shard, keys: pl.Series, channels: pl.Series) -> Yields:
    """Only the rows for the sample of hours have a `likeness`, and only the others a `stratum`."""
    parts = [
        load(shard.candidates).filter(col("key").is_in(keys.implode())),
        load(shard.channel_candidates).filter(col("channel").is_in(channels.implode())),
    ]
    chosen = pl.concat(parts, how="diagonal", rechunk=True)
    yield "chosen", shard.in_context(chosen)


def _sample(chosen: list[Piece], knowledge: Knowledge) -> Yields:
    assessed = findings.assess(load(chosen), knowledge)
    judged = findings.judge(assessed, knowledge)
    merely_new = col("rule") == findings.UNUSUAL

    def judged_as(*conditions: pl.Expr) -> pl.Expr:
        return col("key").is_in(judged.filter(*conditions)["key"].implode())

    rows = assessed.filter(col("stratum").is_not_null()).sort("draw", "stratum")
    listed = rows.select(listed=judged_as(_NAMED))
    yield "channels", channel_sample.describe(rows).hstack(listed)

    rows = assessed.filter(col("likeness").is_not_null(), ~is_suspect(judged))
    routes = judged.filter(merely_new).select("key", "route")
    marks = rows.join(routes, on="key", how="left", maintain_order="left").select(
        "likeness",
        "hour",
        "route",
        *WHEREABOUTS,
        host=inside_host(rows),
        open=judged_as(col("cover") != findings.DISMISSED),
        accepted=judged_as(merely_new, col("cover") == findings.DISMISSED),
    )
    yield "hours", describe(rows).hstack(marks)


def _judge(
    shard: Shard, knowledge: Knowledge, routes: int, detail: int | None, beside: Beside | None
) -> Yields:
    assessed = findings.assess(shard.in_context(load(shard.profiles)), knowledge)
    judged = findings.judge(assessed, knowledge)
    if beside:
        yield from beside(assessed, judged)
    found = findings.collect(assessed, judged, detail)
    for topic, frame in zip(("findings", "witnesses"), found, strict=True):
        for route, part in split(frame, "route", routes):
            yield (topic, route), part
    yield "hours", by_hour(assessed)


def by_hour(assessed: pl.DataFrame) -> pl.DataFrame:
    hours = Groups(digest("hour", assessed["hour"]))
    flows = assessed.select((col("flows") - col("earlier_flows")) * IS_CONNECTION).to_series()
    is_new = IS_CONNECTION & (col("earlier_flows") == 0)
    counted = assessed.select(behaviours=is_new & ~(INBOUND & FRUITLESS)).to_series()
    novel = (counted & ((assessed["surprise"] > 0) | assessed["new_service"])).alias("novel")
    sums = map(hours.sum, (flows, counted, novel))
    ends = hours.min(assessed["first"]), hours.max(assessed["last"])
    return pl.DataFrame([assessed["hour"].gather(hours.firsts), *sums, *ends])


def _fold(
    rows: list[Piece], witnesses: list[Piece], baseline: Baseline | None, detail: int | None
) -> Yields:
    # One case, such as the Internet's probes, can have rows in every shard.
    found, limit = rows[0](), _UNTRIMMED
    for piece in rows[1:]:
        found = pl.concat([found, piece()])
        if len(found) > limit:
            found = findings.trim(found.rechunk(), detail)
            limit = len(found) * 3 // 2 + _UNTRIMMED
    yield "incidents", episodes.fold(Findings(found.rechunk(), load(witnesses)), baseline, detail)
