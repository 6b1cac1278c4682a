"""How many packets each counted packet stands for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.capture.netflow import elements
from flowvane.capture.netflow.templates import Fields

_MAX_SAMPLERS, _MAX_INTERFACES = 64, 1024
_LEAVING = 1  # the value of `elements.DIRECTION` for a flow that was metered on its way out

Rates = tuple[tuple[int, float], ...]


class Sampling(NamedTuple):
    """What an exporter has announced: its latest rate, and those of samplers and interfaces."""

    rate: float = 1.0
    samplers: Rates = ()
    interfaces: Rates = ()

    def updated(self, options: Fields) -> "Sampling":
        rates = _stated_rates(options)
        if rates is None:
            return self
        rates = np.maximum(rates, 1)
        samplers = _with(self.samplers, options.number(*elements.SAMPLER), rates)[-_MAX_SAMPLERS:]
        # Interface 0 is none in particular, so a rate for it is the exporter's own.
        numbers = options.number(elements.INGRESS, elements.EGRESS)
        if numbers is None or not numbers.any():
            return Sampling(float(rates[-1]), samplers, self.interfaces)
        interfaces = _with(self.interfaces, numbers, rates)[-_MAX_INTERFACES:]
        return Sampling(self.rate, samplers, interfaces)

    def rates(self, records: Fields) -> NDArray[np.float64]:
        """A record's own word comes first, then its sampler's, its interface's, its exporter's."""
        rates = np.full(len(records), self.rate)
        if self.interfaces:
            interfaces = _interfaces(records)
            if interfaces is None:  # all that can be done is to take the latest
                rates[:] = self.interfaces[-1][1]
            else:
                _look_up(self.interfaces, interfaces, rates)
        if (numbers := records.number(*elements.SAMPLER)) is not None:
            _look_up(self.samplers, numbers, rates)
        stated = _stated_rates(records)
        return rates if stated is None else np.where(stated >= 1, stated, rates)


def _with(known: Rates, numbers: NDArray[np.uint64] | None, rates: NDArray[np.float64]) -> Rates:
    if numbers is None:
        return known
    return tuple((dict(known) | dict(zip(numbers.tolist(), rates.tolist(), strict=True))).items())


def _look_up(known: Rates, numbers: NDArray[np.uint64], rates: NDArray[np.float64]) -> None:
    for number, rate in known:
        rates[numbers == number] = rate


def _interfaces(records: Fields) -> NDArray[np.uint64] | None:
    """The interface on which each record was metered."""
    entered, left = records.number(elements.INGRESS), records.number(elements.EGRESS)
    if entered is None or left is None:
        return left if entered is None else entered
    return np.where(records.number(elements.DIRECTION) == _LEAVING, left, entered)


def _stated_rates(fields: Fields) -> NDArray[np.float64] | None:
    if (one_in := fields.number(*elements.ONE_IN)) is not None:
        return one_in.astype(np.float64)
    taken, passed_over = fields.number(elements.TAKEN), fields.number(elements.PASSED_OVER)
    if taken is not None and passed_over is not None:
        return passed_over / np.maximum(taken, 1) + 1
    size, population = fields.number(elements.SAMPLE_SIZE), fields.number(elements.POPULATION)
    if size is not None and population is not None:
        return population / np.maximum(size, 1)
    return None
