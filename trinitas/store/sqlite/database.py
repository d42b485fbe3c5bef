"""Connections to one SQLite file: a pool of readers, and one writer."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import apsw

from trinitas.errors import StoreError
from trinitas.files.private_files import open_private
from trinitas.store.database import Database, Namespaces
from trinitas.store.sqlite import copies, erasure, free_space, schema
from trinitas.store.sqlite.errors import as_store_errors, file_errors
from trinitas.store.sqlite.transaction import SqliteTransaction, bind_list

IDLE_READERS = 8
LONGEST_POLL_SECONDS = 0.004
CLOSE_SECONDS = 1.0
CACHE_KIB = 4000
READER_CACHE_KIB = 1000
"""Each window has readers of its own, while the system's cache of the file serves them all."""
BULK_CACHE_KIB = 48_000
"""Enough for the pages that a batch of imported rows is scattered over."""
_DISK_REFUSALS = (apsw.IOError, apsw.FullError, apsw.CantOpenError, apsw.ReadOnlyError)
_NO_LOCKS = "win32-none" if os.name == "nt" else "unix-none"
# Without `fullfsync`, macOS leaves a commit in the drive's cache, where a power cut loses it.
_PRAGMAS = f"""
    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON;
    PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -{CACHE_KIB};
"""


class SqliteDatabase(Database):
    def __init__(self, path: Path, lock_timeout: float, *, check: bool, read_only: bool) -> None:
        self.path = path
        self.is_read_only = read_only
        self._lock_timeout = lock_timeout
        self._idle_readers: list[apsw.Connection] = []
        self._writer: apsw.Connection | None = None
        """None while the disk has allowed nothing but reading."""
        self._write_lock = threading.Lock()
        self._is_durable = True
        self._is_bulk = False
        self._is_closed = False
        self._stopped_waiting = threading.Event()
        with file_errors(path), as_store_errors(path):
            # Never open an existing file by hand: closing it would drop SQLite's locks in this process.
            if not path.exists():
                with contextlib.suppress(FileExistsError):
                    os.close(open_private(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
            try:
                self._open_writer(check)
            except (StoreError, *_DISK_REFUSALS) as error:
                if not (isinstance(error.__cause__ or error, _DISK_REFUSALS) and self._is_readable()):
                    raise
            self._opened_file = path.stat()

    @contextlib.contextmanager
    def read(self, visible: Namespaces = None) -> Iterator[SqliteTransaction]:
        with self._as_store_errors(), self._reader() as reader:
            current = reader if self._writer else schema.in_current_format(reader, self.path)
            with _transaction(current, "BEGIN"):
                schema.check_current(current, self.path)
                yield SqliteTransaction(current, visible)

    @contextlib.contextmanager
    def write(
        self,
        visible: Namespaces = None,
        *,
        durable: bool = True,
        bulk: bool = False,
        within: str | None = None,
        timeout: float | None = None,
    ) -> Iterator[SqliteTransaction]:
        with self._locked_writer(timeout or self._lock_timeout) as writer:
            if bulk != self._is_bulk:
                writer.pragma("cache_size", -(BULK_CACHE_KIB if bulk else CACHE_KIB))
                self._is_bulk = bulk
            if durable != self._is_durable:
                writer.pragma("synchronous", "full" if durable else "normal")
                self._is_durable = durable
            with _freeing_room_if_full(writer), _transaction(writer, "BEGIN IMMEDIATE"):
                # A newer Trinitas in another window may have migrated the file since it was opened.
                schema.check_current(writer, self.path)
                self._check_file_is_in_place()
                yield SqliteTransaction(writer, visible)

    @contextlib.contextmanager
    def claim(self, work: str) -> Iterator[bool]:
        from filelock import FileLock, Timeout  # slow to import

        lock = FileLock(f"{self.path}.{work}", timeout=0, mode=0o600)
        with contextlib.suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def loaded_with(self, namespaces: Namespaces) -> Namespaces:
        return None  # one log holds them all

    def yield_to_writers(self) -> None:
        time.sleep(2 * LONGEST_POLL_SECONDS)  # they poll, and need a gap to get in

    def finish_erasure(self, timeout: float) -> None:
        erasure.finish(self, timeout)

    def release_space(self) -> None:
        free_space.release(self, may_take_long=True)
        self.empty_log(self._lock_timeout)

    def vacuum(self, *, in_memory: bool) -> None:
        """Rewrite the whole file without its free pages, as one that can shrink in steps from then on."""
        with self._locked_writer(self._lock_timeout) as writer, _freeing_room_if_full(writer):
            writer.pragma("temp_store", "memory" if in_memory else "file")
            try:
                writer.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM").fetchall()
            finally:
                writer.pragma("temp_store", "memory")

    def empty_log(self, timeout: float) -> bool:
        """Copy the write-ahead log into the file and truncate it. Return False if a reader still needs it.

        Waiting for readers would hold the write lock, so this only tries, and waits between tries.
        """
        deadline = time.monotonic() + timeout
        while True:
            with self._locked_writer(self._lock_timeout) as writer:
                writer.set_busy_handler(None)
                is_blocked, _, _ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").get
            if not is_blocked or time.monotonic() >= deadline:
                return not is_blocked
            self.yield_to_writers()

    def is_usable(self) -> bool:
        # An open connection would still read a file that was deleted or replaced.
        try:
            with self._as_store_errors(), contextlib.closing(self._connect()) as connection:
                schema.check_current(connection, self.path)
                connection.execute("SELECT max(key) FROM memories").fetchall()
                return not connection.readonly("main")
        except (StoreError, apsw.Error):
            return False

    def stop_waiting(self) -> None:
        self._stopped_waiting.set()

    def close(self) -> None:
        self._is_closed = True
        while self._idle_readers:
            self._idle_readers.pop().close()
        # A long write must not hold up an exit.
        if self._writer and self._write_lock.acquire(timeout=CLOSE_SECONDS):
            self._writer.close()
            self._write_lock.release()

    def _check_file_is_in_place(self) -> None:
        """Raise if the file was deleted or replaced. SQLite would go on writing where nobody can read."""
        with contextlib.suppress(OSError):
            if os.path.samestat(self._opened_file, self.path.stat()):
                return
        raise StoreError(f"{self.path} was deleted or replaced while it was open. Start Trinitas again.")

    @contextlib.contextmanager
    def _locked_writer(self, timeout: float) -> Iterator[apsw.Connection]:
        with self._as_store_errors():
            if not self._write_lock.acquire(timeout=timeout):
                raise apsw.BusyError
            try:
                writer = self._writer or self._open_writer(check=False)
                writer.set_busy_handler(_BusyHandler(timeout, self._stopped_waiting))
                yield writer
            finally:
                self._write_lock.release()

    def _open_writer(self, check: bool) -> apsw.Connection:
        writer = self._connect()
        try:
            schema.prepare(writer, self.path, check)
        except BaseException:
            writer.close()
            raise
        self._writer = writer
        return writer

    def _is_readable(self) -> bool:
        with contextlib.suppress(schema.NeedsWriting, *_DISK_REFUSALS), self._reader() as reader:
            schema.in_current_format(reader, self.path)
            return True
        return False

    @contextlib.contextmanager
    def _reader(self) -> Iterator[apsw.Connection]:
        may_keep = True
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            try:
                reader = self._connect()
                reader.pragma("cache_size", -READER_CACHE_KIB)
            except _DISK_REFUSALS:
                if self._writer:  # then the cause is another, and writes may be going on
                    raise
                reader, may_keep = self._connect_without_writing(), False
        try:
            yield reader
        finally:
            if may_keep and len(self._idle_readers) < IDLE_READERS and not self._is_closed:
                self._idle_readers.append(reader)
            else:
                reader.close()

    def _connect_without_writing(self) -> apsw.Connection:
        """Connect for one read on a full or read-only disk, where SQLite cannot make its shared index.

        It takes no lock. None is needed, since no process can write without that index.
        """
        # An exclusive connection keeps the index in RAM. With no log, it would try to create one.
        address = copies.uri(self.path) + (f"?vfs={_NO_LOCKS}" if _has_log(self.path) else "?immutable=1")
        connection = apsw.Connection(address, flags=apsw.SQLITE_OPEN_URI | apsw.SQLITE_OPEN_READONLY)
        connection.convert_binding = bind_list
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY").fetchall()
        return connection

    def _connect(self) -> apsw.Connection:
        flags = apsw.SQLITE_OPEN_READONLY if self.is_read_only else apsw.SQLITE_OPEN_READWRITE
        connection = apsw.Connection(str(self.path), flags=flags)
        connection.convert_binding = bind_list
        connection.set_busy_handler(_BusyHandler(self._lock_timeout, self._stopped_waiting))
        # A file that has not been recognised yet must not change, even on closing.
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(_has_log(self.path)))
        try:
            connection.execute(_PRAGMAS).fetchall()
        except BaseException:
            connection.close()
            raise
        return connection

    def _as_store_errors(self) -> contextlib.AbstractContextManager[None]:
        if self._is_closed:
            raise StoreError(f"{self.path} was closed. Open a new Memory to use it again.")
        return as_store_errors(self.path)


class _BusyHandler:
    """Retries a lock often. SQLite's own handler backs off to 100 ms, and so starves among busy writers."""

    def __init__(self, timeout: float, give_up: threading.Event) -> None:
        self._timeout = timeout
        self._give_up = give_up
        self._deadline = 0.0

    def __call__(self, attempts: int) -> bool:
        if attempts == 0:
            self._deadline = time.monotonic() + self._timeout
        jitter = (32 + os.urandom(1)[0]) / 288  # from a ninth to one
        time.sleep(LONGEST_POLL_SECONDS * jitter)
        return time.monotonic() < self._deadline and not self._give_up.is_set()


@contextlib.contextmanager
def _transaction(connection: apsw.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


@contextlib.contextmanager
def _freeing_room_if_full(writer: apsw.Connection) -> Iterator[None]:
    """Give back the room that a write took in the log before it filled the disk."""
    try:
        yield
    except apsw.FullError:
        with contextlib.suppress(apsw.Error):
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        raise


def _has_log(path: Path) -> bool:
    try:
        return path.with_name(path.name + "-wal").stat().st_size > 0
    except OSError:
        return False
