"""Reading one file of indicators, a whole column at a time."""

from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.errors import FlowvaneError
from flowvane.incidents.lists import _ranges as ranges
from flowvane.incidents.lists._domains import DOMAIN, on_the_wire
from flowvane.incidents.lists._layout import layout_of
from flowvane.incidents.lists._ranges import IPV4, IPV6
from flowvane.incidents.lists._shared_sites import are_shared
from flowvane.text import count

#: The bits that vary inside a network, by how many of them there are.
_HOST_MASKS = pl.Series([2**bits - 1 for bits in range(129)], dtype=pl.UInt128)


class Feed(NamedTuple):
    #: The `low` and `high` address of each entry.
    ranges: pl.DataFrame
    domains: pl.Series
    warnings: list[str]


def read_feed(path: Path) -> Feed:
    """Read addresses, networks, ranges, domains and URLs. Other kinds of entry are counted."""
    words, rest, has_ranges = layout_of(path)
    for line, text, _ in rest.filter(~col("expected")).head(1).rows():
        raise FlowvaneError(
            f"{path}, line {line}: no address, network, domain or URL in {text.strip()[:80]!r}"
        )
    entries = _hosts(words)
    listed = _bounds(path, entries.filter("address"), has_ranges)
    names = entries.filter(~col("address"))
    sound = col("word").str.contains(f"^{DOMAIN}$")
    shared = names.filter(sound, "url")
    shared = shared.filter(are_shared(shared["word"])) if len(shared) else shared
    domains = _domains(path, names.filter(sound).join(shared, ["line", "word", "url"], "anti"))

    left_out = {
        "with no address, domain or URL": pl.concat([rest["line"], names.filter(~sound)["line"]]),
        "with a URL on a popular or shared site, which is not bad as a whole": shared["line"],
        "with a domain or URL that neither starts the line nor has a heading such as 'domain'": (
            words.filter("stray")["line"]
        ),
    }
    warnings = [
        f"{path}: not matched: {count(lines.n_unique(), 'line')} {why} "
        f"(the first is line {lines.sort()[0]})."
        for why, lines in left_out.items()
        if len(lines)
    ]
    if not (len(listed) or len(domains) or len(shared)):
        raise FlowvaneError(
            f"{path}: no address, network or domain found; it must be UTF-8 text, one a line"
        )
    return Feed(listed, domains, warnings)


def _hosts(words: pl.DataFrame) -> pl.DataFrame:
    """Reduce each indicator to its host, and note which were URLs and the word that follows."""
    word = col("word")
    following = pl.when(col("line") == col("line").shift(-1)).then(word.shift(-1))
    entries = words.with_columns(following=following).filter(col("address") | col("name"))
    # After an address, a slash and a number are a network's size, not a path.
    url = word.str.contains("/", literal=True) & (
        col("name") | ~word.str.contains(r"^[^/]*[^/\]]/[0-9.]*$")
    )
    entries = entries.with_columns(url=url)
    host = pl.when("url").then(word).str.extract(r"^(?:[a-z0-9+]+://)?(?:[^/?]*@)?([^/?]*)")
    entries = entries.with_columns(word=pl.coalesce(host, word))
    bare = word.str.replace(r"^([^:]+):[0-9]+$|^\[(.*)\](?::[0-9]+)?$", "$1$2")
    entries = entries.with_columns(bare.str.strip_chars_start("*.").str.strip_suffix("."))
    return entries.with_columns(address=col("address") | word.str.contains(f"^(?:{IPV4}|{IPV6})$"))


def _bounds(path: Path, entries: pl.DataFrame, has_ranges: bool) -> pl.DataFrame:
    """Read the usual spellings all at once, and leave the others to `ranges.parse`."""
    parts = entries["word"].str.splitn("/", 2).struct.rename_fields(["ends", "prefix"])
    ends, prefix = parts.struct.unnest()
    first, last = ends.str.splitn("-", 2).struct.unnest()
    width = 32 + 96 * first.str.contains(":", literal=True).cast(pl.Int64)
    entries = entries.with_columns(
        low=addresses.from_text(first),
        high=addresses.from_text(last.fill_null(first)),
        mask=_host_masks(width, prefix.fill_null(width.cast(pl.String))),
        next_mask=_host_masks(width, entries["following"]).shift(-1),
    )
    low, high, mask = col("low"), col("high"), col("mask")
    entries = entries.with_columns(low=(low | mask) - mask, high=high | mask)
    # DShield writes a network as its first address, its last, and its prefix length.
    next_address = pl.when(col("following") == col("word").shift(-1)).then(high.shift(-1))
    paired = (next_address >= low) & (has_ranges | (next_address - low == col("next_mask")))
    entries = entries.with_columns(high=pl.when(paired).then(next_address).otherwise(high))
    usual = (low <= high) & (addresses.is_ipv4(low) == addresses.is_ipv4(high)) & (low > 0)
    usual = usual.fill_null(False)
    others = []
    for line, word in entries.filter(~usual).select("line", "word").iter_rows():
        try:
            others += ranges.parse(word)
        except ValueError as error:
            raise FlowvaneError(f"{path}, line {line}: {str(error)[:200]}") from None
    return pl.concat([entries.filter(usual).select("low", "high"), ranges.table_of(others)])


def _host_masks(width: pl.Series, prefixes: pl.Series) -> pl.Series:
    """Null where the text is not a prefix length for addresses of this many bits."""
    bits = width - prefixes.cast(pl.UInt8, strict=False)
    return _HOST_MASKS.gather(bits.cast(pl.UInt32, strict=False))


def _domains(path: Path, names: pl.DataFrame) -> pl.Series:
    is_ascii = col("word").str.len_bytes() == col("word").str.len_chars()
    spelt = []
    for line, word in names.filter(~is_ascii).select("line", "word").iter_rows():
        try:
            spelt.append(on_the_wire(word))
        except ValueError:
            raise FlowvaneError(f"{path}, line {line}: {word[:80]!r} is not a domain") from None
    return pl.concat([names.filter(is_ascii)["word"], pl.Series("word", spelt, pl.String)])
