"""Copying a state folder's database while others write to it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.files import replacing
from flowvane.store.database import State


def back_up(folder: Path, target: Path) -> None:
    """Write the state as of one moment to a private file, which is replaced only by a sound copy.

    A folder of an earlier format is copied as it is, so that its own release can go back to it.
    """
    with State(folder, upgrade=False) as state:
        if target.exists() and not target.is_file():
            raise FlowvaneError(f"{target} is not a file; a backup cannot be written to it")
        if target.resolve().is_relative_to(folder.resolve()):
            raise FlowvaneError(f"{target} is inside the state folder; keep the backup elsewhere")
        with replacing(target, private=True) as draft:
            try:
                state.copy_to(draft.name)
                sound = _is_sound(Path(draft.name))
            except sqlite3.Error as error:
                raise FlowvaneError(f"cannot back up {folder} to {target}: {error}") from None
            if not sound:
                raise FlowvaneError(f"the database in {folder} is damaged; no backup was written")


def _is_sound(copy: Path) -> bool:
    # Opened as immutable, it gets no journal files beside it.
    with closing(sqlite3.connect(f"{copy.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
