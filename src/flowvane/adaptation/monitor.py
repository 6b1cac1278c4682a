"""The drift monitor: HDDM on one signal, such as whether each row or each host was novel."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flowvane.drift import HDDMA

#: Ten times stricter than HDDM's default, since a signal is tested after every value.
_CONFIDENCE = 1e-4
_REMEMBERED = 2000


class Monitor:
    """Declares a drift when the share of true values rises.

    With a `chunk`, that many further values must confirm each rise.

    >>> Monitor().update(np.arange(1100) >= 1000)
    [1004]
    """

    def __init__(self, chunk: int = 0, state: Sequence[float] | None = None) -> None:
        self._hddm, self._chunk = HDDMA(_CONFIDENCE), chunk
        self._past: deque[bool] = deque(maxlen=_REMEMBERED)
        self._before, self._awaited = 0.0, 0
        if state is not None:
            self._hddm.state = np.array(state)

    @property
    def state(self) -> list[float]:
        """What a monitor without a chunk needs in order to resume."""
        return self._hddm.state.tolist()

    def update(self, values: NDArray[np.bool_]) -> list[int]:
        """The positions at which a drift is declared."""
        rises = self._hddm.update_many(values).tolist()
        if not self._chunk:
            return rises
        if not rises and not self._awaited:
            self._past.extend(values.tolist())
            return []
        return [
            at for at, value in enumerate(values.tolist()) if self._confirms(value, at in rises)
        ]

    def _confirms(self, value: bool, rises: bool) -> bool:
        self._past.append(value)
        if self._awaited:
            self._awaited -= 1
            return not self._awaited and self._stayed_up()
        if rises:
            self._before, self._awaited = float(np.mean(self._past)), self._chunk
        return False

    def _stayed_up(self) -> bool:
        """Whether the mean is still above its old level, by Hoeffding's bound at 95%."""
        since = np.mean(list(self._past)[-self._chunk :])
        return bool(since - self._before > np.sqrt(np.log(20) / (2 * self._chunk)))
