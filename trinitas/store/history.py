"""The former versions of memories."""

from datetime import datetime

import msgspec

from trinitas import times
from trinitas.records import Record
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter


def add(tx: Transaction, old: Record) -> None:
    """Keep a version that is about to be replaced."""
    tx.execute(
        "INSERT INTO history VALUES (?, ?, ?)", (old.key, old.version, msgspec.json.encode(old).decode())
    )


def erase(tx: Transaction, former: Record) -> None:
    """Remove one former version, and have its traces wiped."""
    tx.execute("DELETE FROM history WHERE key = ? AND version = ?", (former.key, former.version))
    tx.schedule_erasure()


def versions(tx: Transaction, key: int, through: int, limit: int = NO_LIMIT) -> list[Record]:
    """A memory's versions up to `through`, newest first, without those from namespaces out of sight."""
    query = "SELECT record FROM history WHERE key = ? AND version <= ? ORDER BY version DESC LIMIT ?"
    records = (msgspec.json.decode(text, type=Record) for text in tx.column(query, (key, through, limit)))
    return [record for record in records if tx.sees(record.ns)]


def keys_edited_after(tx: Transaction, wanted: Filter, time: datetime, limit: int) -> list[int]:
    """The keys of the memories that pass a filter and have been edited since a time, newest first."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM (SELECT DISTINCT key AS edited FROM history) AS edits CROSS JOIN memories
        WHERE key = edited AND updated_at > ? AND {where} ORDER BY key DESC LIMIT ?
    """
    return tx.column(query, (times.to_ms(time), *values, limit))
