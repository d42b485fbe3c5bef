"""Which memories have been read to make the layer above them."""

import json
from collections.abc import Sequence

from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


def mark(tx: Transaction, keys: Sequence[int]) -> None:
    tx.executemany("INSERT OR IGNORE INTO distilled VALUES (?)", [(key,) for key in keys])


def unmark(tx: Transaction, keys: Sequence[int]) -> None:
    tx.executemany("DELETE FROM distilled WHERE key = ?", [(key,) for key in keys])


def is_marked(tx: Transaction, key: int) -> bool:
    return bool(tx.execute("SELECT count(*) FROM distilled WHERE key = ?", (key,)).get)


def waiting(tx: Transaction, wanted: Filter, but_for_types: Sequence[str], limit: int) -> list[int]:
    """The oldest that have not been read. A vault's files are left out: they change, and are their own
    truth."""
    where, values = wanted.sql()
    query = f"""
        SELECT key FROM memories WHERE {where} AND key NOT IN distilled
        AND type NOT IN (SELECT value FROM json_each(?)) AND origin IS NOT 'vault'
        ORDER BY created_at, key LIMIT ?
    """
    return [key for (key,) in tx.execute(query, (*values, json.dumps(but_for_types), limit))]
