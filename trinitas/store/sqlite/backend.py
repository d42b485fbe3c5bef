"""A SQLite file as the place where a database is kept."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import apsw

from trinitas.errors import StoreError
from trinitas.store import meta
from trinitas.store.database import DamagedStore, FileBackend, Row
from trinitas.store.indexes import FACT_PACKING
from trinitas.store.sqlite import copies, schema
from trinitas.store.sqlite.database import SqliteDatabase
from trinitas.store.sqlite.transaction import SqliteTransaction

_TOKENS = "SELECT * FROM tokens"
_TOMBSTONES = "SELECT ns, source, stamp FROM sources WHERE key IS NULL"
# Formats 1 and 2 have two more numbers in each row of the catalog.
_LENGTHEN_FACTS = "UPDATE catalog SET facts = CAST(facts || zeroblob(8) AS BLOB) WHERE length(facts) = ?"
# What `history.keep_original` kept, which a purged backup lacks.
_ORIGINALS = "SELECT record FROM history WHERE version = 0"
_KEEP_ORIGINAL = """
    INSERT OR IGNORE INTO history SELECT key, 0, ?1 FROM memories
    WHERE id = ?1 ->> 'id' AND version = ?1 ->> 'version'
"""
_IDS = "SELECT id FROM memories UNION ALL SELECT id FROM runs"


class SqliteFile(FileBackend):
    def __init__(self, path: Path) -> None:
        self._path = path

    def open(self, lock_timeout: float, *, check: bool = True, read_only: bool = False) -> SqliteDatabase:
        if read_only:
            with contextlib.suppress(schema.NeedsWriting):
                return SqliteDatabase(self._path, lock_timeout, check=check, read_only=True)
            self.open(lock_timeout).close()  # this sets the file up, or migrates it
        return SqliteDatabase(self._path, lock_timeout, check=check, read_only=read_only)

    def verify(self) -> int:
        with copies.connect(self._path) as connection:
            self._check_is_a_store(connection)
            verdict = connection.execute("PRAGMA integrity_check(1)").get  # it covers FTS5 too
            if verdict != "ok":
                raise apsw.CorruptError(" ".join(str(verdict).split()))
            return int(connection.execute("SELECT count(*) FROM memories").get)

    def copy_to(self, file: Path) -> None:
        copies.make(self._path, file)

    @contextlib.contextmanager
    def read_copy(self) -> Iterator[SqliteTransaction]:
        with copies.connect(self._path, unchanging=True) as connection:
            self._check_is_a_store(connection)
            yield SqliteTransaction(connection, None)

    @contextlib.contextmanager
    def edit_copy(self) -> Iterator[SqliteTransaction]:
        with copies.connect(self._path) as connection:
            connection.pragma("foreign_keys", "on")
            with connection:
                yield SqliteTransaction(connection, None)
                if schema.format_of(connection, self._path) < 3:  # its own release must still read it
                    connection.execute(_LENGTHEN_FACTS, (FACT_PACKING.size,))
                connection.execute("INSERT INTO words (words) VALUES ('rebuild')")
            connection.execute("VACUUM")

    def salvage(self) -> tuple[list[Row], set[str]]:
        if not self._path.exists():
            return [], set()
        return self._rows(_TOMBSTONES), {id for (id,) in self._rows(_IDS)}

    def restore_from(self, file: Path, before: Callable[[], object]) -> None:
        if not self._path.exists():
            self.open(copies.LOCK_TIMEOUT_SECONDS).close()
        tokens, originals = self._rows(_TOKENS), self._rows(_ORIGINALS)
        migrated = SqliteFile(file).open(copies.LOCK_TIMEOUT_SECONDS)
        with contextlib.closing(migrated), migrated.write() as tx:
            tx.execute("DELETE FROM tokens")
            tx.execute_many("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", tokens)
            tx.execute_many(_KEEP_ORIGINAL, originals)
            meta.put(tx, meta.LAST_RESTORE, int.from_bytes(os.urandom(7)))
        with copies.connect(file) as source, copies.connect(self._path) as target:
            # A backup that was copied into place has no log, so the lock would keep `before` out of it.
            with contextlib.suppress(apsw.CorruptError):
                target.pragma("journal_mode", "wal")
            with target.backup("main", source, "main") as backup:
                backup.step(1)  # takes the write lock
                before()
                backup.step()

    def files(self) -> list[Path]:
        possible = (Path(f"{self._path}{suffix}") for suffix in ("-wal", "-shm", ""))
        return [file for file in possible if file.exists()]

    def _check_is_a_store(self, connection: apsw.Connection) -> None:
        if not schema.format_of(connection, self._path):
            raise StoreError(f"{self._path} is empty, not a Trinitas database.")

    def _rows(self, query: str) -> list[Row]:
        """The rows of a query, or none if the file is too damaged to give them."""
        with contextlib.suppress(DamagedStore), copies.connect(self._path) as connection:
            if schema.format_of(connection, self._path):
                return connection.execute(query).fetchall()
        return []
