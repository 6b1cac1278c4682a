"""Made-up sites, ranked by popularity, and the addresses that their names resolve to.

The most popular names are real ones. Every address is made up, and says nothing of its real owner.
"""

import json
from importlib.metadata import distribution

import numpy as np
import polars as pl

from flowvane.addresses import IPV4_BASE
from flowvane.synthetic.draws import Floats, Ints, below, fixed, weighted, words

#: Each list is in alphabetical order, so a name's rank is known only roughly, from its first list.
_POPULAR_LISTS = "cisco_top1000", "cisco_top5k", "tranco10k", "cisco_top20k"
_POPULAR_SHARE = 0.15
_ENDINGS = pl.Series(["com"] * 12 + ["net", "org", "org", "io", "de", "co.uk", "fr", "info", "xyz"])
_SUBDOMAINS = pl.Series(
    ["www.", "", "cdn.", "api.", "static.", "img.", "login.", "shop.", "app.", "mail.", "eu1.api."]
)
_FIRST_OCTETS = np.array([3, 5, 13, 18, 23, 31, 34, 35, 45, 52, 54, 62, 77, 85, 91, 104, 151, 185])
_CDNS = 6


class Internet:
    """A site is known by its rank, from 0. Those below `popular` have real names."""

    def __init__(self, sites: int, seed: int) -> None:
        rng = np.random.default_rng([seed, sites])
        real = _popular_names(rng).head(int(_POPULAR_SHARE * sites))
        obscure = sites - len(real)
        endings = _ENDINGS.gather(rng.integers(0, len(_ENDINGS), obscure))
        self.sites, self.popular, self._seed = sites, len(real), seed
        self._names = pl.concat([real, words(rng, obscure) + "." + endings])
        self._weights = (np.arange(sites) + 4.0) ** -1.1
        self._subdomains = rng.zipf(1.8, sites).clip(max=len(_SUBDOMAINS))
        self._is_host = (np.arange(sites) < self.popular) & self._names.str.contains(
            r"\..+\."
        ).to_numpy()

        on_cdn = rng.random(sites) < np.where(np.arange(sites) < self.popular, 0.6, 0.3)
        # Sites with the same pool share its addresses.
        self._pool = np.where(on_cdn, rng.integers(0, _CDNS, sites), _CDNS + np.arange(sites))
        self._pool_size = np.where(on_cdn, 400, rng.choice([1, 1, 1, 2, 4, 16], sites))
        self._in_use = np.where(on_cdn, rng.choice([2, 8, 40], sites), self._pool_size)
        #: The seconds for which each site's address may be cached. Each divides an hour.
        self.ttl = np.where(self._in_use > 2, *rng.choice([[60, 900], [300, 3600]], sites).T)

    def visited(self, uniform: Floats) -> Ints:
        """Sites, drawn by Zipf's law."""
        return weighted(self._weights, uniform)

    def obscure(self, uniform: Floats) -> Ints:
        """Sites of the long tail, all equally likely."""
        return self.popular + below(self.sites - self.popular, uniform)

    def names(self, sites: Ints, uniform: Floats) -> pl.Series:
        """One of each site's host names."""
        chosen = np.where(self._is_host[sites], 1, below(self._subdomains[sites], uniform**2))
        return _SUBDOMAINS.gather(chosen) + self._names.gather(sites)

    def addresses(self, sites: Ints, times: Floats) -> Ints:
        """Where each site is at a time. It may move whenever its time to live runs out."""
        turn = below(self._in_use[sites], fixed(sites, times // self.ttl[sites]))
        member = below(self._pool_size[sites], fixed(sites, turn, self._seed))
        return self.anywhere(fixed(self._pool[sites], member // 32, self._seed)) + member % 32

    @staticmethod
    def anywhere(uniform: Floats) -> Ints:
        """Public addresses, each with room for 31 more after it in its /24."""
        octet, rest = np.divmod(below(len(_FIRST_OCTETS) << 24, uniform), 1 << 24)
        return IPV4_BASE + (_FIRST_OCTETS[octet] << 24) + (rest & ~255) + 1 + rest % 256 % 220


def _popular_names(rng: np.random.Generator) -> pl.Series:
    package = distribution("pymispwarninglists")
    tiers = []
    for name in _POPULAR_LISTS:
        path = package.locate_file(
            f"pymispwarninglists/data/misp-warninglists/lists/{name}/list.json"
        )
        tier = pl.Series(json.loads(path.read_text())["list"])
        tiers.append(tier.gather(rng.permutation(len(tier))))
    names = pl.concat(tiers).unique(maintain_order=True)
    return names.filter(names.str.contains(r"^[a-z0-9-]+(\.[a-z0-9-]+)+$"))
