"""Whole tables, a page at a time, for copying a store to another engine."""

from collections.abc import Iterator
from typing import NamedTuple

from trinitas.store import totals
from trinitas.store.database import Row, Transaction

PAGE = 500


class Table(NamedTuple):
    """A table that is copied."""

    name: str
    primary_key: tuple[str, ...]
    is_numbered: bool = False
    """Whether the database hands out the values of its primary key."""


MEMORIES = Table("memories", ("key",), is_numbered=True)
COPIED = (
    Table("namespaces", ("number",), is_numbered=True),
    Table("models", ("number",), is_numbered=True),
    MEMORIES,
    Table("history", ("key", "version")),
    Table("links", ("source", "target", "relation")),
    Table("sources", ("ns", "source")),
    Table("checkouts", ("root",)),
    Table("variants", ("key", "root")),
    Table("shared_edits", ("key",)),
    Table("runs", ("id",)),
    Table("distilled", ("key",)),
    Table("backlog", ("ticket",), is_numbered=True),
    Table("projects", ("name",)),
    Table("minds", ("ns",)),
    Table("tokens", ("name",)),
    Table("audit", ("seq",), is_numbered=True),
)
"""The tables that are the same in every engine, each after those that it refers to.

`http_sessions` is left out, since a client whose session is gone opens another.
"""


class Page(NamedTuple):
    """A table's rows between two primary keys. A row starts with its primary key, and None is no bound."""

    rows: list[Row]
    after: Row | None
    through: Row | None


class Difference(NamedTuple):
    """How a page differs between a store and its copy."""

    missing: list[Row]
    """The original's rows that the copy lacks, or has in another state."""
    unwanted: list[Row]
    """The copy's rows that the original lacks, or has in another state."""


class TableCopy:
    """One table of an original, and the same table in a copy."""

    def __init__(self, original: Transaction, table: Table) -> None:
        self.name = table.name
        self._original, self._table = original, table
        others = [name for name in original.columns_of(table.name) if name not in table.primary_key]
        self._columns = [*table.primary_key, *others]
        self._primary_key = ", ".join(table.primary_key)
        self._is_key = f"({self._primary_key}) {{}} ({', '.join('?' * len(table.primary_key))})"

    def pages(self) -> Iterator[Page]:
        """Read the original. The last page has no end, so that it covers all that a copy has beyond it."""
        after: Row | None = None
        while True:
            rows = self._rows(self._original, after, None, f"LIMIT {PAGE}")
            through = self._key_of(rows[-1]) if len(rows) == PAGE else None
            yield Page(rows, after, through)
            if through is None:
                return
            after = through

    def compare(self, copy: Transaction, page: Page) -> Difference:
        """Compare a page with the same range of the copy."""
        copied = self._rows(copy, page.after, page.through)
        same = set(page.rows).intersection(copied)
        missing = [row for row in page.rows if row not in same]
        return Difference(missing, [row for row in copied if row not in same])

    def mend(self, copy: Transaction, difference: Difference) -> None:
        """Make the copy's rows the same as the original's."""
        name, columns = self.name, self._columns
        unwanted = map(self._key_of, difference.unwanted)
        copy.execute_many(f"DELETE FROM {name} WHERE {self._is_key.format('=')}", list(unwanted))
        insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        copy.execute_many(insert, difference.missing)

    def _rows(self, tx: Transaction, after: Row | None, through: Row | None, limit: str = "") -> list[Row]:
        bounds = {sign: key for sign, key in ((">", after), ("<=", through)) if key is not None}
        where = " AND ".join(map(self._is_key.format, bounds)) or "1 = 1"
        query = f"SELECT {', '.join(self._columns)} FROM {self.name} WHERE {where}"
        values = [value for key in bounds.values() for value in key]
        return tx.rows(f"{query} ORDER BY {self._primary_key} {limit}", values)

    def _key_of(self, row: Row) -> Row:
        return row[: len(self._table.primary_key)]


def count(tx: Transaction, table: Table) -> int:
    """How many rows a table has."""
    return int(tx.value(f"SELECT count(*) FROM {table.name}"))


def is_empty(tx: Transaction, table: Table) -> bool:
    """Whether a table has no rows."""
    return not tx.rows(f"SELECT 1 FROM {table.name} LIMIT 1")


def revision(tx: Transaction) -> object:
    """A value that changes with whatever users write: memories, runs, tombstones, Minds and tokens."""
    small_tables = [set(tx.rows(f"SELECT * FROM {name}")) for name in ("projects", "minds", "tokens")]
    return totals.revision(tx), tx.value("SELECT count(*) FROM sources"), small_tables
