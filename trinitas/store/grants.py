"""Named access tokens, by their digests."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from trinitas import times
from trinitas.store import meta
from trinitas.store.database import Row, Transaction


@dataclass(frozen=True)
class Grant:
    """What a token allows."""

    name: str | None
    namespaces: tuple[str, ...] | None = None
    read_only: bool = False
    created_ms: int = 0


_SELECT = "SELECT name, namespaces, read_only, created_at FROM tokens"
_REVOKED = "revoked "
"""Starts a name in `meta`. The digest of a secret that no longer counts follows."""


def add(tx: Transaction, grant: Grant, digest: bytes) -> bool:
    """Store a token. Return False if its name is taken, or its secret was revoked."""
    if meta.get(tx, _REVOKED + digest.hex()):
        return False
    namespaces = None if grant.namespaces is None else json.dumps(grant.namespaces)
    row = (grant.name, digest, namespaces, int(grant.read_only), times.now_ms())
    return tx.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row) > 0


def remove(tx: Transaction, name: str) -> bool:
    """Delete a token. Return False if none has this name."""
    mark_revoked(tx, tx.column("SELECT digest FROM tokens WHERE name = ?", (name,)))
    return tx.execute("DELETE FROM tokens WHERE name = ?", (name,)) > 0


def replace_digest(tx: Transaction, name: str, digest: bytes) -> bool:
    """Give a token a new secret. Return False if none has this name."""
    mark_revoked(tx, tx.column("SELECT digest FROM tokens WHERE name = ?", (name,)))
    return tx.execute("UPDATE tokens SET digest = ? WHERE name = ?", (digest, name)) > 0


def mark_revoked(tx: Transaction, digests: Iterable[bytes]) -> None:
    """Note that these secrets must never count again, not even after a restore."""
    meta.add_names(tx, [_REVOKED + digest.hex() for digest in digests])


def revoked(tx: Transaction) -> set[bytes]:
    """The digests that `mark_revoked` was given."""
    return set(map(bytes.fromhex, meta.names_after(tx, _REVOKED)))


def by_digest(tx: Transaction) -> dict[bytes, Grant]:
    """All tokens, by the digests of their secrets."""
    rows = tx.rows("SELECT digest, name, namespaces, read_only, created_at FROM tokens")
    return {row[0]: _to_grant(row[1:]) for row in rows}


def rename_author(tx: Transaction, name: str, new_name: str) -> None:
    """Change the name with which a token has signed its memories."""
    tx.execute("UPDATE memories SET token_name = ? WHERE token_name = ?", (new_name, name))


def find(tx: Transaction, digest: bytes) -> Grant | None:
    """What the token with this digest allows, or None if there is no such token."""
    rows = tx.rows(f"{_SELECT} WHERE digest = ?", (digest,))
    return _to_grant(rows[0]) if rows else None


def every(tx: Transaction) -> list[Grant]:
    """All named tokens, by name."""
    return list(map(_to_grant, tx.rows(f"{_SELECT} ORDER BY name")))


def _to_grant(row: Row) -> Grant:
    name, namespaces, read_only, created_ms = row
    allowed = None if namespaces is None else tuple(json.loads(namespaces))
    return Grant(name, allowed, bool(read_only), created_ms)
