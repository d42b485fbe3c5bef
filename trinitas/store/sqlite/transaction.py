"""Run the store's shared SQL on a SQLite connection."""

import contextlib
import functools
import json
import re
from collections.abc import Generator, Iterable
from typing import Any, cast

import apsw

from trinitas.store.database import Namespaces, Row, Transaction, Values
from trinitas.store.sqlite import erasure
from trinitas.store.sqlite.catalog import SqliteCatalog
from trinitas.store.sqlite.keywords import Fts5Index
from trinitas.store.sqlite.vectors import SqliteVectors


class SqliteTransaction(Transaction):
    def __init__(self, connection: apsw.Connection, visible: Namespaces) -> None:
        self.connection = connection
        self.visible = visible
        self.keywords = Fts5Index(self)
        self.catalog = SqliteCatalog(self)
        self.vectors = SqliteVectors(self)

    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        return self._run(sql, values).fetchall()

    def stream(self, sql: str, values: Values = ()) -> Generator[Row, None, None]:
        with contextlib.closing(self._run(sql, values)) as cursor:  # an open one would keep the snapshot
            yield from cursor

    def execute(self, sql: str, values: Values = ()) -> int:
        self._run(sql, values)
        return self.connection.changes()

    def execute_many(self, sql: str, rows: Iterable[Values]) -> None:
        self.connection.executemany(_in_sqlite_dialect(sql), cast(Any, rows))

    def insert(self, sql: str, values: Values, key_column: str) -> int:
        self._run(sql, values)
        return self.connection.last_insert_rowid()

    def columns_of(self, table: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_info(?)", (table,))

    def continue_numbering(self, table: str, column: str) -> None:
        """Do nothing, since SQLite does so by itself."""

    def schedule_erasure(self) -> None:
        erasure.schedule(self)

    def database_bytes(self) -> int:
        return int(self.connection.pragma("page_count") * self.connection.pragma("page_size"))

    def table_bytes(self) -> dict[str, int]:
        sizes = {"": int(self.connection.pragma("freelist_count") * self.connection.pragma("page_size"))}
        if "ENABLE_DBSTAT_VTAB" in apsw.compile_options:
            query = """
                SELECT name, pgsize FROM dbstat
                WHERE aggregate = 1 AND name IN (SELECT name FROM sqlite_schema WHERE type = 'table')
            """
            sizes.update(self.rows(query))
        return sizes

    def _run(self, sql: str, values: Values) -> apsw.Cursor:
        return self.connection.execute(_in_sqlite_dialect(sql), cast(Any, values))


def bind_list(cursor: apsw.Cursor, position: int, value: Any) -> str:
    """Bind a list as JSON, which `json_each` reads back. apsw calls this for types that it does not know."""
    return json.dumps(value)


@functools.lru_cache(maxsize=512)
def _in_sqlite_dialect(sql: str) -> str:
    """Spell out the lists and hints that `Transaction` describes."""
    sql = sql.replace("IN ?", "IN (SELECT value FROM json_each(?))")
    sql = sql.replace("/*unindexed*/", "+").replace("/*no index*/", "NOT INDEXED")
    return re.sub(r"/\*index (\w+)\*/", r"INDEXED BY \1", sql) if "/*" in sql else sql
