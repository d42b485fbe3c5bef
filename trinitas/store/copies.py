"""Whole copies of a database, made and put back while other processes use it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import apsw

from trinitas.errors import StoreError
from trinitas.files.private_files import open_private
from trinitas.store import meta, migrations
from trinitas.store.database import Damaged, Database, explained

PATIENCE_SECONDS = 15


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[apsw.Connection]:
    flags = apsw.SQLITE_OPEN_READWRITE  # a missing file is not created
    with explained(path), contextlib.closing(apsw.Connection(str(path), flags=flags)) as connection:
        connection.set_busy_timeout(PATIENCE_SECONDS * 1000)
        yield connection


def make(source: Path, copy: Path) -> None:
    """From one snapshot, so it holds up no writer. The copy is a single file, with no log."""
    os.close(open_private(copy, os.O_CREAT | os.O_TRUNC | os.O_WRONLY))
    with _opened(source) as original, _opened(copy) as target:
        with target.backup("main", original, "main") as backup:
            backup.step()
        target.pragma("journal_mode", "delete")


def verify(path: Path) -> int:
    """Check every page and index, FTS5's too, and give the number of memories."""
    with _opened(path) as connection:
        if not migrations.format_of(connection, path):
            raise StoreError(f"{path} is empty, not a Trinitas database.")
        if (verdict := connection.execute("PRAGMA integrity_check(1)").get) != "ok":
            raise apsw.CorruptError(" ".join(str(verdict).split()))
        return int(connection.execute("SELECT count(*) FROM memories").get)


def put_back(staged: Path, live: Path, keep_old: Callable[[], object]) -> None:
    """Fill `live` from `staged` in one transaction, so that running servers carry on with what is restored.

    `keep_old` is called once no other process can write. The tokens stay as they are: a revoked one must not
    come back.
    """
    if not live.exists():
        Database(live, PATIENCE_SECONDS).close()
    tokens = []
    with contextlib.suppress(Damaged), _opened(live) as connection:
        if migrations.format_of(connection, live):
            tokens = connection.execute("SELECT * FROM tokens").fetchall()
    with contextlib.closing(Database(staged, PATIENCE_SECONDS)) as migrated, migrated.write() as tx:
        tx.execute("DELETE FROM tokens")
        tx.executemany("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", tokens)
        meta.put(tx, "restore", int.from_bytes(os.urandom(7)))
    with _opened(staged) as source, _opened(live) as target, target.backup("main", source, "main") as backup:
        backup.step(1)
        keep_old()
        backup.step()
