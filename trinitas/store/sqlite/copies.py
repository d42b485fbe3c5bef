"""Copy a SQLite file while other processes use it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import apsw

from trinitas.files.private_files import open_private
from trinitas.store.sqlite.errors import as_store_errors
from trinitas.store.sqlite.transaction import bind_list

LOCK_TIMEOUT_SECONDS = 15


def uri(path: Path) -> str:
    """Return a path as an address, to which SQLite's options can be added."""
    return f"file:{quote(os.fsencode(path), safe='')}"


@contextlib.contextmanager
def connect(path: Path, *, unchanging: bool = False) -> Iterator[apsw.Connection]:
    """Open an existing file as it is, with no check and no migration.

    An `unchanging` file is read without locks, so no other file appears beside it.
    """
    address = uri(path) + ("?immutable=1" if unchanging else "")
    flags = apsw.SQLITE_OPEN_URI | (apsw.SQLITE_OPEN_READONLY if unchanging else apsw.SQLITE_OPEN_READWRITE)
    with as_store_errors(path), contextlib.closing(apsw.Connection(address, flags=flags)) as connection:
        connection.set_busy_timeout(LOCK_TIMEOUT_SECONDS * 1000)
        connection.convert_binding = bind_list
        yield connection


def make(source: Path, copy: Path) -> None:
    """Copy one snapshot of a database into a single file, with no write-ahead log."""
    os.close(open_private(copy, os.O_CREAT | os.O_TRUNC | os.O_WRONLY))
    with connect(source) as original, connect(copy) as target:
        with target.backup("main", original, "main") as backup:
            backup.step()
        target.pragma("journal_mode", "delete")
