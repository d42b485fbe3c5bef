"""Single named numbers."""

from trinitas.store.database import Transaction


def get(tx: Transaction, name: str) -> int:
    return int(tx.execute("SELECT value FROM meta WHERE name = ?", (name,)).get or 0)


def put(tx: Transaction, name: str, value: int) -> None:
    tx.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))
