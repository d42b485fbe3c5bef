"""Run the store's shared SQL on PostgreSQL, in as few round trips as possible.

A statement whose result is not needed yet waits in a queue: the transaction's start, most writes, and the
reads that were announced with `read_ahead`. The queue is sent as one pipeline when a result is needed.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Generator, Iterable

import psycopg

from trinitas import times
from trinitas.store.database import Namespaces, Row, Transaction, Values
from trinitas.store.postgres import values as conversion
from trinitas.store.postgres.catalog import PostgresCatalog
from trinitas.store.postgres.connections import Connection
from trinitas.store.postgres.keywords import PostgresKeywords
from trinitas.store.postgres.vectors import PostgresVectors

LONGEST_QUEUE = 500
STREAMED_ROWS = 1000


class _Statement:
    """A statement, and its result once it has been sent."""

    def __init__(self, sql: str, values: Values) -> None:
        self.sql = _in_postgres_dialect(sql)
        self.values = tuple(map(conversion.to_database, values))
        self.result: psycopg.RawCursor[Row] | None = None
        self.rows: list[Row] | None = None


class _Announced(Exception):
    """Stops a function that `read_ahead` has run as far as its first query."""


class PostgresTransaction(Transaction):
    is_remote = True
    catalog: PostgresCatalog

    def __init__(self, connection: Connection, visible: Namespaces) -> None:
        self.visible = visible
        self.keywords = PostgresKeywords(self)
        self.catalog = PostgresCatalog(self)
        self.vectors = PostgresVectors(self)
        self.has_begun = False
        """Whether the server has answered the first batch, which takes the locks."""
        self._connection: Connection | None = connection
        self._queue: list[_Statement] = []
        self._ahead: dict[str, dict[Values, _Statement]] = {}
        """The announced queries, by their SQL and their values."""
        self._is_announcing = False
        self._reserved_key: _Statement | None = None
        self._cursor_numbers = itertools.count()
        self._started_ms = times.now_ms()

    def now_ms(self) -> int:
        return self._started_ms  # so that a query which is read ahead is the same when it is made

    def read_ahead(self, *reads: Callable[[], object]) -> None:
        was_announcing, self._is_announcing = self._is_announcing, True
        try:
            for read in reads:
                with contextlib.suppress(_Announced):
                    read()
        finally:
            self._is_announcing = was_announcing

    def reserve_key(self) -> None:
        self._reserved_key = self.queue("SELECT nextval('memories_key_seq')")

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        statement = _Statement(sql, values)
        if statement.values in self._ahead.get(statement.sql, ()):
            statement = self._ahead[statement.sql][statement.values]
        else:
            self._queue.append(statement)
        if self._is_announcing:
            self._ahead.setdefault(statement.sql, {})[statement.values] = statement
            raise _Announced
        return list(self._rows_of(statement))

    def stream(self, sql: str, values: Values = ()) -> Generator[Row, None, None]:
        cursor = f"stream_{next(self._cursor_numbers)}"  # it is closed with the transaction
        self.queue(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", values)
        while True:
            rows = self.rows(f"FETCH {STREAMED_ROWS} FROM {cursor}")
            yield from rows
            if len(rows) < STREAMED_ROWS:
                return

    def execute(self, sql: str, values: Values = ()) -> int:
        return self._result_of(self.queue(sql, values)).rowcount

    def execute_many(self, sql: str, rows: Iterable[Values]) -> None:
        for values in rows:
            self.queue(sql, values)

    def insert(self, sql: str, values: Values, key_column: str) -> int:
        if self._reserved_key and sql.startswith("INSERT INTO memories ("):
            ((key,),), self._reserved_key = self._rows_of(self._reserved_key), None
            with_key = sql.replace("(", "(key, ", 1).replace("VALUES (", "VALUES (?, ", 1)
            self.queue(with_key, (key, *values))
        else:
            ((key,),) = self._rows_of(self.queue(f"{sql} RETURNING {key_column}", values))
        return int(key)

    def columns_of(self, table: str) -> list[str]:
        query = """
            SELECT attname::text FROM pg_attribute
            WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        """
        return self.column(query, (table,))

    def continue_numbering(self, table: str, column: str) -> None:
        self.queue(
            f"SELECT setval(pg_get_serial_sequence(?, ?), max({column})) FROM {table}", (table, column)
        )

    def schedule_erasure(self) -> None:
        """Do nothing, since PostgreSQL has no way to wipe deleted rows."""

    def database_bytes(self) -> int:
        query = """
            SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
        """
        return int(self.value(query))

    def queue(self, sql: str, values: Values = ()) -> _Statement:
        """Add a statement to the next batch, and forget what was read ahead from the tables it changes."""
        if len(self._queue) >= LONGEST_QUEUE:
            self.send()
        changed = _changed_tables(sql) if self._ahead else None
        if changed:
            self._ahead = {query: read for query, read in self._ahead.items() if not changed.search(query)}
        statement = _Statement(sql, values)
        self._queue.append(statement)
        return statement

    def send(self) -> None:
        """Send the queue, and wait for its results: one round trip."""
        connection = self._connection
        if connection is None:
            raise RuntimeError("The transaction has ended.")
        batch, self._queue = self._queue, []
        with connection.pipeline():  # even for one statement, or preparing it would be a trip of its own
            for statement in batch:
                cursor = psycopg.RawCursor(connection)
                statement.result = cursor.execute(statement.sql, statement.values, binary=True)
        self.has_begun = True

    def end(self) -> None:
        """Let go of the connection, which another transaction will use."""
        self._connection = None

    def _result_of(self, statement: _Statement) -> psycopg.RawCursor[Row]:
        if statement.result is None:
            self.send()
        assert statement.result is not None
        return statement.result

    def _rows_of(self, statement: _Statement) -> list[Row]:
        if statement.rows is None:
            statement.rows = list(map(conversion.from_database, self._result_of(statement).fetchall()))
        return statement.rows


@functools.lru_cache(maxsize=512)
def _in_postgres_dialect(sql: str) -> str:
    """Spell out the lists that `Transaction` describes, and number the values."""
    sql = sql.replace("NOT IN ?", "<> ALL(?)").replace("IN ?", "= ANY(?)")
    sql = sql.replace("lower(?)", 'lower(? COLLATE "C")')  # as the columns are
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


@functools.lru_cache(maxsize=512)
def _changed_tables(sql: str) -> re.Pattern[str] | None:
    """A pattern that finds the names of the tables which a statement may change. None if it only reads."""
    if "DELETE" in sql:
        return re.compile("")  # it may cascade to any table
    tables = re.findall(r"(?:INSERT INTO|UPDATE) (?!SET\b)(\w+)", sql)
    return re.compile(rf"\b({'|'.join(tables)})\b") if tables else None
