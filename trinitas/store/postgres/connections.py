"""A pool of connections that fails quickly while the server is away, and recovers when it is back."""

import contextlib
import logging
import selectors
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from trinitas.errors import StoreError
from trinitas.store.database import Row
from trinitas.store.postgres.address import Address

Connection = psycopg.Connection[Row]

POOL_WAIT_SECONDS = 0.5
"""After so long without a connection, we find out whether the server is away or the pool only busy."""
LEAST_TIMEOUT_SECONDS = 5.0
"""A hook waits only a moment for locks, but logging in to the server may take longer than that."""
IDLE_SECONDS = 120.0
ENDING_THREADS = 4

# The pool would log each failed try. Our callers get one clear error instead.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
logging.getLogger("psycopg").setLevel(logging.ERROR)


def connect(address: Address) -> Connection:
    """Open a connection of its own. Transactions on it are begun and ended by statements."""
    return psycopg.connect(
        psycopg.conninfo.make_conninfo(**address.options), autocommit=True, prepare_threshold=None
    )


def is_direct(connection: Connection) -> bool:
    """Whether a connection has a server process to itself. PgBouncer makes up a process id of its own."""
    return connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)


class Connections:
    """The connections of one open store."""

    def __init__(self, address: Address, most: int, timeout: float, *, prepares: bool) -> None:
        """`prepares` lets the server keep the plans of statements, which a pooler would lose."""
        self._address, self._timeout = address, max(timeout, LEAST_TIMEOUT_SECONDS)
        self._was_away = False
        self._ending = ThreadPoolExecutor(ENDING_THREADS, "trinitas-postgres")
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs={**address.options, "autocommit": True, "prepare_threshold": 1 if prepares else None},
            min_size=1,
            max_size=most,
            max_idle=IDLE_SECONDS,
            reconnect_timeout=1,  # then the next caller starts it afresh, with no ever longer pauses
            num_workers=2,
            open=True,
        )

    def take(self) -> Connection:
        """Take a connection. Raises psycopg's own error if the server cannot be reached."""
        deadline = time.monotonic() + self._timeout
        while True:
            if self._was_away:
                connect(self._address).close()  # unlike the pool, this fails at once and says why
                self._was_away = False
            try:
                connection = self._pool.getconn(POOL_WAIT_SECONDS)
            except PoolTimeout:
                self._was_away = True
            else:
                if not _has_hung_up(connection):
                    return connection
                connection.close()
                self._pool.putconn(connection)
                self._was_away = True
            if time.monotonic() > deadline:
                raise StoreError(
                    f"All {self._pool.max_size} connections to {self._address.shown} are busy. "
                    "Try again, or raise the setting db_connections."
                )

    def give_back(self, connection: Connection, last_statement: str | None = None) -> None:
        """Return a connection to the pool. A transaction that is still open after the statement is undone."""
        try:
            if last_statement:
                connection.execute(last_statement, prepare=False)
            if connection.info.transaction_status != TransactionStatus.IDLE:
                connection.execute("ROLLBACK", prepare=False)
        except psycopg.Error:
            connection.close()
        finally:
            self._pool.putconn(connection)

    def give_back_soon(self, connection: Connection, last_statement: str | None) -> None:
        """As `give_back`, without making the caller wait for the round trip."""
        try:
            self._ending.submit(self.give_back, connection, last_statement)
        except RuntimeError:  # the store is closed, or Python is exiting
            self.give_back(connection, last_statement)

    def close(self) -> None:
        """Close the idle connections now, and the others when they are given back."""
        self._ending.shutdown()
        with contextlib.suppress(RuntimeError):
            self._pool.close(timeout=1)


def _has_hung_up(connection: Connection) -> bool:
    """Whether the server has ended an idle connection. Nothing else makes it speak unasked."""
    if connection.closed:
        return True
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))
