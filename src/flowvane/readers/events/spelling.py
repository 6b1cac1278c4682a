"""One spelling and one length limit for the text of events, whichever reader found it."""

import polars as pl

from flowvane.schema import LONGEST_TEXT

# A port follows a name, an IPv4 address or a bracket. A bare IPv6 address has several colons.
_HOST_AND_PORT = r"^(?:\[([^\]]*)\]|([^:]*)):\d*$|^\[([^\]]*)\]$"
_ABSOLUTE_URI = r"^[A-Za-z][A-Za-z0-9+.-]*://(?:[^/?#]*@)?([^/?#]+)"


def tidy(events: pl.DataFrame) -> pl.DataFrame:
    """Give each event its host's plain name, and cut every text to `LONGEST_TEXT`."""
    if "target" in events and (events["kind"] == "http").any():
        events = _with_proxied_hosts(events)
    if "name" in events:
        events = events.with_columns(host_names(events["name"].cast(pl.String)))
    texts = (column for column in events if column.dtype == pl.String)
    return events.with_columns(text.str.head(LONGEST_TEXT) for text in texts if _is_long(text))


def host_names(names: pl.Series) -> pl.Series:
    """An overlong name keeps its end, which is the part that tells its domain.

    >>> host_names(pl.Series(["WWW.Example.org.:8080", "[::1]:80", "::1"])).to_list()
    ['www.example.org', '::1', '::1']
    """
    if names.str.contains_any([":", "["]).any():
        names = names.str.replace(_HOST_AND_PORT, "${1}${2}${3}")
    names = names.str.to_lowercase().str.strip_chars_end(".")
    if _is_long(names):
        names = names.str.tail(LONGEST_TEXT)
    empty = (names == "").fill_null(False)
    return names.set(empty, None) if empty.any() else names


def _with_proxied_hosts(events: pl.DataFrame) -> pl.DataFrame:
    """A proxy goes by the request's target and ignores its Host header (RFC 9112, 3.2.2)."""
    name, action, target = (
        pl.col(column).cast(pl.String) if column in events else pl.lit(None, pl.String)
        for column in ("name", "action", "target")
    )
    proxied = pl.when(pl.col("kind") == "http", ~target.str.starts_with("/")).then(target)
    host = pl.when(action == "CONNECT").then(proxied).otherwise(proxied.str.extract(_ABSOLUTE_URI))
    return events.with_columns(name=pl.coalesce(host, name))


def _is_long(texts: pl.Series) -> bool:
    return (texts.str.len_bytes() > LONGEST_TEXT).any()
