"""The index of tags, which ignores their case."""

from collections.abc import Iterable

from trinitas.records import Record
from trinitas.store.database import Transaction


def add(tx: Transaction, records: Iterable[Record]) -> None:
    """Index the tags of these memories."""
    rows = [(tag.casefold(), record.key) for record in records for tag in record.tags]
    if rows:
        tx.execute_many("INSERT INTO tags VALUES (?, ?) ON CONFLICT DO NOTHING", rows)


def remove(tx: Transaction, keys: Iterable[int]) -> None:
    """Take the tags of these memories out of the index."""
    tx.execute_many("DELETE FROM tags WHERE key = ?", [(key,) for key in keys])
