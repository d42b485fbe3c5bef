"""An open store in PostgreSQL.

A read is a snapshot. A write first takes advisory locks, which last until it ends:

- A write that may touch anything locks the whole store.
- A write `within` one namespace shares that lock, and locks only the namespace's name. So captures and turns
  in different namespaces run side by side.

Nothing outlasts a transaction, so all of this works behind PgBouncer in transaction mode.
"""

import contextlib
import json
from collections.abc import Iterator

import psycopg

from trinitas.errors import StoreError
from trinitas.store import migrations
from trinitas.store.database import Database, Namespaces
from trinitas.store.postgres import connections, errors, graphs, notices, schema
from trinitas.store.postgres.address import Address
from trinitas.store.postgres.connections import Connection, Connections
from trinitas.store.postgres.transaction import PostgresTransaction

IDLE_WRITE_SECONDS = 60
"""PostgreSQL undoes a write whose process has been silent for so long, which frees its locks."""

_FOR_READS = {"hnsw.iterative_scan": "relaxed_order"}
# A write looks up single rows. A plan made while a table was small must not scan it once it is large.
_FOR_WRITES = {
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "idle_in_transaction_session_timeout": f"{IDLE_WRITE_SECONDS}s",
}
_BYTES_REMAIN = (
    "The text is deleted, but PostgreSQL keeps old bytes in its files, its log and its backups "
    "until they are overwritten or removed."
)


class PostgresDatabase(Database):
    def __init__(self, address: Address, lock_timeout: float, most_connections: int, read_only: bool) -> None:
        self.is_read_only = read_only
        self._address = address
        self._lock_timeout = lock_timeout
        self._is_closed = False
        self._writes: dict[PostgresTransaction, Connection] = {}
        with self._as_store_errors(), connections.connect(address) as connection:
            self._pgvector_schema = schema.prepare(connection, address)
            self._is_direct = connections.is_direct(connection)
            ((commits,),) = connection.execute("SHOW synchronous_commit")
        self._listener = notices.Listener(address)
        self._durable_commits = "on" if commits == "off" else commits
        self._connections = Connections(address, most_connections, lock_timeout, prepares=self._is_direct)

    @contextlib.contextmanager
    def read(self, visible: Namespaces = None) -> Iterator[PostgresTransaction]:
        with self._as_store_errors():
            connection = self._connections.take()
            tx = PostgresTransaction(connection, visible)
            try:
                self._begin(tx, "REPEATABLE READ READ ONLY", _FOR_READS)
                yield tx
            finally:
                tx.end()
                # After a ROLLBACK, psycopg would drop its prepared statements.
                self._connections.give_back_soon(connection, "COMMIT" if tx.has_begun else None)

    @contextlib.contextmanager
    def write(
        self,
        visible: Namespaces = None,
        *,
        durable: bool = True,
        bulk: bool = False,
        within: str | None = None,
        timeout: float | None = None,
    ) -> Iterator[PostgresTransaction]:
        if self.is_read_only:
            raise StoreError(f"{self._address.shown} cannot be written, since it was opened read-only.")
        settings = _FOR_WRITES | {"synchronous_commit": self._durable_commits if durable else "off"}
        if timeout and self._lock_timeout:  # a store that is closing waits for nothing
            settings["lock_timeout"] = _milliseconds(timeout)
        store_lock = self._address.lock()
        locks = (None, store_lock) if within is None else (store_lock, self._address.lock("within", within))
        with self._as_store_errors():
            connection = self._connections.take()
            tx = PostgresTransaction(connection, visible)
            self._writes[tx] = connection
            is_news = False
            try:
                # Unlike a snapshot, each statement then sees all that was written before it got the lock.
                self._begin(tx, "READ COMMITTED", settings, locks)
                if within is None:  # its caller may look at files too, and counts on holding the lock
                    tx.send()
                yield tx
                self._commit(tx, connection)
                is_news = within is None or tx.catalog.has_changed
            finally:
                tx.end()
                del self._writes[tx]
                if is_news:
                    self._connections.give_back_soon(connection, notices.statement(self._address))
                else:
                    self._connections.give_back(connection)

    @contextlib.contextmanager
    def claim(self, work: str) -> Iterator[bool]:
        # The open transaction holds the lock, and PostgreSQL frees it if this process dies.
        with self._as_store_errors():
            connection = connections.connect(self._address)
        with contextlib.closing(connection):
            with self._as_store_errors():
                connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
                connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                lock = self._address.lock("claim", work)
                ((is_ours,),) = connection.execute(f"SELECT pg_try_advisory_xact_lock({lock})")
            try:
                yield is_ours
            finally:
                with contextlib.suppress(psycopg.Error):
                    connection.execute("ROLLBACK")  # closing would free the lock only a moment later

    def loaded_with(self, namespaces: Namespaces) -> Namespaces:
        return namespaces

    def change_mark(self) -> object:
        # Through a pooler, LISTEN hears nothing.
        return self._listener.mark() if self._is_direct else object()

    def optimise(self, *, after_bulk: bool = False) -> None:
        with self.claim("optimise") as is_ours:
            if not is_ours:
                return
            with self.read() as tx:
                tx.queue("SET LOCAL statement_timeout = 0")
                statements = graphs.statements_due(tx, self._address.schema, self._pgvector_schema)
                tables = tx.column(
                    "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
                )
            if after_bulk:  # autovacuum would come to it only some minutes later
                statements += [f'VACUUM (ANALYZE) "{self._address.schema}".{table}' for table in tables]
            with self._as_store_errors(), connections.connect(self._address) as connection:
                if self._is_direct:  # behind a pooler, other clients would get these settings
                    connection.execute(graphs.ROOM_TO_BUILD)
                for statement in statements:
                    connection.execute(statement)

    def yield_to_writers(self) -> None:
        """Do nothing, since PostgreSQL grants locks in the order of asking."""

    def finish_erasure(self, timeout: float) -> None:
        raise StoreError(_BYTES_REMAIN)

    def is_usable(self) -> bool:
        try:
            with self.read() as tx:
                return self.is_read_only or not tx.value("SELECT pg_is_in_recovery()")
        except StoreError:
            return False

    def stop_waiting(self) -> None:
        self._lock_timeout = 0
        for tx, connection in self._writes.copy().items():
            if not tx.has_begun:
                with contextlib.suppress(psycopg.Error):
                    connection.cancel_safe(timeout=1)

    def close(self) -> None:
        self._is_closed = True
        self._listener.close()
        self._connections.close()

    def _begin(
        self,
        tx: PostgresTransaction,
        isolation: str,
        settings: dict[str, str],
        locks: tuple[int | None, int | None] = (None, None),
    ) -> None:
        """Queue the start of a transaction. It checks the format, which a newer server may have changed."""
        usual = {
            "search_path": f'"{self._address.schema}", {self._pgvector_schema}',
            "lock_timeout": _milliseconds(self._lock_timeout),
            # Both take longer to start than our statements take to run.
            "jit": "off",
            "max_parallel_workers_per_gather": "0",
        }
        tx.queue(f"BEGIN ISOLATION LEVEL {isolation}")
        tx.queue(
            f'SELECT "{self._address.schema}".enter(?, ?, ?, ?)',
            (migrations.current_format(), json.dumps(usual | settings), *locks),
        )

    def _commit(self, tx: PostgresTransaction, connection: Connection) -> None:
        tx.queue("COMMIT")
        try:
            tx.send()
        except psycopg.Error as error:
            if not connection.broken:
                raise
            raise StoreError(
                f"{self._address.shown} went away during a write, which may or may not be stored: "
                f"{errors.reason_of(error)}. Check, and try again once it is back."
            ) from None

    def _as_store_errors(self) -> contextlib.AbstractContextManager[None]:
        if self._is_closed:
            raise StoreError(f"{self._address.shown} was closed. Open a new Memory to use it again.")
        return errors.as_store_errors(self._address)


def _milliseconds(seconds: float) -> str:
    """Return a timeout as a setting of PostgreSQL's, where 0 would mean none."""
    return f"{min(max(round(seconds * 1000), 1), 2**31 - 1)}ms"
