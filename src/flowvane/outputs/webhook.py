"""Posting to a webhook, and telling from its answer whether to try again."""

import http.client
import os
import time
from contextlib import closing, suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import SplitResult

_ANSWER_SECONDS = 60
_LONGEST_RETRY_AFTER = 3600
#: These answers are about the one message. Others, such as 401 and 404, would be given to every
#: message, so the messages wait until the receiver or its address has been put right.
_ABOUT_THE_MESSAGE = (400, 409, 413, 422)


class Refused(OSError):
    """The receiver will never take this message, though it may take the next."""


class Postponed(OSError):
    """The receiver asked not to be called again for some `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def post(url: SplitResult, body: bytes, media_type: str) -> None:
    """Raise OSError unless the answer is 2xx. A redirect is not followed."""
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": media_type}
    if token := os.environ.get("FLOWVANE_WEBHOOK_TOKEN"):
        headers["Authorization"] = f"Bearer {token.strip()}"
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    with closing(connect(url.netloc, timeout=_ANSWER_SECONDS)) as connection:
        try:
            connection.connect()
            # A receiver may answer 413 and hang up before it has read the whole body.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST", target, body, headers)
            response = connection.getresponse()
        except http.client.HTTPException as error:
            raise OSError(f"not an HTTP answer: {error!r}") from None
    if 200 <= response.status < 300:
        return
    answer, wait = f"it answered {response.status}", _seconds(response.getheader("Retry-After", ""))
    # RFC 9110 lets a 413 say with Retry-After that it is temporary.
    if response.status in _ABOUT_THE_MESSAGE and (wait is None or response.status != 413):
        raise Refused(answer)
    raise OSError(answer) if wait is None else Postponed(answer, wait)


def _seconds(retry_after: str) -> float | None:
    """Read a Retry-After header, which is a number of seconds or a date.

    >>> [_seconds(each) for each in ("120", "Fri, 31 Dec 1999 23:59:59 GMT", "99999", "soon")]
    [120.0, 0, 3600, None]
    """
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(int(retry_after))
    except (ValueError, OverflowError):
        return None
    return min(max(0, seconds), _LONGEST_RETRY_AFTER)
