"""Messages for the person at the terminal. Results go to standard output; these do not."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flowvane.text import count, printable

#: The exit status when traffic is not being judged: the source is silent, or judging failed.
BLIND = 3

_SECONDS_BETWEEN_LINES = 5


def say(*lines: str) -> None:
    """Print each argument as one line, whatever it holds."""
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


class Notices(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress() -> Iterator[Callable[[int, int | None, int], None]]:
    """A callback for bytes read, bytes in all and flows: a bar, or in a log an occasional line."""
    if not sys.stderr.isatty():
        due = time.monotonic() + _SECONDS_BETWEEN_LINES

        def note(done: int, total: int | None, flows: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _SECONDS_BETWEEN_LINES
                say(f"Reading: {count(flows, 'flow')}" + (f", {done / total:.0%}" if total else ""))

        yield note
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)

        def move(done: int, total: int | None, flows: int) -> None:
            stage = "Reviewing" if done == total else "Reading"
            bar.update(
                task, completed=done, total=total, description=f"{stage} {count(flows, 'flow')}"
            )

        yield move
