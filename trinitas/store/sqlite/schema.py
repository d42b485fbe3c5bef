"""Recognise a SQLite file as ours, and bring it to the current format."""

import time
from pathlib import Path

import apsw

from trinitas.errors import StoreError
from trinitas.store import migrations
from trinitas.store.sqlite import copies

APPLICATION_ID = int.from_bytes(b"Trin")
CHECK_SECONDS = 0.02
WAL_SWITCH_SECONDS = 10.0
LARGEST_COPY_IN_RAM = 200 * 2**20


class NeedsWriting(StoreError):
    """A file has to be set up or migrated, and its connection cannot write."""


def prepare(connection: apsw.Connection, path: Path, check: bool) -> None:
    """Leave the file ready for use, or raise without having changed it."""
    with connection:
        found = format_of(connection, path)
    if connection.readonly("main") and not _is_ready(connection, found):
        raise NeedsWriting(f"{path} cannot be written. Check the permissions of the file and of its folder.")
    if not found:
        path.chmod(0o600)  # somebody else may have made the empty file
        connection.pragma("auto_vacuum", "incremental")  # it can be chosen only before the first write
    elif check:
        _look_for_damage(connection)
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0)
    _switch_to_wal(connection)
    if found < migrations.current_format():
        _upgrade(connection, path)


def in_current_format(connection: apsw.Connection, path: Path) -> apsw.Connection:
    """Return the connection, or a migrated copy in RAM of a file that the disk has no room to migrate."""
    found = format_of(connection, path)
    if found == migrations.current_format():
        return connection
    if not found or path.stat().st_size > LARGEST_COPY_IN_RAM:
        raise NeedsWriting(f"{path} has to be set up or migrated, and cannot be written.")
    copy = apsw.Connection(":memory:")
    copy.convert_binding = connection.convert_binding
    with copy.backup("main", connection, "main") as backup:
        backup.step()
    _run_steps(copy, path, found)
    return copy


def check_current(connection: apsw.Connection, path: Path) -> None:
    """Raise if another process has migrated the file to a newer format."""
    found = connection.execute("PRAGMA user_version").get
    if found != migrations.current_format():
        raise migrations.too_new(path, found)


def format_of(connection: apsw.Connection, path: Path) -> int:
    """The file's format, or 0 if it is empty. Raises if it is another program's, or too new."""
    owner, found = connection.pragma("application_id"), int(connection.pragma("user_version"))
    if not (owner or found or connection.execute("SELECT count(*) FROM sqlite_schema").get):
        return 0
    if owner != APPLICATION_ID or found < 1:
        raise StoreError(f"{path} is another program's database, not Trinitas's. Choose another path.")
    if found > migrations.current_format():
        raise migrations.too_new(path, found)
    return found


def _is_ready(connection: apsw.Connection, found: int) -> bool:
    """Whether a file of this format can be used as it is. A backup that was copied into place has no log."""
    return found == migrations.current_format() and connection.pragma("journal_mode") == "wal"


def _look_for_damage(connection: apsw.Connection) -> None:
    """Check as much of the file as start-up can afford. Damage beyond that is reported when it is met."""
    deadline = time.thread_time() + CHECK_SECONDS
    connection.set_progress_handler(lambda: time.thread_time() > deadline, 200)
    try:
        verdict = connection.execute("PRAGMA quick_check(1)").get
    except apsw.InterruptError:
        return
    finally:
        connection.set_progress_handler(None)
    if verdict != "ok" and time.thread_time() <= deadline:
        raise apsw.CorruptError(" ".join(str(verdict).split()))


def _switch_to_wal(connection: apsw.Connection) -> None:
    # When processes race to do this, SQLite fails one of them at once instead of calling its busy handler.
    deadline = time.monotonic() + WAL_SWITCH_SECONDS
    while True:
        try:
            connection.pragma("journal_mode", "wal")
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _upgrade(connection: apsw.Connection, path: Path) -> None:
    connection.transaction_mode = "IMMEDIATE"
    with connection:
        found = format_of(connection, path)  # another process may have been quicker
        if 0 < found < migrations.current_format():
            _back_up(path, path.with_name(f"{path.name}.format{found}.bak"))
        _run_steps(connection, path, found)


def _run_steps(connection: apsw.Connection, path: Path, found: int) -> None:
    scripts = migrations.STEPS[found - 1 :] if found else [_schema()]
    for script in scripts:
        try:
            connection.execute(script).fetchall()
        except (apsw.SQLError, apsw.ConstraintError) as error:
            raise StoreError(f"{path} could not be migrated and stays in format {found}: {error}") from error
    connection.pragma("application_id", APPLICATION_ID)
    connection.pragma("user_version", migrations.current_format())


def _back_up(path: Path, copy: Path) -> None:
    """Copy the file before it is migrated. The caller holds the write lock, so nothing can be missing."""
    partial = copy.with_name(copy.name + ".partial")
    try:
        copies.make(path, partial)
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)  # it may have filled the disk


def _schema() -> str:
    in_wheel = Path(__file__).with_name("schema.sql")
    in_checkout = Path(__file__).parents[3] / "schema.sql"
    return (in_wheel if in_wheel.exists() else in_checkout).read_text(encoding="utf-8")
