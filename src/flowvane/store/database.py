"""Opening a state folder, and transactions on it."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from flowvane.errors import FlowvaneError

FORMAT_VERSION = 3

_APPLICATION_ID = int.from_bytes(b"FLVN")
_PATIENCE_SECONDS = 60
#: After a large transaction, the journal is cut back to this size.
_JOURNAL_BYTES = 16 << 20


def database_of(folder: Path) -> Path:
    return folder / "state.sqlite"


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    held = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield
    finally:
        os.close(held)


def schema() -> str:
    return files(__package__).joinpath("schema.sql").read_text()


def any_of(values: Iterable[object]) -> str:
    """Many values as one parameter, for `IN (SELECT value FROM json_each(?))`."""
    return json.dumps(list(values))


class DamagedError(FlowvaneError):
    """SQLite cannot read some part of the database."""


class State:
    """One connection to a state folder. Each thread opens its own."""

    def __init__(
        self, folder: str | os.PathLike[str], create: bool = False, upgrade: bool = True
    ) -> None:
        """Without `upgrade`, an earlier format is left as it is, and is fit only to be copied."""
        self.folder = Path(folder)
        path = database_of(self.folder)
        if self.folder.is_file():
            raise FlowvaneError(f"{self.folder} is a file; --state takes a folder")
        if create and not path.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _one_at_a_time(self.folder), self._explained():
                if not path.exists():
                    self._create(path)
        if not path.exists():
            raise FlowvaneError(
                f"{self.folder} holds no state; `flowvane watch` or `scan --state` starts one"
            )
        if not path.stat().st_size:
            raise FlowvaneError(
                f"{path} has been emptied; restore it from a backup, or delete it to start again"
            )
        with self._explained():
            self._connect(path)
            self._check_format(upgrade)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._db.close()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row; None without a row."""
        return next((row[0] for row in self.rows(sql, *values)), None)

    def each(self, sql: str, values: Iterable[Sequence[object]]) -> None:
        with self._explained():
            self._db.executemany(sql, values)

    def script(self, sql: str) -> None:
        """Run several statements. Unlike `executescript`, this does not end a transaction."""
        for statement in sql.split(";\n"):
            self.rows(statement)

    def shrink(self) -> None:
        """Give free pages back to the disk. An upgraded folder keeps them, for later rows."""
        with self._explained():
            self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint")

    def copy_to(self, path: str) -> None:
        """Fill an empty file with the database as of one moment. No writer has to wait."""
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            self._db.backup(copy)

    def fact(self, name: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM facts WHERE name = ?", name)
        return default if stored is None else json.loads(stored)

    def note(self, **facts: object) -> None:
        values = ((name, json.dumps(value)) for name, value in facts.items())
        self.each("INSERT OR REPLACE INTO facts VALUES (?, ?)", values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the changes inside, or after a crash none. An inner one joins the outer."""
        if self._db.in_transaction:
            yield
            return
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read as of one moment, without waiting for a writer."""
        self.rows("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()

    @contextmanager
    def sole_intake(self) -> Iterator[None]:
        """Hold the right to take in flows. The system frees it when the process dies."""
        with self._explained(), closing(self._lock()) as lock:
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                raise FlowvaneError(
                    f"another `flowvane watch` or `scan --state` is writing to {self.folder}; "
                    "stop it, or give this one a folder of its own"
                ) from None
            yield

    def _lock(self) -> sqlite3.Connection:
        path = self.folder / "writer.lock"
        if not path.exists():
            path.touch(mode=0o600)
        return sqlite3.connect(path, timeout=0.2, isolation_level=None)

    def _check_format(self, upgrade: bool) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise FlowvaneError(f"{database_of(self.folder)} is not Flowvane's state")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise FlowvaneError(
                f"{self.folder} has format version {version}, from a newer Flowvane; "
                f"this one reads up to version {FORMAT_VERSION}, so upgrade it"
            )
        if upgrade and version < FORMAT_VERSION:
            with _one_at_a_time(self.folder):
                self._upgrade()

    def _upgrade(self) -> None:
        from flowvane.store.migration import upgrade

        # Another process may have done it meanwhile. An older one must not still be writing.
        if (version := self.value("PRAGMA user_version")) < FORMAT_VERSION:
            with self.sole_intake(), self.transaction():
                upgrade(self, version)
                self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _connect(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)
        self._db.row_factory = sqlite3.Row
        # By default, Debian's SQLite writes zeros over every page that is freed.
        self._db.executescript(
            f"""PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;
            PRAGMA journal_size_limit = {_JOURNAL_BYTES}"""
        )

    def _create(self, path: Path) -> None:
        """The database gets its name only once it is whole, so an empty one is always damage."""
        if not any(self.folder.iterdir()):
            self.folder.chmod(0o700)
        unfinished = path.with_suffix(".new")
        unfinished.unlink(missing_ok=True)
        unfinished.touch(mode=0o600)  # SQLite gives its journal the same mode
        self._connect(unfinished)
        with closing(self._db):
            self._db.executescript(
                f"""PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL;
                PRAGMA journal_mode = OFF; BEGIN; {schema()}
                PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
                COMMIT; PRAGMA journal_mode = WAL"""
            )
        unfinished.rename(path)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                cause = f"{error}. Free some disk space and start again; nothing stored is lost"
            elif code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedError(
                    f"cannot use the state in {self.folder}: its database is damaged ({error})"
                ) from None
            elif code.startswith(("SQLITE_BUSY", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                cause = str(error)
            else:
                raise
            raise FlowvaneError(f"cannot use the state in {self.folder}: {cause}") from None
