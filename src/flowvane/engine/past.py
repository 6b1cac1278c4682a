"""What the engine may be told about traffic that came before its input."""

import polars as pl

from flowvane.features import channels, context, hosts, parties
from flowvane.features.home import Home


class Past:
    """A scan has no past, so each step here sees its input alone.

    `flowvane.watch.recall` extends each step with what a state folder remembers.
    """

    #: The home networks, if they are not to be inferred again.
    home: Home | None = None
    #: Whether names may be known even for an input that has no events.
    has_names = False

    def name(self, summaries: pl.DataFrame, home: Home) -> pl.DataFrame:
        return parties.name(summaries, home).summaries

    def profile(self, named: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """A shard's profiles, and what they add to the scopes and to the table of hosts.

        A profile's `earlier_flows`, `earlier_sent` and `earlier_received` are the part of its hour
        that an earlier input brought.
        """
        profiles = channels.profile(named).with_columns(
            earlier_flows=pl.lit(0, pl.UInt32),
            earlier_sent=pl.lit(0, pl.Int64),
            earlier_received=pl.lit(0, pl.Int64),
        )
        return profiles, context.tally(profiles), hosts.tally(profiles)

    def total(self, tallies: pl.DataFrame) -> pl.DataFrame:
        return context.total(tallies)

    def hosts(self, tallies: pl.DataFrame) -> pl.DataFrame:
        return hosts.completed(hosts.merge(tallies))


NOTHING = Past()
