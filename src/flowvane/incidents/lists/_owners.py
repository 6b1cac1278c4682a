"""Who holds the network that an address is in: by the user's ASN file, or by the cloud lists."""

from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from flowvane import addresses
from flowvane.errors import FlowvaneError
from flowvane.features.domains import warning_list
from flowvane.incidents.lists import _ranges as ranges
from flowvane.incidents.lists._ranges import Ranges

#: CIRCL's lists of providers' ranges. Where two overlap, the first counts.
_CLOUDS = {
    "microsoft-office365-ip": "Microsoft 365",
    "microsoft-azure": "Microsoft Azure",
    "microsoft-azure-china": "Microsoft Azure China",
    "microsoft-azure-us-gov": "Microsoft Azure Government",
    "amazon-aws": "Amazon Web Services",
    "google-gcp": "Google Cloud",
    "cloudflare": "Cloudflare",
    "akamai": "Akamai",
    "fastly": "Fastly",
    "ovh-cluster": "OVH web hosting",
    "apple": "Apple",
    "zscaler": "Zscaler",
}
#: What the makers of ASN files call the number and the name.
_NUMBERS = ("autonomous_system_number", "asn")
_NAMES = ("autonomous_system_organization", "as_name", "name")


class NetworkOwners:
    """
    >>> NetworkOwners().of(["17.0.0.1", "10.0.0.1"])
    {'17.0.0.1': 'Apple'}
    """

    def __init__(self, asn_file: Path | None = None) -> None:
        self._clouds, self._path = _clouds(), asn_file
        self._asns = _opened(asn_file) if asn_file else None

    def of(self, hosts: list[str]) -> dict[str, str]:
        """The owner of each address that has a known one."""
        numbers = addresses.from_text(pl.Series(hosts, dtype=pl.String))
        owners: dict[str, str] = {}
        for provider, held in self._clouds.items():
            for host, is_held in zip(hosts, held.hold(numbers), strict=True):
                if is_held:
                    owners.setdefault(host, provider)
        return owners | {host: owner for host in hosts if (owner := self._system_of(host))}

    def _system_of(self, host: str) -> str | None:
        if not self._asns or (":" in host and self._asns.metadata().ip_version == 4):
            return None
        try:
            record = self._asns.get(host)
        except (RuntimeError, ValueError):  # the library's error for damage is a RuntimeError
            return f"unknown, since {self._path} is damaged"
        if not isinstance(record, dict):
            return None
        number, name = (
            next((str(record[key]) for key in keys if record.get(key)), "")
            for keys in (_NUMBERS, _NAMES)
        )
        return f"AS{number.removeprefix('AS')} {name}".strip() if number else None


def _opened(path: Path) -> Any:
    """The file is read whole, so that an update may replace it at any time."""
    import maxminddb

    try:
        return maxminddb.open_database(path, maxminddb.MODE_MEMORY)
    except (maxminddb.InvalidDatabaseError, ValueError, TypeError):
        raise FlowvaneError(f"{path} is not a MaxMind DB (.mmdb) file") from None


@cache
def _clouds() -> dict[str, Ranges]:
    return {
        provider: Ranges.of(
            ranges.table_of(bounds for each in warning_list(name) for bounds in ranges.parse(each))
        )
        for name, provider in _CLOUDS.items()
    }
