"""The addresses and names of one incident, as a table for a ticket or another tool."""

import polars as pl

from flowvane import addresses
from flowvane.incidents.incident import Incident

_ROLES = ("remote", "relay", "local")
_REMOTE_SOURCE = ("inbound", "transit")
_REMOTE_DESTINATION = ("outbound", "transit")


def indicators(incident: Incident, flows: pl.DataFrame) -> pl.DataFrame:
    """One row for each address and name, the remote ones first. `flows` are in `schema.FLOW`.

    The incident lists only its busiest addresses, so the others are taken from its flows.
    """
    sources, destinations = (
        [*listed, *addresses.to_text(flows[end].unique().sort())]
        for end, listed in (("src_ip", incident.sources), ("dst_ip", incident.destinations))
    )
    roles = dict.fromkeys(destinations, _role_of_destinations(incident))
    roles |= dict.fromkeys(sources, "remote" if incident.direction in _REMOTE_SOURCE else "local")
    # A domain belongs to the destination, unless that only passes the traffic on.
    is_ours = _role_of_destinations(incident) == "local"
    names = dict.fromkeys(incident.domains, "local" if is_ours else "remote")
    names |= {
        name: roles[at] for at in incident.names if at in roles for name in incident.names[at]
    }
    rows = [
        *(
            ("domain" if name in incident.domains else "hostname", name, names[name])
            for name in names
        ),
        *(("ip", address, role) for address, role in roles.items()),
    ]
    rows.sort(key=lambda row: _ROLES.index(row[2]))
    schema = dict.fromkeys(("type", "value", "role"), pl.String)
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        incident=pl.lit(incident.id),
        kind=pl.lit(incident.kind),
        first_seen=pl.lit(incident.first_seen),
        last_seen=pl.lit(incident.last_seen),
    )


def _role_of_destinations(incident: Incident) -> str:
    """A resolver or a proxy leads to the incident's domains, but has none of their names."""
    if incident.domains and not incident.names.keys() & set(incident.destinations):
        return "relay"
    return "remote" if incident.direction in _REMOTE_DESTINATION else "local"
