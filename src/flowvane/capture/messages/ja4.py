"""JA4, FoxIO's fingerprint of a TLS client.

It is specified in technical_details/JA4.md of https://github.com/FoxIO-LLC/ja4.
"""

import hashlib

import polars as pl

_VERSIONS = {"0304": "13", "0303": "12", "0302": "11", "0301": "10", "0300": "s3", "0002": "s2"}
_SERVER_NAME, _ALPN = "0000", "0010"
_EXTENSIONS = 3


def fingerprints(offers: pl.Series) -> pl.Series:
    """The JA4 of each hello, from what it offers.

    An offer has five parts with spaces between them. Four are lists of hexadecimal codes without
    GREASE, each code followed by a comma: versions, ciphers, signature algorithms and extensions.
    The last is the first and the last byte of the first ALPN value.

    >>> fingerprints(pl.Series(["0303,0304, 1301,  0000,0010, 6832"])).item()
    't13d0102h2_0f2cb44170f4_000000000000'
    """
    # Browsers shuffle their extensions. Once those are sorted, few offers are distinct.
    parts = offers.str.split(" ")
    offers = (
        parts.list.head(_EXTENSIONS).list.join(" ")
        + " "
        + parts.list.get(_EXTENSIONS).str.split(",").list.sort().list.join(",")
        + " "
        + parts.list.last()
    )
    distinct = offers.drop_nulls().unique()
    found = pl.Series([_fingerprint(offer) for offer in distinct], dtype=pl.String)
    return offers.replace_strict(distinct, found, default=None, return_dtype=pl.String)


def _fingerprint(offer: str) -> str:
    *lists, alpn = offer.split(" ")
    versions, ciphers, signatures, extensions = (each.replace(",", " ").split() for each in lists)
    version = _VERSIONS.get(max(versions, default=""), "00")
    named = "d" if _SERVER_NAME in extensions else "i"
    counts = f"{min(len(ciphers), 99):02}{min(len(extensions), 99):02}"
    ends = bytes.fromhex(alpn or "3030")
    protocol = ends.decode() if ends.isalnum() else alpn[0] + alpn[-1]
    others = ",".join(code for code in extensions if code not in (_SERVER_NAME, _ALPN))
    if others and signatures:
        others += "_" + ",".join(signatures)
    return f"t{version}{named}{counts}{protocol}_{_hash(','.join(sorted(ciphers)))}_{_hash(others)}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else "0" * 12
