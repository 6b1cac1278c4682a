"""Saying what a verdict has changed."""

from collections.abc import Sequence

from flowvane.incidents.incident import Incident
from flowvane.incidents.scores import LIKE_A_DISMISSAL
from flowvane.rules.learned import LIKE_AN_ATTACK
from flowvane.text import count

_FROM_NOW_ON = {
    "benign": "This conduct is no longer listed, unless it changes or grows tenfold.",
    "attack": "The next review searches the retained days for look-alikes, and keeps looking.",
    "undo": "The verdict is taken back, and so is what it taught.",
}


def describe(changed: Sequence[Incident], answer: str) -> list[str]:
    """Sentences on a `benign`, `attack` or `undo`, given the incidents that `triage` returns."""
    others = changed[1:]
    unjudged = [each for each in others if not each.verdict]
    raised, lowered = (
        sum(reason in each.reasons for each in unjudged)
        for reason in (LIKE_AN_ATTACK.reason, LIKE_A_DISMISSAL)
    )
    tallies = (
        (len(others) - len(unjudged), "It also covers {}.", "other incident"),
        (raised, "It raised {}.", "look-alike"),
        (lowered, "It moved {} down the list.", "look-alike"),
        (len(unjudged) - raised - lowered, "It put {} back as found.", "other incident"),
    )
    told = [words.format(count(n, noun)) for n, words, noun in tallies if n > 0]
    return [_FROM_NOW_ON[answer], *(told or ["No other incident has changed so far."])]
