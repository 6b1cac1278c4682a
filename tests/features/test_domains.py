import random

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from publicsuffixlist import PSLFILE, PublicSuffixList

from flowvane.features import domains


def test_domains_match_the_public_suffix_library():
    with open(PSLFILE, encoding="utf-8") as listed:  # noqa: PTH123
        rules = [line.strip() for line in listed if line.strip() and not line.startswith("//")]
    suffixes = [
        rule.lstrip("!").replace("*", "any") for rule in random.Random(0).sample(rules, 2000)
    ]
    suffixes += ["www.ck", "city.kobe.jp", "other.kobe.jp"]
    names = pl.Series([f"a.b.c.{suffix}".encode("idna").decode() for suffix in suffixes])
    found = domains.registrable(names)["domain"]
    library = PublicSuffixList()
    differing = [
        d for name, d in zip(names, found, strict=True) if d != library.privatesuffix(name)
    ]
    assert set(domains.standing(pl.Series(differing, dtype=pl.String))) <= {"dynamic"}


def test_standing():
    expected = {
        "microsoft.com": "popular",
        "debian.org": "popular",
        "zeek.org": "known",
        "qzjx-never-registered.com": "obscure",
        "c2.invalid": "obscure",
        "d111111abcdef8.cloudfront.net": "tenant",
        "me.ddns.net": "dynamic",
        "corp.local": "local",
        "10.0.0.1": "none",
        None: "none",
    }
    assert domains.standing(pl.Series(list(expected))).to_list() == list(expected.values())


@given(st.lists(st.none() | st.text("ab.\né\0 1", max_size=40)))
def test_any_text_gives_its_own_ending_or_nothing(names):
    found = domains.registrable(pl.Series(names, dtype=pl.String))["domain"]
    assert all(d is None or name.endswith(d) for name, d in zip(names, found, strict=True))
