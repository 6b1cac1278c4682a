"""Sites where anyone can publish, so that one bad URL says nothing of the rest of the site."""

import polars as pl
from polars import col

from flowvane.features.domains import registrable, warning_list

#: CIRCL's lists of sites that serve whatever their users upload or link to.
_LISTS = ("lots-project", "url-shortener", "public-ipfs-gateways")
#: The host names that the world looks up most, such as a storage service's regional ones.
_BUSIEST_HOSTS = "cisco_top20k"


def are_shared(hosts: pl.Series) -> pl.Series:
    """Whether each host is part of a popular or shared site, and not one tenant's own name.

    >>> are_shared(pl.Series(["drive.google.com", "tenant.github.io", "a.example"])).to_list()
    [True, False, False]
    """
    entries = [entry for name in (*_LISTS, _BUSIEST_HOSTS) for entry in warning_list(name)]
    # A leading dot marks a service that gives each tenant a subdomain.
    landlords = [entry[1:] for entry in entries if entry.startswith(".")]
    sites = [entry.lstrip(".") for entry in entries]
    # A host that is itself a public suffix gives every name under it a domain of its own.
    is_suffix = registrable("tenant." + hosts)["domain"] == "tenant." + hosts
    shared = (
        pl.lit(is_suffix)
        | pl.lit(hosts).str.strip_prefix("www.").is_in(sites)
        | (col("popular") & ~col("domain").is_in(landlords))
    )
    return registrable(hosts).select(shared.fill_null(False)).to_series()
