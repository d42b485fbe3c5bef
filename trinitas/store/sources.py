"""Where ingested memories came from. A source with no memory is a tombstone: its text was forgotten."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from trinitas.store.database import Transaction

FOREIGN = b"f"
"""A record of another program's, such as a line of a transcript."""
EXPORT = b"e"
VAULT = b"v"
TEAM = b"t"
LAPSED = "lapsed"
"""The stamp of a source whose memory went by age."""


class Source(NamedTuple):
    stamp: str | None
    key: int | None


def name(kind: bytes, *parts: str) -> bytes:
    return kind + hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=15).digest()


def vault_file(path: str) -> bytes:
    return name(VAULT, path)


def find(tx: Transaction, ns: str, source: bytes) -> Source | None:
    row = tx.execute("SELECT stamp, key FROM sources WHERE ns = ? AND source = ?", (ns, source)).get
    return Source(*row) if row else None


def put(tx: Transaction, ns: str, source: bytes, stamp: str | None, key: int | None) -> None:
    tx.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?)", (ns, source, stamp, key))


def drop(tx: Transaction, ns: str, source: bytes) -> None:
    tx.execute("DELETE FROM sources WHERE ns = ? AND source = ?", (ns, source))


def mark_lapsed(tx: Transaction, keys: Sequence[int]) -> None:
    tx.executemany("UPDATE sources SET stamp = ? WHERE key = ?", [(LAPSED, key) for key in keys])


def of_kind(tx: Transaction, ns: str, kind: bytes) -> dict[bytes, Source]:
    query = "SELECT source, stamp, key FROM sources WHERE ns = ? AND source > ? AND source < ?"
    rows = tx.execute(query, (ns, kind, bytes([kind[0] + 1])))
    return {source: Source(stamp, key) for source, stamp, key in rows}


def of_memory(tx: Transaction, key: int) -> dict[bytes, str | None]:
    return dict(tx.execute("SELECT source, stamp FROM sources WHERE key = ? ORDER BY source", (key,)))


def tombstones(tx: Transaction, namespaces: Sequence[str] | None) -> list[tuple[str, bytes, str | None]]:
    query = """
        SELECT ns, source, stamp FROM sources
        WHERE key IS NULL AND (?1 IS NULL OR ns IN (SELECT value FROM json_each(?1))) ORDER BY ns, source
    """
    return list(tx.execute(query, (None if namespaces is None else json.dumps(list(namespaces)),)))
