"""What the roles of two inside hosts say about one administering the other."""

from polars import col

from flowvane.rules.base import DAY, HISTORY, Sign

#: A host that has served this many channels from inside is a server.
_CLIENTS = 10

FROM_A_SERVER = (col("host_clients") >= _CLIENTS) | col("host_controls")
TO_A_WORKSTATION = (col("peer_clients") < _CLIENTS) & ~col("peer_controls")

TO_A_CONTROLLER = Sign(
    8, col("peer_controls") & ~FROM_A_SERVER, "The target is a domain controller."
)
ROUTINE = Sign(
    -26,
    (col("channel_hours") >= 6) & (HISTORY < DAY),
    "Less worrying: it has done so from the start, in {channel_hours:#different hour}.",
)
