"""A network interface, captured by tcpdump.

When flows are scored too slowly, tcpdump waits, and the kernel drops packets and counts them.
"""

import io
import math
import re
import shutil
import signal
import subprocess
import threading
import time
import weakref
from collections.abc import Iterator

from flowvane.errors import FlowvaneError
from flowvane.readers.batches import Batch
from flowvane.readers.live.pipe import Pipe
from flowvane.readers.options import ReadOptions
from flowvane.readers.tally import Tally

#: Room for the headers of a tunnelled packet, and for a post-quantum TLS hello that the network
#: card has yet to split into segments.
_SNAP_LENGTH = 4096
_KERNEL_BUFFER_KB = 65_536
_DROPS = re.compile(r"(\d+) packets? dropped by kernel")
#: The signal that makes tcpdump print its counts.
_REPORT = getattr(signal, "SIGINFO", signal.SIGUSR1)
_REPORT_SECONDS = 1.0
_EXIT_SECONDS = 5.0


class Interface(Pipe):
    def __init__(self, name: str, capture_filter: str | None, options: ReadOptions) -> None:
        self._tcpdump = _start(name, capture_filter)
        weakref.finalize(self, self._tcpdump.terminate)  # even if `close` is never reached
        assert self._tcpdump.stdout and self._tcpdump.stderr
        self._messages = io.TextIOWrapper(self._tcpdump.stderr, errors="replace")
        self._failure = "it was killed"
        self._asked = time.monotonic()
        self._await_capture(name)
        super().__init__(name, self._tcpdump.stdout, options)
        self._listener = threading.Thread(target=self._listen, name="tcpdump", daemon=True)
        self._listener.start()

    def poll(self, tally: Tally) -> Iterator[Batch]:
        if time.monotonic() - self._asked >= _REPORT_SECONDS:
            self._asked = time.monotonic()
            self._tcpdump.send_signal(_REPORT)
        yield from super().poll(tally)
        if self.finished and self._tcpdump.returncode:
            tally.problem(self.name, f"tcpdump stopped: {self._failure}")

    def _stop(self) -> None:
        self._asked = math.inf
        self._tcpdump.terminate()  # the intake then reads on to the end of its output

    def _end(self) -> None:
        super()._end()
        try:
            self._tcpdump.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._tcpdump.kill()
            self._tcpdump.wait()
        self._listener.join()

    def _await_capture(self, name: str) -> None:
        said = []
        for line in self._messages:
            if "listening on" in line:
                return
            said.append(line.strip().removeprefix("tcpdump: "))
        self._tcpdump.communicate()
        cause = " ".join(said)
        if "permi" in cause.lower():
            cause += ". Run as root, or give tcpdump the cap_net_raw capability"
        raise FlowvaneError(f"cannot capture on {name}: {cause}")

    def _listen(self) -> None:
        with self._messages:
            for line in self._messages:
                if drops := _DROPS.search(line):
                    self.dropped = int(drops[1])
                elif not re.search(r"\d packets? ", line):
                    self._failure = line.strip().removeprefix("tcpdump: ") or self._failure


def _start(name: str, capture_filter: str | None) -> subprocess.Popen[bytes]:
    program = shutil.which("tcpdump") or shutil.which("tcpdump", path="/usr/sbin:/sbin")
    if not program:
        raise FlowvaneError(f"cannot capture on {name}: install tcpdump, which does the capturing")
    arguments = [
        f"--interface={name}",
        f"--snapshot-length={_SNAP_LENGTH}",
        f"--buffer-size={_KERNEL_BUFFER_KB}",
        "--immediate-mode",
        "--packet-buffered",
        *("-n", "-w", "-", "--", capture_filter or ""),
    ]
    return subprocess.Popen(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for us; we then stop tcpdump in good order
    )
