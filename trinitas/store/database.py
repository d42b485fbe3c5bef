"""One SQLite file, shared by this process's threads and by any number of other processes."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import apsw

from trinitas.errors import StoreError
from trinitas.files.private_files import open_private
from trinitas.store import migrations

Transaction: TypeAlias = apsw.Connection

IDLE_READERS = 8
LONGEST_POLL_SECONDS = 0.004
CLOSE_SECONDS = 1.0
CACHE_KIB = 4000
ROOMY_CACHE_KIB = 48_000
_PRAGMAS = f"""
    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
    PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -{CACHE_KIB};
"""
_DAMAGED = "is damaged ({error}). Restore a backup, or move the file away to start afresh."
_TROUBLE: dict[type[apsw.Error], str] = {
    apsw.BusyError: "is locked by another process, which may be suspended. Resume or end it, and try again.",
    apsw.FullError: "cannot grow: the disk is full. Free some space and try again.",
    apsw.ReadOnlyError: "cannot be written. Check the permissions of the file and of its folder.",
    apsw.CantOpenError: "cannot be opened. Check the path, and the permissions of the file and its folder.",
    apsw.IOError: "could not be read or written. Check the disk and its free space.",
    apsw.NotADBError: "is not a Trinitas database, or its header is damaged. Choose another path.",
    apsw.CorruptError: _DAMAGED,
}


class Database:
    def __init__(
        self, path: Path, lock_timeout: float, *, checked: bool = True, read_only: bool = False
    ) -> None:
        self.path, self.is_read_only = path, read_only
        self._lock_timeout = lock_timeout
        self._idle_readers: list[apsw.Connection] = []
        self._writing = threading.Lock()
        self._durable, self._roomy = True, False
        self.is_closed = False
        if read_only and not path.exists():
            Database(path, lock_timeout).close()
        with self._explained():
            # Never open an existing file by hand: closing it would drop SQLite's locks in this process.
            if not path.exists():
                with contextlib.suppress(FileExistsError):
                    os.close(open_private(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
            self._writer = self._connect()
            try:
                migrations.prepare(self._writer, path, checked)
                self._opened = path.stat()
            except BaseException:
                self._writer.close()
                raise

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        """A snapshot. It never waits for a writer."""
        with self._explained():
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                reader = self._connect()
            try:
                with _transaction(reader, "BEGIN"):
                    migrations.check_current(reader, self.path)
                    yield reader
            finally:
                if len(self._idle_readers) < IDLE_READERS and not self.is_closed:
                    self._idle_readers.append(reader)
                else:
                    reader.close()

    @contextlib.contextmanager
    def write(self, *, durable: bool = True, roomy: bool = False) -> Iterator[Transaction]:
        """All or nothing, and on the disk when the block ends. Index upkeep need not be `durable`.

        A `roomy` write has a cache that holds the pages which a bulk of rows is scattered over.
        """
        with self._held_writer() as writer:
            if roomy != self._roomy:
                writer.pragma("cache_size", -(ROOMY_CACHE_KIB if roomy else CACHE_KIB))
                self._roomy = roomy
            if durable != self._durable:
                writer.pragma("synchronous", "full" if durable else "normal")
                self._durable = durable
            with _transaction(writer, "BEGIN IMMEDIATE"):
                # A newer Trinitas in another window may have migrated the file since it was opened.
                migrations.check_current(writer, self.path)
                self._check_in_place()
                yield writer

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a file that nobody can open again."""
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(self._opened, self.path.stat()):
                return
        raise StoreError(f"{self.path} was deleted or replaced while it was open. Start Trinitas again.")

    @contextlib.contextmanager
    def _held_writer(self) -> Iterator[apsw.Connection]:
        with self._explained():
            if not self._writing.acquire(timeout=self._lock_timeout):
                raise apsw.BusyError
            try:
                yield self._writer
            finally:
                self._writing.release()

    def empty_log(self, patience: float) -> bool:
        """Fold the write-ahead log into the file and cut it to nothing, unless a reader still needs it.

        Waiting for readers holds the write lock, so this only tries, and does its waiting between tries.
        """
        deadline = time.monotonic() + patience
        while True:
            with self._held_writer() as writer:
                writer.set_busy_handler(None)
                try:
                    is_blocked, _, _ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
                finally:
                    writer.set_busy_handler(_Patience(self._lock_timeout))
            if not is_blocked or time.monotonic() >= deadline:
                return not is_blocked
            self.give_way()

    def give_way(self) -> None:
        """Call this between the writes of a long job. Waiting writers poll, and need a gap to get in."""
        time.sleep(2 * LONGEST_POLL_SECONDS)

    def is_usable(self) -> bool:
        """Asked of a new connection, since an open one still reads a file that was deleted or replaced."""
        try:
            with self._explained(), contextlib.closing(self._connect()) as connection:
                migrations.check_current(connection, self.path)
                connection.execute("SELECT max(key) FROM memories").fetchall()
                return not connection.readonly("main")
        except (StoreError, apsw.Error):
            return False

    def close(self) -> None:
        self.is_closed = True
        while self._idle_readers:
            self._idle_readers.pop().close()
        # A write that is stuck on another process's lock must not hold up an exit.
        if self._writing.acquire(timeout=CLOSE_SECONDS):
            self._writer.close()
            self._writing.release()

    def _connect(self) -> apsw.Connection:
        flags = apsw.SQLITE_OPEN_READONLY if self.is_read_only else apsw.SQLITE_OPEN_READWRITE
        connection = apsw.Connection(str(self.path), flags=flags)
        connection.set_busy_handler(_Patience(self._lock_timeout))
        # Nothing is folded into a file that has not been recognised yet, even on closing.
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(migrations.has_log(self.path)))
        connection.execute(_PRAGMAS).fetchall()
        return connection

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        if self.is_closed:
            raise StoreError(f"{self.path} was closed. Open a new Memory to use it again.")
        return explained(self.path)


class Damaged(StoreError):
    """The file can be read, but not as the database that it was."""


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be used: {error.strerror or error}.") from error
    except apsw.Error as error:
        if type(error) not in _TROUBLE:
            raise
        kind = Damaged if isinstance(error, apsw.CorruptError | apsw.NotADBError) else StoreError
        raise kind(f"{path} {_TROUBLE[type(error)].format(error=error)}") from error


class _Patience:
    """Retries a lock often. SQLite's own handler backs off to 100 ms, and so starves among busy writers."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = 0.0

    def __call__(self, attempts: int) -> bool:
        if attempts == 0:
            self._deadline = time.monotonic() + self._seconds
        time.sleep(LONGEST_POLL_SECONDS * (32 + os.urandom(1)[0]) / 288)
        return time.monotonic() < self._deadline


@contextlib.contextmanager
def _transaction(connection: apsw.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
