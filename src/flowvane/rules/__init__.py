"""Every rule. A summary goes to the one that scores it highest.

A rule is any public `Rule` in a module of this package, so a new one is listed nowhere else.
"""

import polars as pl

from flowvane.rules.base import Rule, discover

#: Each rule by its module and variable, as in `calls.BEACON`. Of equal scores, the first wins.
CATALOGUE: dict[str, Rule] = discover(__name__, __path__)
RULE = pl.Enum(list(CATALOGUE))
KINDS = sorted({rule.kind for rule in CATALOGUE.values()})
