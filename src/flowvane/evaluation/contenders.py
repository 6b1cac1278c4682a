"""What can be replayed: a trained model, or another library's estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flowvane.adaptation.anchor import Anchor
from flowvane.adaptation.policies import Frozen, Policy, Rehearsing, Retrained
from flowvane.adaptation.updates import Adaptive, anchor_of
from flowvane.algorithms.blocks import Floats
from flowvane.detector.encoding import Encoding
from flowvane.detector.methods.learners import LearnerMethod
from flowvane.detector.model import Model, classes_of
from flowvane.detector.normal import NormalModel
from flowvane.evaluation.measures import require_labels
from flowvane.evaluation.outside_estimators import OutsideEstimator
from flowvane.readers.tables import ATTACK, NORMAL, Table

_REFERENCE_ROWS = 2000
_FEWEST_ROWS_BETWEEN_RETRAINS, _MOST_RETRAINS = 2000, 20


@dataclass(frozen=True)
class Contender:
    encoding: Encoding
    classes: list[str]
    anchor: Anchor
    #: Rows whose labels the policy already has.
    labelled: Floats
    #: The attack types that it was trained on.
    attacks: list[str]
    #: Each makes a fresh policy. Only a model can be retrained.
    adaptive: Callable[[np.random.Generator], Policy]
    frozen: Callable[[], Policy]
    retrained: Callable[[int], Policy] | None
    about: dict[str, Any]

    @classmethod
    def of_model(cls, model: Model) -> Self:
        anchor, method = anchor_of(model), model.method

        def adaptive(rng: np.random.Generator) -> Policy:
            if isinstance(method, LearnerMethod):
                return Rehearsing(model, method, rng)
            return Adaptive(model, anchor, rng)

        def retrained(n_rows: int) -> Policy:
            return Retrained(model, max(_FEWEST_ROWS_BETWEEN_RETRAINS, n_rows // _MOST_RETRAINS))

        return cls(
            model.encoding,
            model.summary.classes,
            anchor,
            model.memory.rows,
            list(model.summary.attacks),
            adaptive,
            lambda: Frozen(model),
            retrained,
            model.about,
        )

    @classmethod
    def of_estimator(cls, estimator: Any, stream: Table, training: Table | None) -> Self:
        """With training rows, it learns those first, and every row reaches it scaled.

        Without, rows reach it as they are, and the start of the stream stands in for normal.
        """
        source, classes = training or stream, [NORMAL, ATTACK]
        encoding = Encoding.fit(source.features)
        X = encoding.apply(source.features)
        scaling, labelled, reference, attacks = None, X[:0], X[:_REFERENCE_ROWS], []
        if training:
            names, categories = require_labels(training)
            y = classes_of(categories, classes)
            order = np.random.default_rng(0).permutation(np.flatnonzero(y >= 0))
            labelled, reference = X[order[:_REFERENCE_ROWS]], X[order][y[order] == 0]
            attacks = names.drop_nulls().unique().to_list()
        anchor = Anchor.calibrated(NormalModel.fit(reference), reference)
        if training:
            scaling = anchor.model.scaling
            trained = OutsideEstimator(estimator, scaling)
            trained.learn(X[order], y[order], np.ones(len(order), bool))
            estimator = trained.estimator
        return cls(
            encoding,
            classes,
            anchor,
            labelled,
            attacks,
            lambda _: OutsideEstimator(estimator, scaling),
            lambda: OutsideEstimator(estimator, scaling, learns=False),
            None,
            {"recipe": {"method": type(estimator).__name__}, "training": None},
        )
