"""Copy a SQLite file while other processes use it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import apsw

from trinitas.files.private_files import open_private
from trinitas.store.sqlite.errors import as_store_errors

LOCK_TIMEOUT_SECONDS = 15


@contextlib.contextmanager
def connect(path: Path) -> Iterator[apsw.Connection]:
    """Open an existing file as it is, with no check and no migration."""
    flags = apsw.SQLITE_OPEN_READWRITE
    with as_store_errors(path), contextlib.closing(apsw.Connection(str(path), flags=flags)) as connection:
        connection.set_busy_timeout(LOCK_TIMEOUT_SECONDS * 1000)
        yield connection


def make(source: Path, copy: Path) -> None:
    """Copy one snapshot of a database into a single file, with no write-ahead log."""
    os.close(open_private(copy, os.O_CREAT | os.O_TRUNC | os.O_WRONLY))
    with connect(source) as original, connect(copy) as target:
        with target.backup("main", original, "main") as backup:
            backup.step()
        target.pragma("journal_mode", "delete")
