"""The former versions of memories."""

from collections.abc import Iterator

import msgspec

from trinitas.records import Record
from trinitas.store.database import Transaction


def keep(tx: Transaction, old: Record) -> None:
    tx.execute(
        "INSERT INTO history VALUES (?, ?, ?)", (old.key, old.version, msgspec.json.encode(old).decode())
    )


def versions(tx: Transaction, key: int, through: int, limit: int) -> Iterator[Record]:
    """Newest first, from the version `through`."""
    query = "SELECT record FROM history WHERE key = ? AND version <= ? ORDER BY version DESC LIMIT ?"
    return (msgspec.json.decode(text, type=Record) for (text,) in tx.execute(query, (key, through, limit)))
