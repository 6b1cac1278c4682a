"""How every model is stored: a zip archive of `manifest.json` and raw little-endian arrays.

A model file is one such archive, and so is each model in a state folder. There is no pickle.

>>> manifest, arrays = unpack(io.BytesIO(pack({"widths": np.ones(2)}, note="two units")))
>>> manifest["note"], arrays["widths"].tolist()
('two units', [1.0, 1.0])
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from flowvane.detector.arrays import Arrays, require
from flowvane.errors import FlowvaneError

FORMAT = "flowvane-model"
VERSION = 2
MAX_BYTES = 2**30
#: How every zip archive begins.
SIGNATURE = b"PK\x03\x04"
_MANIFEST = "manifest.json"
#: What zipfile, zlib, json and NumPy raise on damaged input.
_FAULTS = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, OverflowError, RuntimeError,
    TypeError, ValueError,
)  # fmt: skip


def pack(arrays: Arrays, **about: object) -> bytes:
    """`about` goes into the manifest. The same model always gives the same bytes."""
    layouts = {name: [a.dtype.name, a.shape] for name, a in arrays.items()}
    manifest = {"format": FORMAT, "version": VERSION, **about, "arrays": layouts}
    members = {_MANIFEST: json.dumps(manifest, indent=1).encode()}
    members |= {name: a.astype(a.dtype.newbyteorder("<")).tobytes() for name, a in arrays.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def unpack(stream: BinaryIO) -> tuple[dict[str, Any], Arrays]:
    """The manifest and the arrays."""
    if stream.read(len(SIGNATURE)) != SIGNATURE:
        raise FlowvaneError("not a Flowvane model; `flowvane train` makes one")
    with damage_explained(), zipfile.ZipFile(stream) as archive:
        manifest = _manifest(archive)
        layouts = manifest["arrays"]
        require(isinstance(layouts, dict), "the list of arrays has the wrong type")
        return manifest, {name: _array(archive.read(name), *layouts[name]) for name in layouts}


@contextmanager
def damage_explained() -> Iterator[None]:
    """Turn whatever reading a damaged model raises into one plain error."""
    try:
        yield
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
    require(isinstance(manifest["version"], int), "the version has the wrong type")
    if manifest["version"] > VERSION:
        raise FlowvaneError(
            f"the model has format version {manifest['version']}, newer than this release reads "
            f"({VERSION}); upgrade Flowvane"
        )
    return manifest


def _array(content: bytes, type_name: str, shape: list[int]) -> NDArray[Any]:
    dtype = np.dtype(type_name)
    require(dtype.kind in "biuf", f"an array holds {type_name}")
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
