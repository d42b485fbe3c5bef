"""Which memories have been read to make the layer above them."""

from collections.abc import Sequence

from trinitas.store.database import Transaction


def mark(tx: Transaction, keys: Sequence[int]) -> None:
    tx.executemany("INSERT OR IGNORE INTO distilled VALUES (?)", [(key,) for key in keys])


def unmark(tx: Transaction, keys: Sequence[int]) -> None:
    tx.executemany("DELETE FROM distilled WHERE key = ?", [(key,) for key in keys])


def is_marked(tx: Transaction, key: int) -> bool:
    return bool(tx.execute("SELECT count(*) FROM distilled WHERE key = ?", (key,)).get)
