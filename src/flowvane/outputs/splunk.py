"""Sending events to Splunk's HTTP Event Collector."""

import json
import socket
import uuid
from urllib.parse import SplitResult, parse_qsl

from flowvane.errors import FlowvaneError
from flowvane.outputs import webhook

_PORT = 8088
_PATH = "/services/collector/event"
_METADATA = ("index", "source", "sourcetype", "host")
#: The collector answers 400 to these as well as to a bad event. They are faults of the set-up,
#: so the events wait until it has been put right.
_BAD_SETUP = {7: "incorrect index", 10: "data channel is missing", 11: "invalid data channel"}


class Collector:
    """One collector, named as `splunk+https://TOKEN@HOST:PORT?index=NAME`."""

    def __init__(self, url: SplitResult) -> None:
        options = dict(parse_qsl(url.query))
        verify = options.pop("verify", "yes")
        if not url.username or url.password is not None:
            raise FlowvaneError("write Splunk's collector as splunk+https://TOKEN@HOST:PORT")
        if options.keys() - set(_METADATA) or verify not in ("yes", "no"):
            raise FlowvaneError(f"Splunk's options are {', '.join(_METADATA)} and verify=no")
        self._verify = verify == "yes"
        self._url = SplitResult(
            url.scheme.removeprefix("splunk+"),
            url.netloc.rpartition("@")[2] + ("" if url.port else f":{_PORT}"),
            url.path.rstrip("/") or _PATH,
            query="",
            fragment="",
        )
        self._headers = {
            "Authorization": f"Splunk {url.username}",
            "Content-Type": "application/json",
            # A token with indexer acknowledgement requires a channel. Others ignore it.
            "X-Splunk-Request-Channel": str(uuid.uuid4()),
        }
        ours = {"host": socket.gethostname(), "source": "flowvane", "sourcetype": "flowvane"}
        self._metadata = ours | options

    def send(self, event: bytes, time: float) -> None:
        """Send one event, given as JSON, or raise OSError."""
        envelope = {"time": round(time, 3), **self._metadata, "event": json.loads(event)}
        try:
            webhook.post(self._url, json.dumps(envelope).encode(), self._headers, self._verify)
        except webhook.Refused as refusal:
            if fault := _BAD_SETUP.get(_code(refusal.answer)):
                raise OSError(f"{refusal}: {fault}") from None
            raise


def _code(answer: bytes) -> int:
    try:
        return int(json.loads(answer)["code"])
    except (ValueError, LookupError, TypeError):  # as from a proxy in between
        return -1
