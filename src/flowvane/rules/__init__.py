"""Every behaviour that Flowvane can name. A summary goes to the one that scores it highest."""

from flowvane.rules import calls, learned, logins, scans, transfers
from flowvane.rules.base import Rule

CATALOGUE: tuple[Rule, ...] = (
    *scans.RULES,
    *logins.RULES,
    *calls.RULES,
    *transfers.RULES,
    *learned.RULES,
)
KINDS = sorted({behaviour.kind for behaviour in CATALOGUE})
