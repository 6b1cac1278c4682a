"""The pages to investigate with: a host, a peer, the hunt, whole flows, and the search."""

from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import urlencode

import polars as pl
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from flowvane import addresses
from flowvane.console.asking import Asked
from flowvane.console.pages import render
from flowvane.console.pivots import Pivots
from flowvane.console.portrait import Story, portrait, story
from flowvane.hunting.choice import Choice, domain_in, network_in
from flowvane.incidents.incident import Severity
from flowvane.outputs.views import page_of
from flowvane.store import listings, terms
from flowvane.store.listings import Filter, Page, Standing, paging
from flowvane.store.pivots import Channels, Lanes

_EVERYTHING = Filter(Standing.ALL, Severity.LOW)
#: A channel is new if it began this long before its host was last seen, or later.
_NEW = timedelta(hours=24)
#: The rows of a list that shares its page with others, and of one that only gives a taste.
_SOME, _FEW = 20, 6


def hunt(asked: Asked) -> Response:
    pivots = Pivots(asked)
    page = pivots.channels(pivots.chosen(), sort := pivots.sort())
    return render(asked, "hunt.html", page=page, sort=sort, gaps=pivots.gaps())


def flows(asked: Asked) -> Response:
    page, frame, gaps = Pivots(asked).flows()
    return render(asked, "flows.html", page=page, flows=frame, gaps=gaps)


def host(asked: Asked) -> Response:
    """Any address, inside or not. Each part is shown if there is something to show."""
    pivots, address = Pivots(asked), asked.filter(_EVERYTHING).host
    network, sort = ip_network(address), pivots.sort()
    own = Channels.of(pivots.index, Choice(host=network))
    served = Lanes.of(pivots.index, Choice(network=network)).with_flows()
    active, new, since = own.lanes.span(), None, None
    if active and active[0] < active[1] - _NEW:
        since = (active[1] - _NEW).replace(microsecond=0)
        new = pivots.channels(own.begun_since(since), "score", "new", _FEW)
    return render(
        asked,
        "host.html",
        address=address,
        host=portrait(pivots.index.traffic(addresses.bounds(network)[0])),
        seen=[time for span in (active, served.span()) if span for time in span],
        story=_story(asked, replace(_EVERYTHING, host=address)),
        channels=pivots.channels(own, sort, "channels", _SOME),
        callers=pivots.ends(served, "src_ip", "callers", listings.PAGE_SIZE),
        names=pivots.ends(served, "name", "names", _SOME),
        new=new,
        since=since,
        sort=sort,
        gaps=pivots.gaps(),
    )


def peer(asked: Asked) -> Response:
    """A domain or a network."""
    pivots = Pivots(asked)
    choice = pivots.choice()
    if not (name := choice.domain or (choice.network and _spelt(choice.network))):
        raise HTTPException(400, "peer must be an address, a network or a domain")
    if choice.network and choice.network.num_addresses == 1:
        return RedirectResponse(page_of(name))
    choice = Choice(network=choice.network, domain=choice.domain)
    lanes, sort = Lanes.of(pivots.index, choice), pivots.sort()
    # A look-up goes to a resolver, which is neither an address of its domain nor behind its name.
    connected = lanes.with_flows()
    searched = name if choice.network else ""
    wanted = replace(_EVERYTHING, search=searched, domain=choice.domain or "")
    return render(
        asked,
        "peer.html",
        name=name,
        parent=choice.domain and _domain_above(choice.domain, lanes),
        is_network=bool(choice.network),
        seen=lanes.span(),
        story=_story(asked, wanted),
        callers=pivots.ends(lanes, "src_ip", "callers", _SOME),
        addresses=pivots.ends(connected, "dst_ip", "addresses", _SOME),
        names=pivots.ends(connected if choice.network else lanes, "name", "names", _SOME),
        channels=pivots.channels(Channels.around(lanes), sort, "channels", _SOME),
        sort=sort,
        gaps=pivots.gaps(),
    )


def search(asked: Asked) -> Response:
    pivots, text = Pivots(asked), asked.request.query_params.get("q", "").strip()
    words = terms.words_of(text)
    if len(words) == 1 and (network := network_in(words[0])):
        return RedirectResponse(page_of(_spelt(network)))
    found = []
    for query in _channel_queries(words):
        choice = Choice.parse(query.get("host"), query.get("peer"), _port(query.get("port", "")))
        if chosen := Channels.of(pivots.index, choice):
            found.append((query, pivots.channels(chosen, "score", "none", _FEW)))
    names = pivots.index.names_with(domain_in(words[0]) or words[0]) if len(words) == 1 else None
    return render(
        asked,
        "search.html",
        text=text,
        incidents=listings.search(asked.state, replace(_EVERYTHING, search=text))[0],
        found=[(query, f"/hunt?{urlencode(query)}", page) for query, page in found],
        names=None if names is None else _paged(names, asked.page("names")),
        gaps=pivots.gaps(),
    )


def _story(asked: Asked, wanted: Filter) -> Story:
    least = asked.request.query_params.get("severity")
    chosen = (
        asked.choice("severity", [Severity.MEDIUM, Severity.LOW], Severity.LOW) if least else None
    )
    return story(asked.state, wanted, chosen, asked.page())


def _channel_queries(words: list[str]) -> list[dict[str, str]]:
    """The ways to read some words as a host, a peer and a port. An address may be either end."""
    ports = [str(port) for word in words if (port := _port(word)) is not None]
    networks = [word for word in words if network_in(word)]
    names = [word for word in words if "." in word and not network_in(word) and domain_in(word)]
    ends = networks + names
    if not words or len(ports) + len(ends) < len(words) or len(ports) > 1 or len(ends) > 2:
        return []
    ways = [dict(zip(roles, ends, strict=False)) for roles in (("host", "peer"), ("peer", "host"))]
    valid = [way for way in ways if way.get("host") not in names] if ends else [{}]
    return [way | ({"port": ports[0]} if ports else {}) for way in valid]


def _port(word: str) -> int | None:
    found = terms.PORT.fullmatch(word)
    return int(found[1]) if found and int(found[1]) < 1 << 16 else None


def _spelt(network: addresses.Network) -> str:
    one = network.num_addresses == 1
    return addresses.spell(addresses.bounds(network)[0]) if one else str(network)


def _domain_above(name: str, lanes: Lanes) -> str | None:
    """The registrable domain that a longer name is under."""
    return next(
        (each for each in lanes.firsts("domain")["value"] if name.endswith(f".{each}")), None
    )


def _paged(rows: pl.DataFrame, page: int) -> Page[dict[str, object]]:
    number, pages, skip = paging(page, len(rows))
    shown = rows.slice(skip, listings.PAGE_SIZE)
    spelt = shown.with_columns(addresses.to_text(shown["host"]))
    return Page(spelt.to_dicts(), number, pages, len(rows))
