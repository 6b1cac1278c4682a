"""What a user can say about how traffic is judged."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from flowvane.features.home import Home
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.lists import AllowList, Indicators

if TYPE_CHECKING:
    from flowvane.detector.model import Model

Pathish = str | os.PathLike[str]


class Trained(Protocol):
    """What `flowvane.Detector` offers to a scan."""

    @property
    def model(self) -> "Model": ...


@dataclass(frozen=True)
class Settings:
    home: Home | None = None
    knowledge: Knowledge = field(default_factory=Knowledge)

    @classmethod
    def parse(
        cls,
        home: str | Iterable[str] | None = None,
        model: "Pathish | Trained | None" = None,
        allow: Pathish | None = None,
        indicators: Pathish | None = None,
    ) -> Self:
        networks = [home] if isinstance(home, str) else list(home or ())
        knowledge = Knowledge(
            classifier=None if model is None else _flow_model(model),
            allow=AllowList.read(Path(allow)) if allow else AllowList(),
            indicators=Indicators.read(Path(indicators)) if indicators else Indicators(),
        )
        return cls(Home.parse(networks) if networks else None, knowledge)


def _flow_model(given: "Pathish | Trained") -> "Model":
    from flowvane.detector import model_file

    model = model_file.load(given) if isinstance(given, str | os.PathLike) else given.model
    model.require_kind("flows")
    return model
