"""What some judged summaries add to the index of channels."""

import polars as pl
from polars import col

from flowvane.engine.hunt import lanes_of
from flowvane.features.keys import Groups, digest
from flowvane.features.summaries import IS_CONNECTION
from flowvane.hunting import cues
from flowvane.hunting.choice import Choice
from flowvane.hunting.model import ChannelModel, folds_of
from flowvane.store import lanes
from flowvane.store.lanes import Sheaf
from flowvane.workers import Pieces, Yields, load


def parts(assessed: pl.DataFrame, judged: pl.DataFrame, model: ChannelModel) -> Yields:
    """One shard's part, from within a step."""
    found = lanes_of(assessed, judged, model, Choice())
    yield "lanes", found.with_columns(_reasons(found, model))[list(lanes.COLUMNS)]
    yield "traffic", _traffic(assessed)


def gathered(pieces: Pieces, hosts: pl.DataFrame) -> list[Sheaf]:
    """A sheaf for each day, from the parts of all the shards and the table of hosts."""
    if not pieces.get("lanes"):
        return []
    traffic = lanes.by_host_and_hour(load(pieces["traffic"])).join(
        hosts[["host", *lanes.TRAITS]], on="host", how="left", maintain_order="left"
    )
    days = load(pieces["lanes"]).partition_by("day", as_dict=True)
    return [Sheaf(days[day,], traffic.filter(col("hour") // 24 == day)) for (day,) in sorted(days)]


def _reasons(found: pl.DataFrame, model: ChannelModel) -> pl.Series:
    """Most lanes are alike, so each shape is put into words once."""
    shapes = Groups(digest("shape", *found[cues.NAMES], pl.Series(folds_of(found))))
    each = found[shapes.firsts]
    return shapes.spread(model.reasons(cues.matrix(each), each).list.join(lanes.BETWEEN_REASONS))


def _traffic(assessed: pl.DataFrame) -> pl.DataFrame:
    """What each inside host sent and received, whichever end began the flow."""
    flows, sent, received = (
        col(name).cast(pl.Int64) - col(f"earlier_{name}") for name in ("flows", "sent", "received")
    )
    rows = assessed.lazy().filter(IS_CONNECTION)
    calls = rows.filter(col("direction").is_in(["outbound", "internal"]))
    serves = rows.filter(col("direction").is_in(["inbound", "internal"]) | col("proxied"))
    both = [
        calls.select("hour", host="src_ip", flows=flows, sent=sent, received=received),
        serves.select("hour", host="dst_ip", flows=flows, sent=received, received=sent),
    ]
    return pl.concat(both).collect(engine="in-memory")
