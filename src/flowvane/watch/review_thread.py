"""The thread on which a watcher reviews, and the one on which it does its upkeep."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.store import State, troubles
from flowvane.watch import casework
from flowvane.watch.heap import return_freed_memory
from flowvane.watch.reviewer import Reviewer, hours_behind
from flowvane.watch.upkeep import Change
from flowvane.workers import MEMORY, LocalWorkers, Pieces, Yields

log = logging.getLogger("flowvane")

_TICK = 0.25
_RETRY_SECONDS = 30
#: A sweep rests this many times as long as it works.
_SWEEP_REST = 9
#: While the intake is catching up, a day's names may still be in a file that it has not reached.
HOURS_HELD_BACK = 26


class AbandonedError(Exception):
    """The watcher is stopping. What was under way is done again at the next start."""


class _Workers(LocalWorkers):
    """One thread and little memory, since the intake has first call on the machine."""

    def __init__(self, abandoned: threading.Event) -> None:
        super().__init__(MEMORY, threads=1)
        self._abandoned = abandoned

    def run(
        self,
        step: Callable[..., Yields],
        tasks: Iterable[tuple[Any, ...]],
        progress: Callable[[Any], None] | None = None,
    ) -> Pieces:
        def checked(*task: Any) -> Yields:
            if self._abandoned.is_set():
                raise AbandonedError
            yield from step(*task)

        return super().run(checked, tasks, progress)


class ReviewThread(threading.Thread):
    def __init__(self, folder: Path, settings: Settings) -> None:
        super().__init__(daemon=True)
        self._folder, self._settings = folder, settings
        self._lists_tried = settings.lists_on_disk()
        self._woken, self._abandoned = threading.Event(), threading.Event()
        self._finishing = self._reloading = False
        self._job: Future[Change] | None = None
        self._job_began = self._sweep_after = 0.0
        self._job_can_wait = False
        #: Set by the intake while more rows are waiting to be read.
        self.catching_up = True
        self.failing = False
        #: What ended the thread, if the state folder itself cannot be used.
        self.error: BaseException | None = None

    @property
    def is_busy(self) -> bool:
        return self.is_alive() or bool(self._job and not self._job.done())

    def wake(self) -> None:
        self._woken.set()

    def reload(self) -> None:
        """Read the lists again, whether or not their files seem to have changed."""
        self._reloading = True

    def finish(self, stop: threading.Event, seconds: float) -> None:
        """Review all that has come. Once `stop` is set, give up after so many seconds."""
        self._finishing, self.catching_up = True, False
        self.wake()
        while self.is_alive() and not stop.is_set():
            self.join(_TICK)
        self.join(seconds)
        self._abandoned.set()

    def run(self) -> None:
        upkeep = ThreadPoolExecutor(1)
        try:
            with State(self._folder) as state:
                reviewer = Reviewer(state, self._settings, _Workers(self._abandoned))
                while not self._abandoned.is_set():
                    finishing = self._finishing
                    self._woken.clear()
                    more = self._guarded_round(state, reviewer, upkeep, finishing)
                    if finishing and (self.failing or not (more or self._job)):
                        return
                    if not more:
                        self._woken.wait(_RETRY_SECONDS if self.failing else 4 * _TICK)
        except AbandonedError:
            pass
        except BaseException as error:
            self.error = error
        finally:
            upkeep.shutdown(wait=False)

    def _guarded_round(
        self, state: State, reviewer: Reviewer, upkeep: ThreadPoolExecutor, finishing: bool
    ) -> bool:
        """Whatever the traffic holds, the intake goes on, and the rows are tried again."""
        try:
            more = self._round(state, reviewer, upkeep, finishing)
        except (AbandonedError, FlowvaneError, OSError):
            raise
        except BaseException as error:  # a panic in Polars is no `Exception`
            self.failing = True
            troubles.review_failed(state, error)
            return False
        if not self._job:
            self.failing = False
            troubles.clear(state, "review_failed", "The traffic is being judged again.")
        return more

    def _round(
        self, state: State, reviewer: Reviewer, upkeep: ThreadPoolExecutor, finishing: bool
    ) -> bool:
        self._reload_lists(state, reviewer)
        if self._job and self._job.done():
            job, self._job = self._job, None
            reviewer.apply(job.result())
            del job  # which holds all that was stored
            return_freed_memory()
            if self._job_can_wait:
                now = time.monotonic()
                self._sweep_after = now + _SWEEP_REST * (now - self._job_began)
        self._begin_job(state, reviewer, upkeep, finishing)
        more = reviewer.review(
            thoroughly=finishing, may_draft=not self.catching_up, is_busy=bool(self._job)
        )
        casework.announce(state, casework.news(state))
        if not self._job:
            reviewer.compact()
            self._begin_job(state, reviewer, upkeep, finishing)
        return more

    def _begin_job(
        self, state: State, reviewer: Reviewer, upkeep: ThreadPoolExecutor, finishing: bool
    ) -> None:
        if self._job:
            return
        held_back = self.catching_up and hours_behind(state) < HOURS_HELD_BACK
        job = reviewer.next_job(may_settle=not held_back)
        if job and not (job.can_wait and (finishing or time.monotonic() < self._sweep_after)):
            self._job, self._job_can_wait = upkeep.submit(job.run), job.can_wait
            self._job_began = time.monotonic()
            self._job.add_done_callback(lambda _: self.wake())

    def _reload_lists(self, state: State, reviewer: Reviewer) -> None:
        """A list that cannot be read leaves the last good one in force."""
        on_disk = self._settings.lists_on_disk()
        if on_disk == self._lists_tried and not self._reloading:
            return
        self._lists_tried, self._reloading = on_disk, False
        try:
            self._settings = self._settings.reloaded()
        except (FlowvaneError, OSError) as error:
            message = f"A list could not be read again, so its last version still holds: {error}"
            troubles.report(state, "list_unreadable", message)
        else:
            reviewer.use(self._settings)
            troubles.clear(state, "list_unreadable", "The lists can be read again.")
            log.info("Read the allow list and the indicators again.")
