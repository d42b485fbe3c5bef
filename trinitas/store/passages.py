"""Passages as the indexes know them: their ids, and where each lies in its memory's content.

A memory's first passage has the memory's key as its id, and each later one is `STEP` lower. So the rows of
formats 1 and 2, which indexed a memory whole under its key, stay valid until they are cut. And in descending
order, the newest memories come first.
"""

from collections.abc import Sequence

from trinitas.store.database import Transaction

STEP = 1 << 32
"""Higher than any key."""

Span = tuple[int, int]


def id_of(key: int, number: int) -> int:
    """The id of a memory's passage. They are numbered from 0."""
    return key - number * STEP


def add(tx: Transaction, spans: dict[int, list[Span]]) -> None:
    """Store the start and end of each passage of these memories."""
    rows = [(key, number, *span) for key, some in spans.items() for number, span in enumerate(some)]
    tx.execute_many("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)


def remove(tx: Transaction, keys: Sequence[int]) -> None:
    """Delete the offsets of these memories' passages."""
    tx.execute_many("DELETE FROM passages WHERE key IN ?", [(keys,)])


def counts(tx: Transaction, keys: Sequence[int]) -> dict[int, int]:
    """How many passages each of these memories has, if their offsets are stored."""
    return dict(tx.rows("SELECT key, count(*) FROM passages WHERE key IN ? GROUP BY key", (keys,)))


def spans(tx: Transaction, keys: Sequence[int], numbers: Sequence[int]) -> dict[tuple[int, int], Span]:
    """The offsets of the passages with any of these numbers in these memories, by key and number."""
    query = "SELECT key, number, start, stop FROM passages WHERE key IN ? AND number IN ?"
    return {(key, number): (start, stop) for key, number, start, stop in tx.rows(query, (keys, numbers))}
