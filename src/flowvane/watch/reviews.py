"""The thread on which a watcher reviews."""

import logging
import threading
import time
from pathlib import Path

from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.store import State
from flowvane.watch.reviewer import Reviewer
from flowvane.workers import MEMORY, LocalWorkers

log = logging.getLogger("flowvane")

_TICK = 0.2
#: A review that takes longer than this is helped out by glances at the newest summaries.
_SLOW_REVIEW = 0.6


class Reviews:
    """Reviews whenever something has changed, but leaves most of the machine to the intake."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self._finishing = threading.Event()
        self._began = self._ended = time.monotonic()
        self._took = 0.0
        self.last_intake = time.monotonic()
        self.failing = False

    @property
    def slow(self) -> bool:
        running = time.monotonic() - self._began if self._began > self._ended else 0
        return max(self._took, running) > _SLOW_REVIEW

    def finish(self) -> None:
        self._finishing.set()

    def run(self) -> None:
        with State(self._folder) as state:
            # One thread and little memory: the intake has first call on the machine.
            reviewer = Reviewer(state, self._settings, LocalWorkers(MEMORY // 2, threads=1))
            while not self._finishing.wait(_TICK):
                if reviewer.behind and self._rested(urgent=bool(reviewer.checkpoints)):
                    self._step(reviewer)
            while reviewer.behind and self._step(reviewer):
                pass

    def _rested(self, urgent: bool) -> bool:
        now = time.monotonic()
        if self.failing:
            return now - self._ended > 60
        lull = now - self.last_intake > 1.5
        return urgent or lull or now - self._ended > min(3 * self._took, 300)

    def _step(self, reviewer: Reviewer) -> bool:
        self._began = time.monotonic()
        try:
            reviewer.step()
            self.failing = False
        except (FlowvaneError, OSError):
            raise
        except Exception as error:
            # Whatever the traffic holds, intake goes on, and the next review sees it all.
            log.error("A review failed and will be tried again: %r", error)
            self.failing = True
        self._ended = time.monotonic()
        self._took = self._ended - self._began
        return not self.failing
