"""The model file: a zip archive of `manifest.json` and raw little-endian arrays. No pickle."""

import io
import json
import os
import types
import typing
import zipfile
import zlib
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from flowvane.detector.arrays import Arrays, nest, part, require, take
from flowvane.detector.encoding import Encoding
from flowvane.detector.memory import Memory
from flowvane.detector.methods import method_named
from flowvane.detector.methods.base import Task
from flowvane.detector.model import INPUT_KINDS, Model, Recipe, Summary
from flowvane.errors import FlowvaneError
from flowvane.files import replacing

FORMAT = "flowvane-model"
VERSION = 2
MAX_BYTES = 2**30
_MANIFEST = "manifest.json"
#: What zipfile, zlib, json and NumPy raise on damaged input.
_FAULTS = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, OverflowError, RuntimeError,
    TypeError, ValueError,
)  # fmt: skip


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
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": asdict(model.recipe),
        "summary": asdict(model.summary),
        "features": model.encoding.vocabularies,
        "arrays": {name: [a.dtype.name, a.shape] for name, a in arrays.items()},
    }
    members = {_MANIFEST: json.dumps(manifest, indent=1).encode()}
    members |= {name: a.astype(a.dtype.newbyteorder("<")).tobytes() for name, a in arrays.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def from_bytes(content: bytes) -> Model:
    return _read(io.BytesIO(content))


def _read(stream: BinaryIO) -> Model:
    if stream.read(4) != b"PK\x03\x04":
        raise FlowvaneError("not a Flowvane model; `flowvane train` makes one")
    try:
        with zipfile.ZipFile(stream) as archive:
            manifest = _manifest(archive)
            layouts = _checked(manifest["arrays"], dict, "the list of arrays")
            arrays = {name: _array(archive.read(name), *layout) for name, layout in layouts.items()}
        return _model(manifest, arrays)
    except FlowvaneError:
        raise
    except _FAULTS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise FlowvaneError(f"the model is damaged or cut short ({cause})") from None


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise FlowvaneError(f"the model unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise FlowvaneError("an archive, but not a Flowvane model")
    if _checked(manifest["version"], int, "the version") > VERSION:
        raise FlowvaneError(
            f"the model has format version {manifest['version']}, newer than this release reads "
            f"({VERSION}); upgrade Flowvane"
        )
    if manifest["version"] == 1:
        manifest["recipe"]["home"] = []
    return manifest


def _array(content: bytes, type_name: str, shape: list[int]) -> NDArray[Any]:
    dtype = np.dtype(type_name)
    require(dtype.kind in "biuf", f"an array holds {type_name}")
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype).reshape(shape)


def _model(manifest: dict[str, Any], arrays: Arrays) -> Model:
    recipe = _checked(manifest["recipe"], Recipe, "the recipe")
    summary = _checked(manifest["summary"], Summary, "the summary")
    features = _checked(manifest["features"], dict[str, list[str] | None], "the features")
    require(summary.input_kind in INPUT_KINDS, "its kind of input is not known")
    require(features and features.keys() <= set(summary.columns), "its features are not listed")
    require(all(len(set(v)) == len(v) for v in features.values() if v), "a value has two codes")
    require(0 < recipe.false_alarm_rate < 1 and recipe.seed >= 0, "a setting is out of range")
    encoding = Encoding(features)
    task = Task(encoding.cardinalities, len(summary.classes), recipe.seed)
    return Model(
        recipe,
        summary,
        encoding,
        method_named(recipe.method).from_arrays(part("method", arrays), task),
        take(arrays, "threshold", np.float64).item(),
        Memory.from_arrays(part("memory", arrays), task),
        take(arrays, "fingerprints", np.uint64, None),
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
