"""The former versions of memories."""

from datetime import datetime

import msgspec

from trinitas import times
from trinitas.records import Record
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter

ORIGINAL = 0
"""In place of a version's number: the memory as it was before `memory/old_secrets.py` masked it."""


def add(tx: Transaction, old: Record) -> None:
    """Keep a version that is about to be replaced."""
    _insert(tx, old, old.version)


def keep_original(tx: Transaction, old: Record) -> None:
    """Keep a memory as it was before it is masked. `versions` does not list this copy."""
    erase_original(tx, old.key)
    _insert(tx, old, ORIGINAL)


def _insert(tx: Transaction, old: Record, version: int) -> None:
    tx.execute("INSERT INTO history VALUES (?, ?, ?)", (old.key, version, msgspec.json.encode(old).decode()))


def original(tx: Transaction, key: int) -> Record | None:
    """What `keep_original` kept of a memory."""
    text = tx.value("SELECT record FROM history WHERE key = ? AND version = ?", (key, ORIGINAL))
    return msgspec.json.decode(text, type=Record) if text else None


def erase_original(tx: Transaction, key: int) -> None:
    """Remove what `keep_original` kept of a memory."""
    tx.execute("DELETE FROM history WHERE key = ? AND version = ?", (key, ORIGINAL))


def erase(tx: Transaction, former: Record) -> None:
    """Remove one former version, and have its traces wiped."""
    tx.execute("DELETE FROM history WHERE key = ? AND version = ?", (former.key, former.version))
    erase_original(tx, former.key)
    tx.schedule_erasure()


def versions(tx: Transaction, key: int, through: int, limit: int = NO_LIMIT) -> list[Record]:
    """A memory's versions up to `through`, newest first, without those from namespaces out of sight."""
    query = (
        "SELECT record FROM history WHERE key = ? AND version BETWEEN 1 AND ? ORDER BY version DESC LIMIT ?"
    )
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
