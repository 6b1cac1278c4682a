"""Bringing a state folder of an earlier format up to the present one."""

from flowvane.store.database import State
from flowvane.store.migration import format_1, format_2

_STEPS = {1: format_1.upgrade, 2: format_2.upgrade}


def upgrade(state: State, version: int) -> None:
    """Each step takes a folder from its own format to the next. The caller makes them one
    transaction.
    """
    for format, step in _STEPS.items():
        if format >= version:
            step(state)
