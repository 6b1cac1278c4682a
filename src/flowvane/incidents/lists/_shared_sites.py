"""Sites where anyone can publish, so that one bad URL says nothing of the rest of the site."""

import json
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from flowvane.incidents.lists._domains import Domains

#: MISP's warning lists of popular sites, and of those that serve what their users upload.
_LISTS = ("tranco10k", "cisco_top10k", "lots-project", "url-shortener", "public-ipfs-gateways")


def are_shared(hosts: pl.Series) -> pl.Series:
    """Whether each host is part of a popular or shared site, and not one tenant's own name.

    >>> are_shared(pl.Series(["drive.google.com", "tenant.github.io", "a.example"])).to_list()
    [True, False, False]
    """
    from publicsuffixlist import PublicSuffixList

    entries = {entry for name in _LISTS for entry in _warning_list(name)}
    # A leading dot marks a service that gives each tenant a subdomain.
    landlords = tuple(entry for entry in entries if entry.startswith("."))
    sites = {entry.lstrip(".") for entry in entries}
    suffixes = PublicSuffixList()

    def is_shared(host: str) -> bool:
        owner = suffixes.privatesuffix(host)
        if owner is None or host.removeprefix("www.") in sites:
            return True
        return owner in sites and not host.endswith(landlords)

    near = hosts.filter(Domains.of(pl.Series(list(sites))).find(hosts).is_not_null()).unique()
    return hosts.is_in([host for host in near if is_shared(host)])


def _warning_list(name: str) -> list[str]:
    spec = find_spec("pymispwarninglists")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "data" / "misp-warninglists" / "lists"
    return json.loads((folder / name / "list.json").read_bytes())["list"]
