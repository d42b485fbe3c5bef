"""Run the store's shared SQL on PostgreSQL.

A statement whose result is not needed yet waits in a queue: the transaction's start, and most writes. The
queue is sent as one pipeline when a result is needed.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Generator, Iterable

import psycopg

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
        self._cursor_numbers = itertools.count()

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        return self._rows_of(self.queue(sql, values))

    def rows_of_each(self, *queries: tuple[str, Values]) -> list[list[Row]]:
        """Run several queries in one round trip, and return the rows of each."""
        statements = [self.queue(sql, values) for sql, values in queries]
        return list(map(self._rows_of, statements))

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
        ((key,),) = self.rows(f"{sql} RETURNING {key_column}", values)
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

    def table_bytes(self) -> dict[str, int]:
        query = """
            SELECT CAST(relname AS TEXT), pg_table_size(oid) FROM pg_class
            WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
        """
        return dict(self.rows(query))

    def queue(self, sql: str, values: Values = ()) -> _Statement:
        """Add a statement to the next batch."""
        if len(self._queue) >= LONGEST_QUEUE:
            self.send()
        statement = _Statement(sql, values)
        self._queue.append(statement)
        return statement

    def send(self) -> None:
        """Send the queue, and wait for its results: one round trip."""
        connection = self._connection
        if connection is None:
            raise RuntimeError("The transaction has ended.")
        batch, self._queue = self._queue, []
        with connection.pipeline() if len(batch) > 1 else contextlib.nullcontext():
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
        return list(map(conversion.from_database, self._result_of(statement).fetchall()))


@functools.lru_cache(maxsize=512)
def _in_postgres_dialect(sql: str) -> str:
    """Spell out the lists that `Transaction` describes, and number the values."""
    sql = sql.replace("NOT IN ?", "<> ALL(?)").replace("IN ?", "= ANY(?)")
    sql = sql.replace("lower(?)", 'lower(? COLLATE "C")')  # as the columns are
    # A planner that sees how short an array is makes a new plan each time, which takes longer than the run.
    sql = re.sub(r"\?::\w+\[\]", r"(SELECT \g<0>)", sql)
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
