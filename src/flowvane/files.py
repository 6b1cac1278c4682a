"""Writing a file so that a failure leaves what was there before."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from flowvane.errors import FlowvaneError

_drafts: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str], private: bool = False) -> Iterator[BinaryIO]:
    """Open `path` for writing. The new content takes its place only once it is complete.

    A `private` file is its owner's alone from the start. Any other keeps the mode that it had.
    """
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device cannot be swapped
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise FlowvaneError(f"{path}: the folder {target.parent} does not exist")
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    _drafts.add(draft)
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            if target.exists() and not private:
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or error.filename == str(draft):
            raise FlowvaneError(f"cannot write {path}: {error.strerror}") from None
        raise
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def discard_drafts() -> None:
    """Remove the files that are still being written, because the process is about to be ended."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
