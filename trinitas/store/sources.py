"""Where ingested memories came from. A source with no memory is a tombstone: its text was forgotten."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

# The first byte of a source's name is its kind.
FOREIGN = b"f"
"""A record of another program's, such as a line of a transcript."""
EXPORT = b"e"
VAULT = b"v"
TEAM = b"t"

LAPSED = "lapsed"
"""The stamp of a source whose memory was removed for its age."""


class Source(NamedTuple):
    stamp: str | None
    """The state of the source when it was last read."""
    key: int | None
    """The memory that was made from it, unless that was forgotten."""


class Tombstone(NamedTuple):
    """A source whose memory was forgotten."""

    ns: str
    source: bytes
    stamp: str | None


def name(kind: bytes, *parts: str) -> bytes:
    """A source's name: its kind, then a digest of what identifies it. So a name holds no text."""
    return kind + hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=15).digest()


def vault_file(path: str) -> bytes:
    """The name of a file in a vault."""
    return name(VAULT, path)


def foreign(origin: str, id: str) -> bytes:
    """The name of a record that the program `origin` knows by `id`."""
    return name(FOREIGN, origin, id)


def find(tx: Transaction, ns: str, source: bytes) -> Source | None:
    """What a namespace knows of a source, if anything."""
    tx.check_sees(ns)
    rows = tx.rows("SELECT stamp, key FROM sources WHERE ns = ? AND source = ?", (ns, source))
    return Source(*rows[0]) if rows else None


def put(tx: Transaction, ns: str, source: bytes, stamp: str | None, key: int | None) -> None:
    """Record that a source was read, and which memory it became."""
    tx.check_sees(ns)
    upsert = """
        INSERT INTO sources VALUES (?, ?, ?, ?)
        ON CONFLICT (ns, source) DO UPDATE SET stamp = excluded.stamp, key = excluded.key
    """
    tx.execute(upsert, (ns, source, stamp, key))


def remove(tx: Transaction, ns: str, source: bytes) -> None:
    """Drop a source without leaving a tombstone."""
    tx.check_sees(ns)
    tx.execute("DELETE FROM sources WHERE ns = ? AND source = ?", (ns, source))


def mark_lapsed(tx: Transaction, keys: Sequence[int]) -> None:
    """Note that these memories are about to be removed for their age."""
    tx.execute_many("UPDATE sources SET stamp = ? WHERE key = ?", [(LAPSED, key) for key in keys])


def of_kind(tx: Transaction, ns: str, kind: bytes) -> dict[bytes, Source]:
    """A namespace's sources of one kind, by name."""
    tx.check_sees(ns)
    query = "SELECT source, stamp, key FROM sources WHERE ns = ? AND source > ? AND source < ?"
    next_kind = bytes([kind[0] + 1])
    return {source: Source(stamp, key) for source, stamp, key in tx.rows(query, (ns, kind, next_kind))}


def of_memory(tx: Transaction, key: int) -> dict[bytes, str | None]:
    """The name and stamp of each source of a memory."""
    return dict(tx.rows("SELECT source, stamp FROM sources WHERE key = ? ORDER BY source", (key,)))


def tombstones(tx: Transaction, namespaces: Namespaces) -> list[Tombstone]:
    """The tombstones of these namespaces."""
    where, values = Filter.in_any_state(namespaces).sql(tx)
    query = f"SELECT ns, source, stamp FROM sources WHERE key IS NULL AND {where} ORDER BY ns, source"
    return [Tombstone(*row) for row in tx.rows(query, values)]
