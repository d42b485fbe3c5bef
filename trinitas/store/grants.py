"""Named access tokens, by their digests."""

import json
from dataclasses import dataclass
from typing import Any

from trinitas import times
from trinitas.store.database import Transaction


@dataclass(frozen=True)
class Grant:
    """What a token allows."""

    name: str | None
    namespaces: tuple[str, ...] | None = None
    read_only: bool = False
    created_ms: int = 0


_SELECT = "SELECT name, namespaces, read_only, created_at FROM tokens"


def add(tx: Transaction, grant: Grant, digest: bytes) -> bool:
    """False if the name is taken."""
    namespaces = None if grant.namespaces is None else json.dumps(grant.namespaces)
    row = (grant.name, digest, namespaces, grant.read_only, times.now_ms())
    tx.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?)", row)
    return tx.changes() > 0


def remove(tx: Transaction, name: str) -> bool:
    tx.execute("DELETE FROM tokens WHERE name = ?", (name,))
    return tx.changes() > 0


def find(tx: Transaction, digest: bytes) -> Grant | None:
    return next(map(_grant, tx.execute(f"{_SELECT} WHERE digest = ?", (digest,)).fetchall()), None)


def every(tx: Transaction) -> list[Grant]:
    return list(map(_grant, tx.execute(f"{_SELECT} ORDER BY name")))


def _grant(row: tuple[Any, ...]) -> Grant:
    name, namespaces, read_only, created_ms = row
    return Grant(
        name, None if namespaces is None else tuple(json.loads(namespaces)), bool(read_only), created_ms
    )
