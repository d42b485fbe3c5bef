"""Read another program's SQLite database where it lies, while that program may be using it."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import apsw

from trinitas.errors import InvalidInput

SIGNATURE = b"SQLite format 3\0"
"""How every such file starts."""
LOCK_TIMEOUT_MS = 2000
LARGEST_ROW_BYTES = 64 * 2**20


@contextlib.contextmanager
def opened(path: Path, owner: str, tables: Collection[str]) -> Iterator[apsw.Connection]:
    """Open a database read-only. SQLite itself refuses to read any but these tables, even through a view.

    Whatever goes wrong is raised as `InvalidInput`, in the name of the program `owner`.
    """

    def authorize(action: int, table: str | None, *_: str | None) -> int:
        is_listed = action == apsw.SQLITE_READ and (table in tables or table == "sqlite_master")
        return apsw.SQLITE_OK if is_listed or action == apsw.SQLITE_SELECT else apsw.SQLITE_DENY

    try:
        with contextlib.closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(LOCK_TIMEOUT_MS)
            connection.limit(apsw.SQLITE_LIMIT_LENGTH, LARGEST_ROW_BYTES)
            connection.authorizer = authorize
            yield connection
    except apsw.TooBigError:
        raise InvalidInput(f"A message in it is over the limit of {LARGEST_ROW_BYTES >> 20} MiB.") from None
    except (apsw.Error, UnicodeError) as error:
        raise InvalidInput(f"{owner}'s database cannot be read: {error}.") from None


def has_table(database: apsw.Connection, table: str) -> bool:
    return any(database.execute("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", (table,)))


def rows_of(database: apsw.Connection, table: str, id: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield a table's rows, or the one with an id, with whichever columns it has. It may be missing."""
    if has_table(database, table):
        condition, values = ("", ()) if id is None else ("WHERE id = ?", (id,))
        cursor = database.execute(f"SELECT * FROM {table} {condition}", values)
        for row in cursor:
            yield {column[0]: value for column, value in zip(cursor.get_description(), row, strict=True)}


def first_value(database: apsw.Connection, query: str, *values: str) -> Any:
    """Return the first value that a query gives, or None."""
    rows = database.execute(f"{query} LIMIT 1", values).fetchall()
    return rows[0][0] if rows else None
