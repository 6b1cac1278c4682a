"""Switches for measuring what each way of adapting adds. The command line does not offer them."""

from typing import NamedTuple

from flowvane.store.database import State


class Controls(NamedTuple):
    #: False to run without drift detection.
    drift: bool = True
    #: True to draw every question at random from the incidents that could be asked about.
    random_questions: bool = False
    #: True to let ReliefF weigh the features by which conduct is like a verdict's.
    relieff: bool = False
    #: Seeds the random questions.
    seed: int = 0


def use(state: State, controls: Controls) -> None:
    """They hold for every later run on this folder."""
    state.note(controls=controls._asdict())


def in_use(state: State) -> Controls:
    return Controls(**state.fact("controls", {}))
