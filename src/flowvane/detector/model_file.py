"""The model file: a trained model's arrays, packed with its recipe and its summary."""

import io
import os
import types
import typing
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flowvane.detector import packing
from flowvane.detector.arrays import Arrays, nest, part, require, take
from flowvane.detector.encoding import Encoding
from flowvane.detector.memory import Memory
from flowvane.detector.methods import method_named
from flowvane.detector.methods.base import Task
from flowvane.detector.model import INPUT_KINDS, Model, Recipe, Summary
from flowvane.errors import FlowvaneError
from flowvane.files import replacing

_LARGEST = float(np.finfo(np.float32).max)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """A model holds training rows, so only its owner may read the file."""
    with replacing(path, private=True) as stream:
        stream.write(to_bytes(model))


def load(path: str | os.PathLike[str]) -> Model:
    with Path(path).open("rb") as stream:
        try:
            return _read(stream)
        except FlowvaneError as error:
            raise FlowvaneError(f"{path}: {error}") from None


def to_bytes(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    arrays = {
        **nest("method", model.method.to_arrays()),
        **nest("memory", model.memory._asdict()),
        "threshold": np.array(model.threshold),
        "fingerprints": model.fingerprints,
    }
    if len(model.hosts):
        arrays["hosts"] = model.hosts
    return packing.pack(
        arrays,
        recipe=asdict(model.recipe),
        summary=asdict(model.summary),
        features=model.encoding.vocabularies,
        usual=model.encoding.usual,
    )


def from_bytes(content: bytes) -> Model:
    return _read(io.BytesIO(content))


def _read(stream: BinaryIO) -> Model:
    with packing.damage_explained():
        return _model(*packing.unpack(stream))


def _model(manifest: dict[str, Any], arrays: Arrays) -> Model:
    if manifest["version"] == 1:
        manifest["recipe"]["home"] = []
    recipe = _checked(manifest["recipe"], Recipe, "the recipe")
    summary = _checked(manifest["summary"], Summary, "the summary")
    features = _checked(manifest["features"], dict[str, list[str] | None], "the features")
    require(summary.input_kind in INPUT_KINDS, "its kind of input is not known")
    require(features and features.keys() <= set(summary.columns), "its features are not listed")
    require(all(len(set(v)) == len(v) for v in features.values() if v), "a value has two codes")
    require(0 < recipe.false_alarm_rate < 1 and recipe.seed >= 0, "a setting is out of range")
    usual = _checked(manifest.get("usual", {}), dict[str, float], "the usual values")
    require(
        all(abs(value) <= _LARGEST for value in usual.values()), "a usual value is not a number"
    )
    require(
        not any(usual.get(n) for n, v in features.items() if v is not None), "a code is unknown"
    )
    encoding = Encoding(features, usual)
    task = Task(encoding.cardinalities, len(summary.classes), recipe.seed)
    return Model(
        recipe,
        summary,
        encoding,
        method_named(recipe.method).from_arrays(part("method", arrays), task),
        take(arrays, "threshold", np.float64).item(),
        Memory.from_arrays(part("memory", arrays), task),
        take(arrays, "fingerprints", np.uint64, None),
        take(arrays, "hosts", np.uint64, None) if "hosts" in arrays else np.empty(0, np.uint64),
    )


def _checked(value: Any, kind: Any, name: str) -> Any:
    """A value from JSON, if it has the annotated type; a dataclass is built from its fields."""
    if is_dataclass(kind) and callable(kind):
        return kind(*(_checked(value[f.name], f.type, f.name) for f in fields(kind)))
    require(_has_type(value, kind), f"{name} has the wrong type")
    return value


def _has_type(value: Any, kind: Any) -> bool:
    container, inner = typing.get_origin(kind), typing.get_args(kind)
    if container is None:
        return isinstance(value, kind)
    if container is types.UnionType:
        return any(_has_type(value, option) for option in inner)
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, container) and all(_has_type(item, inner[-1]) for item in items)
