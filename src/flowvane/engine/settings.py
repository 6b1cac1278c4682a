"""What a user can say about how traffic is judged."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self

from flowvane.engine.list_files import ListFiles, Paths
from flowvane.engine.list_files import Pathish as Pathish
from flowvane.features.home import Home
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.lists import AllowList, Indicators
from flowvane.rules.thresholds import checked

if TYPE_CHECKING:
    from flowvane.detector.model import Model

log = logging.getLogger("flowvane")


class Trained(Protocol):
    """What `flowvane.Detector` offers to a scan."""

    @property
    def model(self) -> "Model": ...


@dataclass(frozen=True)
class Settings:
    home: Home | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)
    #: Where the lists came from, as the files stood when they were read.
    allow_files: ListFiles = field(default_factory=ListFiles)
    indicator_files: ListFiles = field(default_factory=ListFiles)

    @classmethod
    def parse(
        cls,
        home: str | Iterable[str] | None = None,
        model: "Pathish | Trained | None" = None,
        allow: Paths = None,
        indicators: Paths = None,
        thresholds: Mapping[str, float] | None = None,
    ) -> Self:
        networks = [home] if isinstance(home, str) else list(home or ())
        classifier = None if model is None else _flow_model(model).at_home(networks)
        networks = classifier.recipe.home if classifier else networks
        allow_files, indicator_files = ListFiles.at(allow), ListFiles.at(indicators)
        knowledge = Knowledge(
            classifier=classifier,
            allow=AllowList.read(*allow_files.paths),
            indicators=_indicators(indicator_files),
            thresholds=checked(thresholds or {}),
        )
        if classifier:
            from flowvane.detector.recalibration import Calibrator

            knowledge = replace(knowledge, calibrator=Calibrator(classifier))
        return cls(
            Home.parse(networks) if networks else None, knowledge, allow_files, indicator_files
        )

    def lists_on_disk(self) -> tuple[ListFiles, ListFiles]:
        """How the files stand now, for one `stat` each. The value differs after every edit."""
        return self.allow_files.again(), self.indicator_files.again()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for settings that judge alike, apart from their lists."""
        known, model = self.knowledge, b""
        if known.classifier:
            from flowvane.detector import model_file

            model = model_file.to_bytes(known.classifier)
        return hashlib.sha256(
            repr((self.home, sorted(known.thresholds.items()))).encode() + model
        ).hexdigest()

    def reloaded(self) -> Self:
        """These settings with the lists read again.

        A file that is now faulty raises FlowvaneError, and one that cannot be opened OSError.
        Each list's `fingerprint` tells whether its entries changed.
        """
        allow_files, indicator_files = self.lists_on_disk()
        knowledge = self.knowledge
        if self.allow_files.rereadable:
            knowledge = replace(knowledge, allow=AllowList.read(*allow_files.paths))
        if self.indicator_files.rereadable:
            knowledge = replace(knowledge, indicators=_indicators(indicator_files))
        return replace(
            self, knowledge=knowledge, allow_files=allow_files, indicator_files=indicator_files
        )


def _indicators(files: ListFiles) -> Indicators:
    indicators = Indicators.read(*files.paths)
    for warning in indicators.warnings:
        log.warning(warning)
    return indicators


def _flow_model(given: "Pathish | Trained") -> "Model":
    from flowvane.detector import model_file

    model = model_file.load(given) if isinstance(given, str | os.PathLike) else given.model
    model.require_kind("flows")
    return model
