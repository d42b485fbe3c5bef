"""The former versions of memories."""

import msgspec

from trinitas.records import Record
from trinitas.store.database import NO_LIMIT, Transaction


def add(tx: Transaction, old: Record) -> None:
    """Keep a version that is about to be replaced."""
    tx.execute(
        "INSERT INTO history VALUES (?, ?, ?)", (old.key, old.version, msgspec.json.encode(old).decode())
    )


def versions(tx: Transaction, key: int, through: int, limit: int = NO_LIMIT) -> list[Record]:
    """A memory's versions up to `through`, newest first, without those from namespaces out of sight."""
    query = "SELECT record FROM history WHERE key = ? AND version <= ? ORDER BY version DESC LIMIT ?"
    records = (msgspec.json.decode(text, type=Record) for text in tx.column(query, (key, through, limit)))
    return [record for record in records if tx.sees(record.ns)]
