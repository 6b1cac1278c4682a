"""What is ordinary on this network, learnt from its own traffic.

Attacks can be most of the rows, so the baseline never counts rows. It learns from a sample of
*distinct* summaries, leaves out any that a rule names, and then leaves out its own outliers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane import ports
from flowvane.adaptation.anchor import Absorber, Anchor
from flowvane.detector.arrays import Arrays, nest, part, take
from flowvane.detector.normal import NormalModel
from flowvane.features import encoding
from flowvane.features.keys import Groups, digest
from flowvane.features.scopes import FROM_INSIDE, FRUITLESS

Floats = NDArray[np.float32]

SAMPLE = 20_000
#: With fewer summaries than this, nothing can be called unusual.
FEWEST = 30
_OUTLIERS = 0.02
_NOVEL = 0.005
#: The threshold is this many times the novelty that nearly all ordinary summaries stay under.
_MARGIN = 2
_FIRST_EPHEMERAL = 32_768

#: What a sample keeps of each summary besides its features, so that a drift can say what moved.
WHEREABOUTS = (
    "channel", "flow_key", "src_ip", "src_port", "dst_ip", "port", "proto", "direction", "domain",
    "evidence", "flows", "sent", "received", "first", "last",
)  # fmt: skip


def sample(profiles: pl.DataFrame) -> pl.DataFrame:
    """One summary for each `likeness`, up to `SAMPLE`, chosen by content alone.

    Sampling samples of parts gives the sample of the whole.
    """
    alike = Groups(profiles["likeness"])
    chosen = pl.Series("row", alike.argmin(profiles["key"], ties=profiles["hour"]))
    order = profiles["likeness"].gather(chosen)
    rows = pl.DataFrame([chosen, order]).bottom_k(SAMPLE, by="likeness").sort("likeness")
    return profiles[rows["row"]]


def with_likeness(profiles: pl.DataFrame) -> pl.DataFrame:
    """Add a key that is equal for summaries in which one host does much the same in one hour."""
    sizes = (
        (col(name).cast(pl.Float32).log1p()).cast(pl.Int8) for name in ("flows", "sent", "received")
    )
    # Whoever makes a failed attempt, and on whichever port, it is the same thing.
    traits = profiles.lazy().select(
        pl.when(~FRUITLESS).then("src_ip").otherwise(0),
        pl.when(~FRUITLESS & ~ports.UNNAMED).then("port").otherwise(0),
        "proto",
        "hour",
        *sizes,
    )
    return profiles.with_columns(digest("likeness", *traits.collect(engine="in-memory")))


def _all_but(novelty: Floats, share: float) -> float:
    """A high quantile, lowered in a small sample so that it does not rest on one or two rows."""
    return float(np.quantile(novelty, 1 - np.clip(8 / len(novelty), share, 0.1)))


def describe(summaries: pl.DataFrame) -> pl.DataFrame:
    """What a baseline looks at: the features, and the `service` where an inside host used one."""
    used = FROM_INSIDE & ~FRUITLESS & (col("port") < _FIRST_EPHEMERAL)
    service = pl.when(used).then(col("proto").cast(pl.Int32) * 65_536 + col("port"))
    return encoding.encode(summaries).hstack(summaries.select(service=service))


@dataclass(frozen=True)
class Baseline:
    """Rows given to it are those of `describe`."""

    model: NormalModel
    #: The novelty beyond which a summary is unusual.
    threshold: float
    #: Each feature's median.
    typical: Floats
    services: NDArray[np.int32]

    @classmethod
    def fit(cls, ordinary: pl.DataFrame) -> Self | None:
        if len(ordinary) < FEWEST:
            return None
        rows, services = encoding.matrix(ordinary), ordinary["service"]
        centres = int(np.clip(len(rows) // 40, 3, 48))
        rough = NormalModel.fit(rows, n_centres=centres).novelty(rows)
        core = rows[rough <= _all_but(rough, _OUTLIERS)]
        model = NormalModel.fit(core, n_centres=centres)
        threshold = max(_MARGIN * _all_but(model.novelty(core), _NOVEL), 8.0)
        known = services.drop_nulls().unique().sort().to_numpy()
        return cls(model, threshold, np.median(rows, axis=0), known)

    def as_anchor(self) -> Anchor:
        """It passes only what is well under the threshold, so nothing borderline is absorbed."""
        return Anchor(self.model, self.threshold / _MARGIN)

    def absorbing(self, passed: pl.DataFrame) -> Self:
        """With units for recent summaries that are in no incident, and that it passes itself."""
        absorber = Absorber(self.as_anchor())
        absorber.offer(encoding.matrix(passed))
        return replace(self, model=absorber.grown(FEWEST) or self.model)

    def assess(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row's `surprise`, in doublings of novelty past the threshold, and `new_service`."""
        excess = self.model.novelty(encoding.matrix(rows)) / np.float32(self.threshold)
        return rows.select(
            surprise=pl.Series(np.log2(np.maximum(excess, 0.5))).round(2),
            new_service=~col("service").is_in(pl.Series(self.services).implode()).fill_null(True),
        )

    def finds_novel(self, rows: pl.DataFrame, beyond: float = 0) -> pl.Series:
        return self.assess(rows).select((col("surprise") > beyond) | col("new_service")).to_series()

    def to_arrays(self) -> Arrays:
        own = {
            "threshold": np.array([self.threshold]),
            "typical": self.typical,
            "services": self.services,
        }
        return own | nest("normal", self.model.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            NormalModel.from_arrays(part("normal", arrays), len(encoding.NAMES)),
            float(take(arrays, "threshold", np.float64, 1)[0]),
            take(arrays, "typical", np.float32, len(encoding.NAMES)),
            take(arrays, "services", np.int32, None),
        )
