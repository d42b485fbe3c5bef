"""Single named numbers."""

from trinitas.store.database import Transaction

LAST_RESTORE = "restore"
"""A random number that changes with each restore. What a process remembers of the store is then wrong."""


def get(tx: Transaction, name: str) -> int:
    """The number with this name, or 0 if none was put."""
    return int(tx.value("SELECT value FROM meta WHERE name = ?", (name,)) or 0)


def put(tx: Transaction, name: str, value: int) -> None:
    """Set the number with this name."""
    upsert = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.execute(upsert, (name, value))
