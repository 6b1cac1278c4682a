"""Every column that a rule may read. Each is declared, with its meaning, where it is made."""

import polars as pl

from flowvane.features import channels, hosts, parties, rhythm, scopes, summaries
from flowvane.schema import Column

#: What `flowvane.incidents.findings.assess` adds.
OPINIONS = (
    Column("surprise", pl.Float32(), "Doublings of novelty past the baseline's threshold"),
    Column("new_service", pl.Boolean(), "Whether no ordinary traffic uses this port"),
    Column("as_odd", pl.Float32(), "The history's parties that are as odd; below 1 past them all"),
    Column("expected", pl.Float32(), "Their number a day; infinite after too short a history"),
    Column("oddities", pl.String(), "The cues that make it odd, in words, if it is rare"),
    Column("classified", pl.Boolean(), "Whether the user's model calls it an attack"),
    Column("known_attack", pl.Boolean(), "Whether that model names the kind of attack"),
    Column("resembles", pl.Boolean(), "Whether it is like an attack that an analyst confirmed"),
    Column("indicator", pl.UInt128(), "The address in it that is on the list of indicators"),
    Column("listed_domain", pl.String(), "The domain on that list that its name lies under"),
)

COLUMNS = (
    *(column for column in summaries.COLUMNS if column.name != "starts"),
    *parties.COLUMNS,
    *rhythm.COLUMNS,
    *channels.COLUMNS,
    *scopes.COLUMNS,
    *hosts.COLUMNS,
    *OPINIONS,
)
