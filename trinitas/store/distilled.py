"""Which memories have been read to make the layer above them."""

from collections.abc import Sequence

from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


def mark(tx: Transaction, keys: Sequence[int]) -> None:
    """Note that these memories have been read."""
    tx.execute_many("INSERT INTO distilled VALUES (?) ON CONFLICT DO NOTHING", [(key,) for key in keys])


def unmark(tx: Transaction, keys: Sequence[int]) -> None:
    """Have these memories read again."""
    tx.execute_many("DELETE FROM distilled WHERE key = ?", [(key,) for key in keys])


def is_marked(tx: Transaction, key: int) -> bool:
    """Whether a memory has been read."""
    return bool(tx.value("SELECT count(*) FROM distilled WHERE key = ?", (key,)))


def waiting(tx: Transaction, wanted: Filter, except_types: Sequence[str], limit: int) -> list[int]:
    """The keys of the oldest unread memories. A vault's files are left out, since they keep changing."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM memories WHERE {where}
        AND NOT EXISTS (SELECT 1 FROM distilled WHERE distilled.key = memories.key)
        AND NOT (type IN ?) AND origin IS DISTINCT FROM 'vault'
        ORDER BY created_at, key LIMIT ?
    """
    return tx.column(query, (*values, except_types, limit))
