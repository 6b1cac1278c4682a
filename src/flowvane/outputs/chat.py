"""Sending messages to chats, mailboxes and phones, through Apprise."""

import logging
import re
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, PersistentStoreMode

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs.messages import Style, message
from flowvane.outputs.webhook import Refused
from flowvane.store.outbox import Announcement

#: Apprise gives Teams 1,000 characters, but a card may have 28 kB.
_ROOM = {"NotifyWorkflows": 8000}
_STATUS = re.compile(r"error=(\d{3})\b")

# Apprise's log is read here to learn why a message failed. It may quote a secret, so it must not
# reach the handlers of a program that calls Flowvane.
logging.getLogger("apprise").setLevel(logging.INFO)
logging.getLogger("apprise").propagate = False


class Chat:
    """One service, named by an Apprise URL."""

    def __init__(self, url: str, console: str | None) -> None:
        # With these settings Apprise names no image on the web, keeps nothing on disk, follows
        # no redirect and starts no thread that could hold up the end of the program.
        asset = AppriseAsset(
            app_id="Flowvane", app_desc="Flowvane", app_url="", image_url_mask="",
            image_url_logo="", image_path_mask=False, storage_mode=PersistentStoreMode.MEMORY,
            pgp_autogen=False, pem_autogen=False, http_redirects=False, async_mode=False,
            service_timeout=0,
        )  # fmt: skip
        if (service := Apprise.instantiate(url, asset)) is None:
            raise FlowvaneError("Apprise knows no such service, or a part of its URL is wrong")
        self._apprise = Apprise(service, asset)
        markdown = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
        room = _ROOM.get(type(service).__name__, service.body_maxlen)
        self._style = Style(console, markdown, room)

    def send(self, announcements: Sequence[Announcement]) -> None:
        """Send one message about them all, or raise OSError."""
        title, body = message(announcements, self._style)
        logged: list[str] = []
        if not self._apprise.notify(
            body,
            title,
            _colour(announcements),
            NotifyFormat.MARKDOWN if self._style.markdown else NotifyFormat.TEXT,
            log_callback=lambda entry, _: logged.append(entry.message),
            log_level=logging.INFO,
        ):
            raise _failure(logged)


def _colour(announcements: Sequence[Announcement]) -> NotifyType:
    severe = (
        isinstance(each, Incident) and each.score >= Severity.HIGH.floor for each in announcements
    )
    return NotifyType.FAILURE if any(severe) else NotifyType.WARNING


def _failure(logged: list[str]) -> OSError:
    """Why a message failed, in words of our own."""
    if any(line.startswith("Sent ") for line in logged):
        # Another try would repeat the message to those who have it, for as long as one fails.
        return Refused("only some of its recipients took the message")
    if status := _STATUS.search(" ".join(logged)):
        return OSError(f"it answered {status[1]}")
    return OSError("it cannot be reached, or did not accept the login or the recipient")
