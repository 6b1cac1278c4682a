"""Putting a state folder's rows through the engine's steps, as far as findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl
from polars import col

from flowvane.engine import review, survey
from flowvane.engine.review import Samples
from flowvane.engine.survey import Shard, Survey
from flowvane.features import rhythm
from flowvane.features.channels import TOTALS
from flowvane.features.home import Home
from flowvane.features.keys import Groups, digest
from flowvane.features.summaries import HOUR
from flowvane.hunting import sample as channel_sample
from flowvane.hunting.lookout import Lookout
from flowvane.hunting.model import ChannelModel
from flowvane.incidents import findings
from flowvane.incidents.baseline import SAMPLE, Baseline
from flowvane.incidents.findings import DETAIL, OPEN, Findings, Knowledge
from flowvane.incidents.incident import Severity
from flowvane.store import State, segments, shelves
from flowvane.store.findings import pairs_frame
from flowvane.store.lanes import Sheaf
from flowvane.store.segments import Owners
from flowvane.watch import sheaves
from flowvane.watch.clock import DAWN
from flowvane.watch.recall import Hindsight, Recall
from flowvane.workers import Piece, Workers, Yields, load

#: Low findings with an innocent explanation, such as a fleet's updater, are a large share of all.
#: They are kept under this many owners, and with this much detail.
_ROUTINE_OWNERS, _ROUTINE_DETAIL = 8, 8
#: Of the routes that have only low findings, one appraisal keeps this many.
_MOST_LOW_ROUTES = 500

TELLING = (col("score") >= Severity.MEDIUM.floor) & (col("cover") == OPEN)
_WHOLE_CHANNEL = [*(each.name for each in TOTALS), *(each.name for each in rhythm.BY_CHANNEL)]


@dataclass(frozen=True)
class Appraisal:
    findings: Findings
    #: As in `review.Review`. The samples are None unless they were asked for.
    hours: pl.DataFrame
    ordinary: pl.DataFrame | None
    channels: pl.DataFrame | None
    #: What it was judged with.
    known: Knowledge
    home: Home
    #: What it adds to the index of channels, and the model that scored those. Only for new rows.
    sheaves: list[Sheaf]
    model: ChannelModel | None


def of_new_rows(
    pieces: Sequence[Piece],
    rows: int,
    past: Recall,
    known: Knowledge,
    given: Home | None,
    workers: Workers,
    learning_from: list[pl.DataFrame] | None = None,
    model: ChannelModel | None = None,
) -> Appraisal:
    """Add some summaries to the past, and judge them.

    Given earlier samples to learn from, it samples these rows too, and fits the models that are not
    known. The sample of channels then includes the settled ones. Otherwise `model` scores them.
    """
    # What is recalled about trebles the memory that a row takes.
    shards, past.named = survey.shards_for(3 * rows), []
    tasks = [(piece, past.memory.horizon, shards) for piece in pieces]
    surveyed = survey.survey(workers.run(_scatter, tasks), shards, given, workers, past)
    past.memory.absorb()
    if learning_from is None:
        model = model or ranking_model(known, None, surveyed, workers)
        return _judged(surveyed, known, workers, None, model)
    ordinary, channels = review.sample(surveyed, known, workers)
    with State(past.memory.folder) as state:
        settled = segments.read_only(state, segments.CHANNEL_SAMPLE)
    if settled is not None:
        channels = channel_sample.merged([settled, channels], past.memory.horizon)
    if known.baseline is None:
        sample = merged_sample([*learning_from, ordinary], past.memory.horizon)
        known = replace(known.calibrated(sample), baseline=Baseline.fit(sample))
    known = replace(known, lookout=known.lookout or Lookout.fit(channels, surveyed.hosts()))
    model = ranking_model(known, channels, surveyed, workers)
    return _judged(surveyed, known, workers, Samples(ordinary, channels), model)


def ranking_model(
    known: Knowledge, channels: pl.DataFrame | None, surveyed: Survey, workers: Workers
) -> ChannelModel | None:
    """Channels too few for a lookout are ranked all the same. None if there is no channel."""
    if known.lookout:
        return known.lookout.model
    if channels is None:
        channels = review.sample(surveyed, known, workers).channels
    return ChannelModel.fit(channels, surveyed.hosts()) if len(channels) else None


def of_hosts(
    owners: list[Owners],
    past: Recall,
    known: Knowledge,
    workers: Workers,
    sampling: bool = False,
    since: int = DAWN,
) -> Appraisal | None:
    """Judge again all that some hosts did, with what is known now. None if they did nothing."""
    if not (surveyed := surveyed_again(owners, past, workers, since)):
        return None
    samples = review.sample(surveyed, known, workers) if sampling else None
    return _judged(surveyed, known, workers, samples)


def surveyed_again(
    owners: list[Owners], past: Recall, workers: Workers, since: int = DAWN
) -> Survey | None:
    """All that some hosts did, in its context as it is known now."""
    with State(past.memory.folder) as state:
        parts = list(shelves.read(state, owners, max(past.memory.horizon, since)))
    parts += [shelves.theirs(named, owners) for named in past.named]
    if not any(map(len, parts)) or past.home is None:
        return None
    named = shelves.merge(pl.concat(parts, rechunk=True))
    hindsight = Hindsight(past.memory, past.known_hosts)
    return survey.survey_named(named, past.home, workers, hindsight)


def beginnings(
    found: Findings, known_pairs: Iterable[tuple[int, int]], before: pl.Expr
) -> pl.DataFrame:
    """The `route` and `owner` of each finding that is newly worth listing and began earlier, and
    the hour `since` which to look.
    """
    pairs = (
        found.witnesses.filter(TELLING, before)
        .group_by("route", "owner")
        .agg(since=col("channel_first").min() // (24 * HOUR) * 24)
    )
    return pairs.join(pairs_frame(known_pairs), on=["route", "owner"], how="anti").sort(
        "owner", "route"
    )


def with_beginnings(
    found: Findings, pairs: pl.DataFrame, past: Recall, known: Knowledge, workers: Workers
) -> Findings:
    """Add the earlier rows of some routes and owners, which were not yet enough when they came."""
    owners = [(owner, owner) for owner in pairs["owner"].unique()]
    since = min(pairs["since"], default=DAWN)
    if not owners or not (again := of_hosts(owners, past, known, workers, since=since)):
        return found
    rows, witnesses = (
        part.join(pairs, on=["route", "owner"], how="semi") for part in again.findings
    )
    # The totals that stand for trimmed rows cannot be matched by key, so they are left out of
    # the hours that both sides have.
    shared = col("key").is_null() & col("hour").is_in(found.rows["hour"].unique().implode())
    return latest([Findings(rows.filter(~shared), witnesses), found])


def latest(parts: list[Findings]) -> Findings:
    """Findings from several appraisals, oldest first. A later one of a summary replaces it."""
    if len(parts) == 1:
        return parts[0]
    rows, witnesses = (
        pl.concat(
            (frame.with_columns(part=pl.lit(n, pl.Int32)) for n, frame in enumerate(frames)),
            how="diagonal_relaxed",
            rechunk=True,
        )
        for frames in zip(*parts, strict=True)
    )
    # A witness's own row may have been trimmed.
    keyed = pl.concat(frame.select("route", "key", "part") for frame in (rows, witnesses))
    newest = keyed.group_by("route", "key").agg(col("part").max())
    rows = pl.concat(
        [
            rows.join(newest, on=["route", "key", "part"], how="semi"),
            rows.filter(col("key").is_null()),
        ]
    )
    witnesses = witnesses.join(newest, on=["route", "key", "part"], how="semi")
    # An incident is explained with its channel's latest totals, whichever hour scored highest.
    alike = Groups(
        digest("alike", *witnesses.select(col("route", "channel", "rule").to_physical()))
    )
    newer = alike.argmin(-witnesses["part"], ties=witnesses["hour"])[alike.ids]
    witnesses = witnesses.with_columns(witnesses[_WHOLE_CHANNEL][newer])
    return Findings(rows.drop("part"), witnesses.drop("part"))


def merged_sample(samples: list[pl.DataFrame], horizon: int) -> pl.DataFrame:
    """The sample of all the rows. Where a row is in several, the last says how it stands."""
    rows = pl.concat(samples, how="diagonal_relaxed").filter(col("hour") >= horizon)
    return rows.unique("likeness", keep="last").sort("likeness").head(SAMPLE)


def _scatter(piece: Piece, horizon: int, shards: int) -> Yields:
    if len(summaries := piece().filter(col("hour") >= horizon)):
        yield from survey.scatter(summaries, shards)


def _judged(
    surveyed: Survey,
    known: Knowledge,
    workers: Workers,
    samples: Samples | None,
    model: ChannelModel | None = None,
) -> Appraisal:
    judged = workers.run(_judge, ((shard, known, model) for shard in surveyed.shards))
    found = _without_the_least(Findings(load(judged["rows"]), load(judged["witnesses"])))
    hours = review.merged_hours(load(judged["hours"]))
    ordinary, channels = samples or (None, None)
    indexed = sheaves.gathered(judged, surveyed.hosts())
    return Appraisal(found, hours, ordinary, channels, known, surveyed.home, indexed, model)


def _judge(shard: Shard, known: Knowledge, model: ChannelModel | None) -> Yields:
    """Findings are kept apart by owner, so that one host's can be replaced."""
    assessed = findings.assess(shard.in_context(load(shard.profiles)), known)
    judged = findings.judge(assessed, known)
    if model:
        yield from sheaves.parts(assessed, judged, model)
    owner = pl.lit(shelves.owners_of(judged))
    routine = col("excused") & (col("score") < Severity.MEDIUM.floor)
    judged = judged.with_columns(
        owner=pl.when(routine).then(shelves.shared_owner(owner, _ROUTINE_OWNERS)).otherwise(owner)
    )
    rows, witnesses = findings.collect(assessed, judged, None, apart=["owner"])
    yield "rows", findings.trim(rows.filter(~routine), DETAIL, apart=["owner"])
    yield "rows", findings.trim(rows.filter(routine), _ROUTINE_DETAIL, apart=["owner"])
    yield "witnesses", witnesses
    yield "hours", review.by_hour(assessed)


def _without_the_least(found: Findings) -> Findings:
    """A change that many hosts share counts for more than its score, and a host in trouble keeps
    its weak signs.
    """
    troubled = col("owner").is_in(col("owner").filter(TELLING).implode())
    routes = (
        found.witnesses.with_columns(troubled=troubled)
        .group_by("route")
        .agg(col("score", "troubled").max(), hosts=col("owner").n_unique())
    )
    low = routes.filter(col("score") < Severity.MEDIUM.floor, ~col("troubled"))
    least = low.sort(-(col("score") + col("hosts")), "route").slice(_MOST_LOW_ROUTES)
    if least.is_empty():
        return found
    return Findings(*(part.join(least, on="route", how="anti") for part in found))
