"""`flowvane.hunt`: every channel, ranked by the learned model alone."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from flowvane.engine import review
from flowvane.engine.hunt import Search
from flowvane.engine.intake import take_in
from flowvane.engine.parts import Progress
from flowvane.engine.settings import Pathish, Settings
from flowvane.engine.survey import Survey
from flowvane.errors import FlowvaneError
from flowvane.hunting import leads
from flowvane.hunting.choice import Choice
from flowvane.hunting.leads import SORTS
from flowvane.hunting.model import FEWEST, ChannelModel
from flowvane.incidents.findings import DETAIL, Knowledge
from flowvane.readers import ReadOptions, plan
from flowvane.readers.options import Moment, NamedColumns
from flowvane.text import count
from flowvane.workers import Workers, workers_at

#: How many channels are given, unless all are asked for.
SHOWN = 50


class Hunt(NamedTuple):
    channels: pl.DataFrame
    #: How many channels were asked for, and how many the model had to learn from.
    total: int
    learnt_from: int
    #: What was read, and what went wrong in reading it.
    account: list[str]
    warnings: list[str]

    def notices(self) -> list[str]:
        if self.learnt_from >= FEWEST:
            return []
        return [
            f"There is too little traffic to learn from: {count(self.learnt_from, 'channel')}, "
            f"where {FEWEST} are needed. This order rests on the cues alone."
        ]

    def lines(self) -> list[str]:
        """A summary for people."""
        found = f"{count(self.total, 'channel')}."
        if len(self.channels) < self.total:
            found += f" The first {len(self.channels)} are listed (--all lists them all)."
        return [*self.account, found, *self.notices()]


def hunt(
    inputs: Pathish | Iterable[Pathish] | None = None,
    *,
    state: Pathish | None = None,
    home: str | Iterable[str] | None = None,
    host: str | None = None,
    peer: str | None = None,
    port: int | None = None,
    sort: str = "score",
    all: bool = False,
    since: Moment = None,
    until: Moment = None,
    timezone: str = "UTC",
    columns: NamedColumns = None,
    cluster: str | None = None,
) -> pl.DataFrame:
    """One row for each channel, the most suspicious first. The arguments are those of the command.

    Skipped rows, and traffic that is too little to learn from, are logged as warnings.
    """
    choice = Choice.parse(host, peer, port)
    options = ReadOptions.parse(since, until, timezone, columns=columns)
    found = search(inputs, state, Settings.parse(home), choice, sort, all, options, cluster)
    for line in (*found.warnings, *found.notices()):
        logging.getLogger("flowvane").warning(line)
    return found.channels


def search(
    inputs: Pathish | Iterable[Pathish] | None,
    state: Pathish | None,
    settings: Settings,
    choice: Choice,
    sort: str,
    all: bool,
    options: ReadOptions,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Hunt:
    if (sort := sort.lower()) not in SORTS:
        raise FlowvaneError(f"cannot sort by {sort!r}; choose from {', '.join(SORTS)}")
    if bool(inputs) == (state is not None):
        raise FlowvaneError("give either some input or --state")
    most = None if all else SHOWN
    if inputs:
        with workers_at(cluster) as workers:
            surveyed, tally, _ = take_in(plan(inputs), options, settings.home, workers, progress)
            account = [*tally.lines(), f"Home networks: {surveyed.home.source}."]
            return Hunt(
                *of_survey(surveyed, choice, sort, most, workers), account, tally.warnings()
            )
    if cluster or settings.home or options.since or options.until:
        raise FlowvaneError("--cluster, --home, --since and --until apply to input, not to --state")
    from flowvane.watch.hunt import of_state

    assert state is not None
    return Hunt(*of_state(state, choice, sort, most))


def of_survey(
    surveyed: Survey, choice: Choice, sort: str, most: int | None, workers: Workers
) -> tuple[pl.DataFrame, int, int]:
    """The first fields of a `Hunt`. The rules run too, but only to give each row its incident."""
    samples = review.sample(surveyed, Knowledge(), workers)
    if samples.channels.is_empty():
        return leads.NONE, 0, 0
    model = ChannelModel.fit(samples.channels, surveyed.hosts())
    found = Search(model, choice, len(surveyed.shards))
    reviewed = review.review(surveyed, Knowledge(), workers, DETAIL, samples, found.gather)
    listed = [(reviewed.routes[each.id], each) for each in reviewed.incidents if not each.unlisted]
    ranked = found.rank(reviewed.gathered, sort, most, lambda _: listed, workers)
    return *ranked, len(samples.channels)
