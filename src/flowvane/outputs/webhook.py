"""Posting to a webhook, and telling from its answer whether to try again."""

import http.client
import ssl
import time
from contextlib import closing, suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import SplitResult

_ANSWER_SECONDS = 60
_LONGEST_RETRY_AFTER = 3600
_LONGEST_ANSWER = 4096
#: These answers are about the one message. Others, such as 401 and 404, would be given to every
#: message, so the messages wait until the receiver or its address has been put right.
_ABOUT_THE_MESSAGE = (400, 409, 413, 422)


class Refused(OSError):
    """The receiver will never take this message, though it may take the next."""

    def __init__(self, message: str, answer: bytes = b"") -> None:
        super().__init__(message)
        #: The start of the receiver's answer. It may quote a secret, so it is not for showing.
        self.answer = answer


class Postponed(OSError):
    """The receiver asked not to be called again for some `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def post(url: SplitResult, body: bytes, headers: dict[str, str], verify: bool = True) -> None:
    """Raise OSError unless the answer is 2xx. A redirect is not followed."""
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    with closing(_connection(url, verify)) as connection:
        try:
            connection.connect()
            # A receiver may answer 413 and hang up before it has read the whole body.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST", target, body, headers)
            response = connection.getresponse()
        except http.client.HTTPException as error:
            # The error's own words may quote the request, and with it a secret.
            raise OSError(f"not an HTTP answer ({type(error).__name__})") from None
        said = b""
        if response.status == 400:
            with suppress(OSError, http.client.HTTPException):
                said = response.read(_LONGEST_ANSWER)
    if 200 <= response.status < 300:
        return
    answer, wait = f"it answered {response.status}", _seconds(response.getheader("Retry-After", ""))
    # RFC 9110 lets a 413 say with Retry-After that it is temporary.
    if response.status in _ABOUT_THE_MESSAGE and (wait is None or response.status != 413):
        raise Refused(answer, said)
    raise OSError(answer) if wait is None else Postponed(answer, wait)


def _connection(url: SplitResult, verify: bool) -> http.client.HTTPConnection:
    if url.scheme == "http":
        return http.client.HTTPConnection(url.netloc, timeout=_ANSWER_SECONDS)
    context = ssl.create_default_context()
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(url.netloc, timeout=_ANSWER_SECONDS, context=context)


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
