"""The lines of the audit log that replicas keep in the database."""

from collections.abc import Iterable

from trinitas.store.database import Row, Transaction

PAGE = 1000
LOCK = "audit lines"
"""What a write of these lines stays `within`, so that it keeps no other kind of write waiting."""


def add(tx: Transaction, lines: Iterable[tuple[int, str]]) -> None:
    """Store lines, each given as its time in milliseconds and its JSON."""
    tx.execute_many("INSERT INTO audit (created_at, entry) VALUES (?, ?)", lines)


def after(tx: Transaction, time_ms: int, seq: int) -> list[Row]:
    """The next page of lines in order of time, each as its time, its number and its JSON."""
    query = """
        SELECT created_at, seq, entry FROM audit WHERE created_at >= ? AND (created_at > ? OR seq > ?)
        ORDER BY created_at, seq LIMIT ?
    """
    return tx.rows(query, (time_ms, time_ms, seq, PAGE))


def remove_some_before(tx: Transaction, time_ms: int) -> int:
    """Delete up to a page of the lines that are older than a time, and return how many."""
    statement = "DELETE FROM audit WHERE seq IN (SELECT seq FROM audit WHERE created_at < ? LIMIT ?)"
    return tx.execute(statement, (time_ms, PAGE))
