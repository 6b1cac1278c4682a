"""What a request asks for, checked. Pages and the API take the same parameters."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from flowvane import addresses
from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs.dossier import Dossier, dossier
from flowvane.rules import KINDS
from flowvane.store import State, decisions, incidents
from flowvane.store.listings import Filter, Order, Standing

Choice = TypeVar("Choice", bound=str)

_SEVERITIES = [*Severity, *(f"{each}-only" for each in Severity)]


@dataclass(frozen=True)
class Asked:
    request: Request
    body: bytes
    state: State

    def filter(self, usual: Filter) -> Filter:
        """`usual` fills in what the query leaves out."""
        query = self.request.query_params
        host = self.request.path_params.get("host") or query.get("host")
        severity = self.choice("severity", _SEVERITIES, usual.severity)
        return Filter(
            standing=self.choice("standing", list(Standing), usual.standing),
            severity=Severity(severity.removesuffix("-only")),
            exactly=severity.endswith("-only"),
            kind=self.choice("kind", KINDS, usual.kind),
            host=_canonical(host) if host else usual.host,
            search=query.get("search", "").strip(),
            order=self.choice("order", list(Order), usual.order),
        )

    def choice(self, name: str, choices: list[Choice], usual: Choice) -> Choice:
        given = self.request.query_params.get(name)
        return one_of(name, given.lower(), choices) if given else usual

    def page(self, name: str = "page") -> int:
        try:
            return int(self.request.query_params.get(name) or 1)
        except ValueError:
            raise HTTPException(400, f"{name} must be a whole number") from None

    def incident(self) -> Incident:
        with refused_as(404):
            id = incidents.resolve(self.state, self.request.path_params["id"])
        return incidents.get(self.state, id)

    def dossier(self, incident: Incident) -> Dossier:
        return dossier(self.state, incident, self.request.app.state.owners)

    def field(self, name: str) -> Any:
        """One member of a JSON body."""
        if name not in self._members:
            raise HTTPException(400, f'the body must be a JSON object with "{name}"')
        return self._members[name]

    def text(self, name: str) -> str:
        if type(given := self.field(name)) is not str:
            raise HTTPException(400, f"{name} must be text")
        return given

    def optional_text(self, name: str) -> str | None:
        return None if self._members.get(name) is None else self.text(name)

    def author(self) -> str:
        """The analyst's name if one is given, and else `console` or `api`."""
        with refused_as(400):
            return decisions.analyst(self.optional_text("analyst") or self.request.state.author)

    @cached_property
    def _members(self) -> dict[str, Any]:
        try:
            members = json.loads(self.body or "{}")
            json.dumps(members, ensure_ascii=False).encode()  # half a character cannot be stored
        except (ValueError, RecursionError):
            members = None
        if type(members) is not dict:
            raise HTTPException(
                400, 'the body must be a JSON object, such as {"verdict": "benign"}'
            )
        return members


def one_of(name: str, given: object, choices: list[Choice]) -> Choice:
    for choice in choices:
        if choice == given:
            return choice
    raise HTTPException(400, f"{name} must be one of {', '.join(choices)}")


@contextmanager
def refused_as(status: int) -> Iterator[None]:
    """Answer with this status if the store turns the request down."""
    try:
        yield
    except FlowvaneError as error:
        raise HTTPException(status, str(error)) from None


def _canonical(host: str) -> str:
    try:
        first, _ = addresses.bounds(ip_network(ip_address(host)))
    except ValueError:
        raise HTTPException(400, f"{host} is not an IP address") from None
    return addresses.spell(first)
