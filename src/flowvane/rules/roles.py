"""What the roles of two inside hosts say about one administering the other."""

import polars as pl
from polars import col

from flowvane.rules.base import DAY, HISTORY, IN_VIEW_SINCE, Sign

_CLIENTS = 10


def _is_a_server(clients: pl.Expr, served_first: pl.Expr) -> pl.Expr:
    """It must have served from the first day. A crowd that turns to it later may be a worm."""
    return ((clients >= _CLIENTS) & (served_first - IN_VIEW_SINCE < DAY)).fill_null(False)


FROM_A_SERVER = _is_a_server(col("host_clients"), col("host_served_first")) | col("host_controls")
TO_A_WORKSTATION = ~(
    _is_a_server(col("peer_clients"), col("peer_served_first")) | col("peer_controls")
)

TO_A_CONTROLLER = Sign(
    8, col("peer_controls") & ~FROM_A_SERVER, "The target is a domain controller."
)
ROUTINE = Sign(
    -26,
    (col("channel_hours") >= 6) & (HISTORY < DAY),
    "Less worrying: it has done so from the start, in {channel_hours:#different hour}.",
)
