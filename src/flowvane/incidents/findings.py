"""Judging one shard of summaries: which rule each shows, and how much that matters."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowvane.features.keys import Groups, digest, words_of
from flowvane.features.summaries import IS_CONNECTION
from flowvane.hunting import cues, lookout
from flowvane.hunting.lookout import Lookout
from flowvane.incidents import portraits, scores
from flowvane.incidents.baseline import Baseline, Floats, describe
from flowvane.incidents.incident import Severity
from flowvane.incidents.lists import AllowList, Indicators
from flowvane.incidents.signatures import signatures
from flowvane.incidents.verdicts import Verdicts
from flowvane.rules import CATALOGUE, RULE, learned, thresholds
from flowvane.rules.base import PLACES, Rule, Sign

if TYPE_CHECKING:  # a scan without a model need not import how one is made
    from flowvane.detector.model import Model
    from flowvane.detector.recalibration import Calibrator

#: Each threshold as a constant column.
Limits = dict[str, pl.Expr]

#: An incident keeps this many summaries an hour in detail, and only the totals of the rest.
DETAIL = 400

UNUSUAL, ODD_CHANNEL = "learned.UNUSUAL", "learned.ODD_CHANNEL"
#: Which of several findings tells the story. The model of channels yields to any rule that lists
#: its finding.
CLAIM = (
    pl.when(col("rule") == ODD_CHANNEL)
    .then(1000 * (Severity.MEDIUM.floor - 0.1) + col("score"))
    .otherwise(1000 * col("score"))
    .round()
)

#: The values of a finding's `cover`: nothing covers it, a benign verdict does, or an allow list.
OPEN, DISMISSED, ALLOWED = range(3)

#: What a verdict goes by. `pace` and `size` are those of `Conduct`.
CONDUCT = ["signature", "by_address", "pace", "size"]

#: A route as it is stored, since SQLite's whole numbers are signed.
ROUTE = col("route").reinterpret(signed=True)

#: A channel is compared with confirmed attacks if no more than this many parties are as odd.
_RARE = 100

_PLACE = ["key", "flow_key", "src_ip", "dst_ip", "port", "evidence", "domain", "name", "forged"]
_DETAILS = [*_PLACE, *CONDUCT, "relative", "rule", "direction", "excused"]
_AMOUNTS = ["events", "flows", "sent", "received", "first", "last"]
_BUCKET = ["route", "case", "cover", "hour"]


@dataclass(frozen=True)
class Knowledge:
    """Everything besides the traffic that bears on a judgement."""

    baseline: Baseline | None = None
    #: The first baseline of a state folder, to which later ones are held.
    anchor: Baseline | None = None
    lookout: Lookout | None = None
    #: A model that the user trained, and the portraits of attacks that an analyst confirmed.
    classifier: "Model | None" = None
    confirmed: Floats | None = None
    allow: AllowList = field(default_factory=AllowList)
    indicators: Indicators = field(default_factory=Indicators)
    verdicts: Verdicts = field(default_factory=Verdicts)
    #: The site's own values for some of `rules.thresholds.THRESHOLDS`.
    thresholds: Mapping[str, float] = field(default_factory=dict)
    #: Fits the `classifier` to this network.
    calibrator: "Calibrator | None" = None

    def calibrated(self, ordinary: pl.DataFrame) -> "Knowledge":
        """With the user's model fitted to the network that this sample is from."""
        if not self.calibrator:
            return self
        return replace(self, classifier=self.calibrator.model_for(ordinary))


class Findings(NamedTuple):
    #: A narrow row for each suspicious summary. `case` is its family and subject; all the cases
    #: that might be folded together share a `route`.
    rows: pl.DataFrame
    #: The whole of the most telling summary of each case and day, to explain it by.
    witnesses: pl.DataFrame


def signs_of(rule: Rule) -> tuple[Sign, ...]:
    if not rule.corroborated:
        return rule.signs
    opinions = learned.CHANNEL_OPINIONS if rule.family == "channel" else learned.HOUR_OPINIONS
    return rule.signs + opinions + learned.CORROBORATION


def rules_fingerprint() -> int:
    """Stored findings are only good for the release and the rules that made them."""
    rules = [(name, [sign.reason for sign in signs_of(rule)]) for name, rule in CATALOGUE.items()]
    return zlib.crc32(repr((version("flowvane"), rules)).encode())


def assess(summaries: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    """Add what the models and the list of indicators make of each summary."""
    features = describe(summaries)
    if knowledge.baseline:
        summaries = summaries.hstack(knowledge.baseline.assess(features))
    else:
        summaries = summaries.with_columns(surprise=pl.lit(0, pl.Float32), new_service=False)
    summaries = summaries.hstack(lookout.assess(summaries, knowledge.lookout))
    classified = known_attack = pl.lit(False)
    if knowledge.classifier:
        from flowvane.detector.model import UNKNOWN

        predictions = knowledge.classifier.score(features)
        classified = pl.lit(predictions["attack"] == 1)
        known_attack = classified & (predictions["category"] != UNKNOWN)
    return summaries.with_columns(
        col("surprise") * IS_CONNECTION,
        col("new_service") & IS_CONNECTION,
        classified=classified & IS_CONNECTION,
        known_attack=known_attack,
        resembles=_resembles(summaries, knowledge),
        indicator=knowledge.indicators.match(summaries),
        listed_domain=knowledge.indicators.match_domain(summaries),
    )


def _resembles(summaries: pl.DataFrame, knowledge: Knowledge) -> pl.Series:
    """Only what is out of the ordinary can be like an attack, since an attack may look ordinary."""
    found = pl.zeros(len(summaries), pl.Boolean, eager=True)
    if knowledge.confirmed is None:
        return found
    rare = (col("as_odd") <= _RARE).fill_null(True) | ((col("surprise") > 0) & IS_CONNECTION)
    rows = summaries.select(pl.arg_where(rare & cues.IS_RANKED)).to_series()
    likeness = knowledge.verdicts.likeness._replace(attacks=knowledge.confirmed)
    alike = (
        likeness.verdicts(portraits.of_summaries(chosen := summaries[rows]), portraits.reaches) > 0
    )
    # An unusual hour that was confirmed keeps its own incident, and is no look-alike of itself.
    itself = knowledge.verdicts.confirmed(signatures(chosen, learned.UNUSUAL))
    return found.scatter(rows, pl.Series(alike) & ~itself)


def judge(assessed: pl.DataFrame, knowledge: Knowledge) -> pl.DataFrame:
    """The rule that scores each summary highest, if any does; `row` is the summary's place.

    Where a verdict or the allow list covers that rule, the best of the others is given as well.
    """
    limits = thresholds.as_columns(knowledge.thresholds)
    # With no match at all, one rule still runs, so that finding nothing gives the columns.
    matches = _matches(assessed, limits) or {UNUSUAL: pl.Series(dtype=pl.UInt32)}
    found = pl.concat(
        _score(assessed, rows, name, limits, knowledge.allow) for name, rows in matches.items()
    )
    cover = (
        pl.when("allowed").then(ALLOWED).when(knowledge.verdicts.dismissed(found)).then(DISMISSED)
    )
    found = found.with_columns(cover=cover.otherwise(OPEN).cast(pl.UInt8)).drop("allowed")
    best = _best(found)
    covered = best.filter(col("cover") != OPEN).select("row", hidden_by="cover")
    if covered.is_empty():
        return best
    # A weak remainder must not take the place of what the analyst has just dismissed.
    worth_telling = (col("hidden_by") == ALLOWED) | (col("score") >= Severity.MEDIUM.floor)
    others = found.join(covered, on="row", maintain_order="left").filter(
        col("cover") < col("hidden_by"), ~col("rule").is_in([UNUSUAL, ODD_CHANNEL]), worth_telling
    )
    least_covered = others.filter(col("cover") == col("cover").min().over("row"))
    return pl.concat([best, _best(least_covered.drop("hidden_by"))])


def collect(
    assessed: pl.DataFrame, judged: pl.DataFrame, detail: int | None, apart: Sequence[str] = ()
) -> Findings:
    """What must travel on for the judged summaries to become incidents.

    Findings that differ in the columns `apart` each keep their own witnesses and details.
    """
    days = Groups(digest("day", *judged[["case", "cover", *apart]], judged["hour"] // 24))
    leading = judged[days.argmin(judged.select(-CLAIM).to_series(), ties=precedence(judged))]
    witnesses = assessed.drop(leading.columns, strict=False)[leading["row"]].hstack(leading)
    rows = judged.select(*_BUCKET, *apart, *_DETAILS, "score", *_AMOUNTS)
    return Findings(trim(rows, detail, apart), witnesses.drop("row"))


def precedence(rows: pl.DataFrame) -> pl.Series:
    """Orders summaries of equal score: the busiest first, and then by key."""
    return -rows["flows"].cast(pl.Int64).clip(0, 1 << 22) * (1 << 40) + (
        rows["key"] % (1 << 40)
    ).cast(pl.Int64)


def trim(rows: pl.DataFrame, detail: int | None, apart: Sequence[str] = ()) -> pl.DataFrame:
    """Keep `detail` rows of each case and hour, and one without details that sums the rest.

    The best row of each of the first `detail` destinations is kept as well, so that a few hosts
    with many ports do not hide the others. The summing row has a destination only if it hides none.
    Trimming trimmed parts gives the same as trimming the whole.
    """
    buckets = Groups(digest("bucket", *rows[["case", "cover", "hour", *apart]]))
    sizes = buckets.sum(rows["key"].is_not_null())
    if detail is None or not (sizes > detail).any():
        return rows
    crowded = buckets.spread(sizes > detail)
    ordered = rows.filter(crowded).sort(
        col("key").is_null(), -col("score"), -col("flows").cast(pl.Int64), "key"
    )
    bucket = digest("bucket", *ordered[["case", "cover", "hour", *apart]])
    place = digest("place", bucket, ordered["dst_ip"].fill_null(0))
    ranks = pl.DataFrame({"bucket": bucket, "first": place.is_first_distinct()})
    among_best = (pl.int_range(pl.len()).over("bucket") < detail) | (
        col("first") & (col("first").cum_sum().over("bucket") <= detail)
    )
    kept = ranks.select(among_best).to_series() & ordered["key"].is_not_null()
    shown = place.is_in(place.filter(kept).implode())
    rest = (
        ordered.with_columns(shown=shown)
        .filter(~kept)
        .group_by(*_BUCKET, *apart, "events")
        .agg(
            col("flows", "sent", "received").sum(),
            col("first").min(),
            col("last", "score").max(),
            pl.when(col("shown").all()).then(col("dst_ip").min()),
        )
    )
    return pl.concat([rows.filter(~crowded), ordered.filter(kept), rest], how="diagonal")


def _best(found: pl.DataFrame) -> pl.DataFrame:
    """Whatever another rule names is judged as that, however unusual it is."""
    claim = found.select(CLAIM * (col("rule") != UNUSUAL)).to_series()
    return found[Groups(found["key"]).argmin(-claim, ties=found["rule"])]


class _Plan(NamedTuple):
    """Some expressions, and the columns and thresholds that they read."""

    expressions: list[pl.Expr]
    columns: list[str]
    limits: list[str]

    @classmethod
    def of(cls, expressions: list[pl.Expr]) -> "_Plan":
        read = {name for each in expressions for name in each.meta.root_names()}
        limits = read & thresholds.THRESHOLDS.keys()
        return cls(expressions, sorted(read - limits), sorted(limits))

    def run(self, assessed: pl.DataFrame, rows: pl.Series, limits: Limits) -> pl.DataFrame:
        chosen = assessed[self.columns]
        chosen = (
            chosen if len(rows) == len(chosen) else chosen[rows] if len(rows) else chosen.clear()
        )
        plan = chosen.lazy().with_columns(limits[name] for name in self.limits)
        return plan.select(self.expressions).collect(engine="in-memory")


def _matches(assessed: pl.DataFrame, limits: Limits) -> dict[str, pl.Series]:
    """The rows that meet each rule's condition. A rule is tried only on its own topics."""
    matches: dict[str, pl.Series] = {}
    for topic in assessed["topic"].unique().sort():
        if (plan := _conditions(topic)).expressions:
            rows = (assessed["topic"] == topic).arg_true()
            for holds in plan.run(assessed, rows, limits):
                if holds.any():
                    earlier = matches.get(holds.name, rows.clear())
                    matches[holds.name] = earlier.append(rows.filter(holds)).sort()
    return matches


@cache
def _conditions(topic: str) -> _Plan:
    rules = {name: rule for name, rule in CATALOGUE.items() if topic in rule.topics}
    return _Plan.of([rule.when.alias(name) for name, rule in rules.items()])


@cache
def _finding(name: str) -> _Plan:
    """The columns of a rule's findings, then those for its keys, its signs and their points."""
    rule = CATALOGUE[name]
    signs = list(enumerate(signs_of(rule)))
    return _Plan.of(
        [
            *map(col, (*_PLACE, "direction", "hour", *_AMOUNTS[1:])),
            (~IS_CONNECTION).alias("events"),
            (col("period") * rule.paced).alias("pace"),
            (col("request_size") * rule.paced).alias("size"),
            *(
                PLACES.get(each, col(each)).to_physical().alias(f"by {each}")
                for each in _places(rule)
            ),
            *(sign.when.fill_null(False).alias(f"sign {n}") for n, sign in signs),
            *(s.points.alias(f"points {n}") for n, s in signs if isinstance(s.points, pl.Expr)),
        ]
    )


def _places(rule: Rule) -> set[str]:
    return {*rule.subject, *rule.signature, *rule.relatives, "far_address"}


def _score(
    assessed: pl.DataFrame, rows: pl.Series, name: str, limits: Limits, allow: AllowList
) -> pl.DataFrame:
    rule, signs = CATALOGUE[name], signs_of(CATALOGUE[name])
    found = _finding(name).run(assessed, rows, limits)
    holding, points = np.empty((len(signs), len(rows)), bool), np.empty((len(signs), len(rows)))
    for n, sign in enumerate(signs):
        holding[n] = found[f"sign {n}"].to_numpy()
        points[n] = found[f"points {n}"] if isinstance(sign.points, pl.Expr) else sign.points
    bits = np.left_shift(np.uint64(1), np.arange(len(signs), dtype=np.uint64)) @ holding
    nobody = pl.Series(np.zeros(len(found), np.uint64))
    places = {each: words_of(found[f"by {each}"]) for each in _places(rule)}

    def key_of(salt: str, names: tuple[str, ...]) -> pl.Series:
        return digest(salt, nobody, *(word for each in names for word in places[each]))

    case = key_of(rule.family, rule.subject)
    signature = key_of(rule.kind, rule.signature)
    by_address = tuple("far_address" if n == "proven_party" else n for n in rule.signature)
    relative = key_of(f"like {rule.kind}", rule.relatives) if rule.relatives else signature
    own = found[[each for each in found.columns if " " not in each]].with_columns(
        **scores.from_signs(rule.base, signs, holding, points),
        signs=pl.Series(bits),
        rule=pl.lit(name, RULE),
        row=rows,
        case=case,
        route=relative if rule.crowd else case,
        signature=signature,
        by_address=key_of(rule.kind, by_address),
        relative=relative,
        allowed=allow.covers(found, rule.kind),
    )
    return own.filter(col("score") >= rule.least) if rule.least else own
