"""One incident made ready to hand over: as Markdown or HTML, with its flows and indicators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple, Self

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident
from flowvane.outputs.flows import readable
from flowvane.outputs.incidents import flow_lines
from flowvane.outputs.indicators import indicators
from flowvane.outputs.views import environment
from flowvane.store import State, cases, incidents, listings, segments
from flowvane.store.all_flows import all_flows
from flowvane.text import count

#: A ticket shows this many flows and indicators, and says how many there are.
_FLOWS_SHOWN, _INDICATORS_SHOWN = 20, 50
_TEMPLATES = environment(linked=False)
_ACTIONS = {"note": "Note", "close": "Closed", "reopen": "Reopened"}


class Step(NamedTuple):
    """One thing that an analyst did."""

    time: datetime
    author: str
    what: str
    text: str = ""


@dataclass(frozen=True)
class Ticket:
    """What `flowvane.show` gives."""

    incident: Incident
    #: In `schema.FLOW`. `flows` has them as people read them.
    raw_flows: pl.DataFrame = field(repr=False)
    #: The incidents of its chain, in order, itself too. Empty if there is no chain.
    story: list[Incident] = field(repr=False)
    #: `open`, `confirmed`, `closed` or `withdrawn`. None without a state folder.
    stage: str | None = None
    #: Its verdicts, notes, closings and reopenings, the oldest first.
    history: Sequence[Step] = ()

    @classmethod
    def of(cls, state: State, incident: Incident) -> Self:
        story = []
        for id in incident.story:
            with suppress(FlowvaneError):  # an old step may have been dropped since
                story.append(incidents.get(state, id))
        withdrawn = listings.is_withdrawn(state, incident.id)
        stage = "withdrawn" if withdrawn else cases.stage(state, incident)
        return cls(incident, all_flows(state, incident), story, stage, _history(state, incident))

    @property
    def flows(self) -> pl.DataFrame:
        return readable(self.raw_flows)

    @cached_property
    def indicators(self) -> pl.DataFrame:
        return indicators(self.incident, self.raw_flows)

    @property
    def caveat(self) -> str | None:
        """Why `flows` are not as many as the incident counts. None if they are."""
        found, counted = len(self.raw_flows), self.incident.flows
        if found > counted:
            return (
                f"There are {found:,} flows here, and the incident counts {counted:,}: it counts "
                "requests and operations in place of the flows of their hour, counts a flow that "
                "was logged twice once, and leaves out what has not been judged yet."
            )
        if found == counted:
            return None
        if self.stage is None:
            return f"The input has {count(found, 'flow')} for its {count(counted, 'record')}."
        return (
            f"The state folder keeps {found:,} of its {counted:,} flows. It holds the latest "
            f"{segments.RECENT_FLOWS:,} flows, and cannot trace all of a very wide incident. "
            "For the rest, run flowvane show on the logs."
        )

    def markdown(self) -> str:
        return self._render("ticket.md")

    def html(self) -> str:
        return self._render("ticket.html")

    def _render(self, template: str) -> str:
        is_evidence = self.raw_flows["uid"].is_in(self.incident.evidence).fill_null(False)
        flows = self.raw_flows.sort(~is_evidence, maintain_order=True).head(_FLOWS_SHOWN)
        flows = flows.sort("ts", maintain_order=True)
        text = _TEMPLATES.get_template(template).render(
            ticket=self,
            incident=self.incident,
            flows=flows,
            flow_lines=flow_lines(flows),
            indicators=self.indicators.head(_INDICATORS_SHOWN).to_dicts(),
            made=datetime.now(UTC),
            version=version("flowvane"),
        )
        return text.encode(errors="backslashreplace").decode()


def _history(state: State, incident: Incident) -> list[Step]:
    steps = [
        (each.time, each.author, _ACTIONS[each.action], each.text)
        for each in cases.journal(state, incident.id)
    ]
    for each in reversed(listings.verdicts_on(state, incident)):
        is_own = each.incident in (incident.id, *incident.aliases)
        elsewhere = "" if is_own else f" in incident {each.incident}"
        steps.append((each.time, each.author, f"Marked {each.label}{elsewhere}", ""))
        if each.undone:
            steps.append((each.undone, each.undone_by or "", f"Undid {each.label}{elsewhere}", ""))
    # A verdict that replaces another is given at the moment that the other is undone.
    steps.sort(key=lambda step: step[0])
    return [Step(datetime.fromtimestamp(time, UTC), *rest) for time, *rest in steps]
