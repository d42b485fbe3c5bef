"""Turn SQLite's errors into messages that name the cause and the fix."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import apsw

from trinitas.errors import StoreError
from trinitas.store.database import DamagedStore

_MESSAGES: dict[type[apsw.Error], str] = {
    apsw.BusyError: "is locked by another process, which may be suspended. Resume or end it, and try again.",
    apsw.FullError: "cannot grow: the disk is full. Free some space and try again.",
    apsw.ReadOnlyError: "cannot be written. Check the permissions of the file and of its folder.",
    apsw.CantOpenError: "cannot be opened. Check the path, and the permissions of the file and its folder.",
    apsw.IOError: "could not be read or written. Check the disk and its free space.",
    apsw.NotADBError: "is not a Trinitas database, or its header is damaged. Restore a backup, or move it.",
    apsw.CorruptError: "is damaged ({error}). Restore a backup, or move the file away to start afresh.",
}


@contextlib.contextmanager
def as_store_errors(path: Path) -> Iterator[None]:
    """Raise `StoreError` for the failures that a user can fix. Bugs pass through unchanged."""
    try:
        yield
    except apsw.Error as error:
        if type(error) not in _MESSAGES:
            raise
        kind = DamagedStore if isinstance(error, apsw.CorruptError | apsw.NotADBError) else StoreError
        raise kind(f"{path} {_MESSAGES[type(error)].format(error=error)}") from error


@contextlib.contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Raise `StoreError` if the database's file or folder cannot be made or read."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be used: {error.strerror or error}.") from error
