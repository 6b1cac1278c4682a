"""What the templates of incidents need, in the scan report and in the console alike."""

import re
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote, urlencode

import polars as pl
from jinja2 import ChoiceLoader, Environment, PackageLoader

from flowvane import text
from flowvane.features.summaries import evidence_ids
from flowvane.incidents.incident import Incident
from flowvane.outputs import markup
from flowvane.outputs.charts import chart
from flowvane.outputs.flows import readable
from flowvane.outputs.page import TEMPLATES
from flowvane.rules.techniques import TECHNIQUES
from flowvane.store.evidence import KEPT


def environment(*packages: str, linked: bool) -> Environment:
    """Also finds the templates of `packages`. `linked` makes addresses lead to their host pages."""
    loader = ChoiceLoader([PackageLoader(name) for name in (*packages, "flowvane.outputs")])
    views = TEMPLATES.overlay(loader=loader, finalize=_legible, auto_reload=False)
    views.filters = TEMPLATES.filters | {
        "n": "{:,}".format,
        "count": text.count,
        "size": text.size,
        "span": text.span,
        "moment": text.moment,
        "minute": "{:%Y-%m-%d %H:%M}".format,
        "percent": "{:.2f}%".format,
        "series": lambda rows, name: [(row.hour, getattr(row, name)) for row in rows],
        "chart": chart,
        "flow_rows": flow_rows,
        "page_of": page_of,
        "cut_at_names": cut_at_names,
        "prose": markup.prose,
        "code": markup.code,
        "block": markup.block,
        "reasons_in_prose": _reasons_in_prose,
    }
    views.globals = TEMPLATES.globals | {
        "linked": linked,
        "kept_flows": KEPT,
        "techniques": TECHNIQUES,
    }
    return views


def page_of(name: str) -> str:
    """Where the console shows an address, a network or a domain name.

    >>> page_of("10.0.0.7"), page_of("10.0.0.0/8"), page_of("example.com")
    ('/hosts/10.0.0.7', '/peers?peer=10.0.0.0%2F8', '/peers?peer=example.com')
    """
    try:
        ip_address(name)
    except ValueError:  # a name comes from the traffic, and in a path could be `..`
        return "/peers?" + urlencode({"peer": name}, errors="replace")
    return "/hosts/" + quote(name, safe=":")


def cut_at_names(sentence: str, incident: Incident) -> list[str]:
    """Plain text and the incident's own addresses and names, by turns."""
    names = {*incident.sources, *incident.destinations, *incident.domains}
    names.update(name for some in incident.names.values() for name in some if "." in name)
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.split(rf"(?<![\w.:-])({choices})(?![\w-]|[.:]\w)", sentence) if names else [sentence]


def flow_rows(flows: pl.DataFrame) -> list[dict[str, Any]]:
    """Each flow in types that JSON can hold, with the id to grep for as its `uid`."""
    return (
        readable(flows.with_columns(uid=evidence_ids(flows)))
        .with_columns(
            pl.col("ts").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"), pl.col("duration").fill_nan(None)
        )
        .to_dicts()
    )


def _reasons_in_prose(incident: Incident) -> list[str]:
    """Without the one that only reads out the table of comparisons."""
    table = [f"{each.measure}: {each.observed}" for each in incident.comparisons]
    return [each for each in incident.reasons if not (table and table[0] in each)]


def _legible(value: object) -> object:
    """Escaping leaves in the marks that reorder text, with which a name could pose as another."""
    return text.printable(value) if type(value) is str else value
