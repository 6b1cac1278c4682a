"""The signatures that other rules would give a summary, so that one verdict can cover them too."""

import polars as pl
from polars import col

from flowvane.features.keys import digest
from flowvane.rules import CATALOGUE
from flowvane.rules.base import HAS_DOMAIN, OUTBOUND, PLACES, Rule
from flowvane.rules.calls import CALLBACK
from flowvane.rules.learned import ODD_CHANNEL
from flowvane.rules.suspects import SUSPECT

#: This many sources doing the same new thing on one day are a change in the network.
CROWD = 5

_ON_A_CHANNEL = {name: rule for name, rule in CATALOGUE.items() if rule.family == "channel"}
_IS_CONTROL = col("rule").is_in([n for n, rule in _ON_A_CHANNEL.items() if rule.stage == "control"])
_IS_SHARED = col("rule").is_in(list(_ON_A_CHANNEL)) & HAS_DOMAIN & (col("n_sources") >= CROWD)


def signatures(rows: pl.DataFrame, rule: Rule) -> pl.Series:
    return _keys(rows, rule.kind, rule.signature)


def vaguer(cases: pl.DataFrame) -> pl.Expr:
    """For the telling summary of each episode, what else a benign verdict on it has answered.

    It answers the model about a party outside. On a control channel, it also answers for failed
    calls, and for what is suspect in the name. On what a crowd does with one domain, it answers
    for the hosts that join later.
    """
    answered = {ODD_CHANNEL: OUTBOUND | _IS_CONTROL, SUSPECT: _IS_CONTROL, CALLBACK: _IS_CONTROL}
    keys = [pl.when(_IS_SHARED).then("relative")]
    for rule, holds in answered.items():
        relatives = _keys(cases, f"like {rule.kind}", rule.relatives)
        keys += [
            pl.when(holds).then(signatures(cases, rule)),
            pl.when(holds & _IS_SHARED).then(relatives),
        ]
    return pl.concat_list(keys).list.drop_nulls()


def _keys(rows: pl.DataFrame, salt: str, places: tuple[str, ...]) -> pl.Series:
    nobody = pl.zeros(len(rows), pl.UInt64, eager=True)
    return digest(salt, nobody, *rows.select(PLACES.get(n, col(n)).alias(n) for n in places))
