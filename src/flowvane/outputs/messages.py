"""Announcements worded as short messages for a chat, a mailbox or a phone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs.markup import escaped, inert
from flowvane.store.outbox import Announcement, Notice
from flowvane.text import count, moment

_MOST_LISTED = 20
_LONGEST_TEXT = 600


class Message(NamedTuple):
    #: It may become a mail header, so it holds no text from the input.
    title: str
    body: str


class Style(NamedTuple):
    """How one service is written to."""

    #: The console's address, if there is a console to link to.
    console: str | None
    markdown: bool
    #: How many characters a title and its body may have together.
    room: int

    def text(self, text: str, longest: int = _LONGEST_TEXT) -> str:
        shown = inert(text if len(text) <= longest else f"{text[:longest]}…")
        return escaped(shown) if self.markdown else shown

    def link(self, label: str, url: str) -> str:
        return f"[{label}]({url})" if self.markdown else url

    def lines(self, *lines: str) -> str:
        return ("\n\n" if self.markdown else "\n").join(lines)


def link_to(console: str, incident: Incident) -> str:
    return f"{console}/incidents/{incident.id}"


def message(announcements: Sequence[Announcement], style: Style) -> Message:
    """One message about all of these: the fullest that the service has room for."""
    drafts = (
        _alone(announcements[0], style)
        if len(announcements) == 1
        else _digests(announcements, style)
    )
    for draft in drafts:
        if len(draft.title) + len(draft.body) <= style.room:
            break
    return draft


def _alone(each: Announcement, style: Style) -> Iterator[Message]:
    """Ever shorter messages about one announcement."""
    if isinstance(each, Notice):
        title = f"Flowvane: {each.kind.replace('_', ' ')}"
        for longest in (_LONGEST_TEXT, 100):
            yield Message(title, style.text(each.message, longest))
        return
    title, way = f"Flowvane: {_headline(each)}", _way_to(each, style)
    period = f"{moment(each.first_seen)} to {moment(each.last_seen)} UTC"
    facts = f"{period}, {count(each.flows, 'flow')}, incident {each.id}"
    summary, reasons = style.text(each.summary), style.text(" ".join(each.reasons))
    yield Message(title, style.lines(summary, reasons, facts, way))
    yield Message(title, style.lines(summary, way))
    yield Message(title, way)


def _digests(announcements: Sequence[Announcement], style: Style) -> Iterator[Message]:
    """Ever shorter lists. Each has the latest notice of each kind, and then the worst incidents."""
    latest = {each.id: each for each in announcements if isinstance(each, Incident)}
    incidents = sorted(latest.values(), key=lambda each: each.rank)
    notices = [each for each in announcements if isinstance(each, Notice)]
    severities = Counter(each.severity for each in incidents)
    split = ", ".join(f"{severities[s]:,} {s}" for s in reversed(Severity) if severities[s])
    parts = [f"{count(len(incidents), 'incident')} ({split})"] if incidents else []
    parts += [count(len(notices), "notice")] if notices else []
    title = f"Flowvane: {' and '.join(parts)}"

    last_of_kind = {each.kind: each for each in notices}.values()
    entries = [style.text(each.message) for each in notices if each in last_of_kind] + [
        style.lines(f"{_headline(each)}: {style.text(each.summary)}", _way_to(each, style))
        for each in incidents[:_MOST_LISTED]
    ]
    for listed in range(len(entries), -1, -1):
        ending = []
        if left_out := len(incidents) + len(notices) - listed:
            ending = [f"{left_out:,} {'more ' * bool(listed)}not shown here."]
            if style.console:
                ending.append(style.link("Open the console", f"{style.console}/incidents"))
        yield Message(title, "\n\n".join([*entries[:listed], style.lines(*ending)]).strip())


def _headline(incident: Incident) -> str:
    hosts = f" from {incident.sources[0]}" if len(incident.sources) == 1 else ""
    return f"{incident.severity} {incident.title}{hosts}"


def _way_to(incident: Incident, style: Style) -> str:
    if style.console:
        return style.link("Open the incident", link_to(style.console, incident))
    return f"See: flowvane show {incident.id}"
