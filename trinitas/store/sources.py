"""Where ingested memories came from. A source with no memory is a tombstone: its text was forgotten."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from trinitas.errors import InvalidInput
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

# The first byte of a source's name is its kind.
FOREIGN = b"f"
"""A record of another program's, such as a line of a transcript."""
EXPORT = b"e"
"""A memory's own id, as an export gives it."""
VAULT = b"v"
"""A file in a Mind's folder."""
TEAM = b"t"
"""A file that a team shares through git."""
SESSION = b"s"
"""A whole conversation."""
PHRASE = b"p"
"""A phrase or a rare word of a forgotten memory."""
PRIVATE = b"w"
"""A memory or a version that was erased because its file made the text private. It sorts after the others."""

_PAGE = 200
_UPSERT = """
    INSERT INTO sources VALUES (?, ?, ?, ?)
    ON CONFLICT (ns, source) DO UPDATE SET stamp = excluded.stamp, key = excluded.key
"""

NO_NAMESPACE = ""
"""Where the tombstones of ids, sessions and turns are kept, so that not even a namespace's name remains."""

LAPSED = "lapsed"
"""The stamp of a source whose memory was removed for its age."""
MIRRORED = "mirrored"
"""The stamp of a source whose memory follows its file by itself, so that an import leaves it alone."""
IMPORTED = "imported"
"""The stamp of a note that `import` read. Version 0.2 set none, whether `import` or `learn` had read it."""
REWRITABLE = "rewritable"
"""The stamp of a digest that went only because it quoted something forgotten. A new one may be written."""


class Source(NamedTuple):
    """What a namespace knows of one source."""

    stamp: str | None
    """The state of the source when it was last read."""
    key: int | None
    """The memory that was made from it, unless that was forgotten."""


class Holder(NamedTuple):
    """The memory that was made from a source."""

    key: int
    ns: str
    session_id: str | None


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


def from_hex(digest: str) -> bytes:
    """A name that a client has sent."""
    try:
        return bytes.fromhex(digest)
    except ValueError:
        raise InvalidInput("A digest must be in hex.") from None


def of_id(id: str) -> bytes:
    """The name of a memory or a run by its own id."""
    return name(EXPORT, id)


def of_session(session_id: str, ns: str | None) -> bytes:
    """The name of a whole conversation, in one namespace or in any."""
    return name(SESSION, session_id, ns or NO_NAMESPACE)


def of_part_of_session(session_id: str) -> bytes:
    """The name which says that some of a conversation was forgotten."""
    return of_mark(session_id, "part")


def of_mark(session_id: str, mark: str) -> bytes:
    """The name of some fact about a conversation."""
    return name(SESSION, session_id, NO_NAMESPACE, mark)


def find(tx: Transaction, ns: str, source: bytes) -> Source | None:
    """What a namespace knows of a source, if anything."""
    tx.check_sees(ns)
    rows = tx.rows("SELECT stamp, key FROM sources WHERE ns = ? AND source = ?", (ns, source))
    return Source(*rows[0]) if rows else None


def holder(tx: Transaction, source: bytes) -> Holder | None:
    """The memory that was made from a source, in whichever namespace is in sight."""
    query = """
        SELECT memories.key, memories.ns, session_id FROM namespaces CROSS JOIN sources CROSS JOIN memories
        WHERE sources.ns = name AND source = ? AND memories.key = sources.key
    """
    return next((Holder(*row) for row in tx.rows(query, (source,)) if tx.sees(row[1])), None)


def has_any(tx: Transaction, ns: str, kind: bytes = b"") -> bool:
    """Whether a namespace knows of any source, or of any of one kind."""
    query = "SELECT 1 FROM sources WHERE ns = ? AND source > ? AND source < ? LIMIT 1"
    return bool(tx.value(query, (ns, *_bounds(kind))))


def put(tx: Transaction, ns: str, source: bytes, stamp: str | None, key: int | None) -> None:
    """Record that a source was read, and which memory it became."""
    tx.check_sees(ns)
    tx.execute_many(_UPSERT, [(ns, source, stamp, key)])


def add_tombstone(tx: Transaction, source: bytes, stamp: str | None = None) -> None:
    """Record that something was forgotten whose name is the same in every namespace."""
    tx.execute_many(_UPSERT, [(NO_NAMESPACE, source, stamp, None)])


def remove_tombstones(tx: Transaction, source: bytes) -> None:
    """Drop what `tombstones_of` finds."""
    rows = [(one.ns, source) for one in tombstones_of(tx, source)]
    tx.execute_many("DELETE FROM sources WHERE ns = ? AND source = ?", rows)


def remove(tx: Transaction, ns: str, source: bytes) -> None:
    """Drop a source without leaving a tombstone."""
    tx.check_sees(ns)
    tx.execute("DELETE FROM sources WHERE ns = ? AND source = ?", (ns, source))


def remove_of_memory(tx: Transaction, key: int, kind: bytes) -> None:
    """Drop a memory's sources of one kind without leaving tombstones."""
    query = "DELETE FROM sources WHERE key = ? AND source > ? AND source < ?"
    tx.execute(query, (key, *_bounds(kind)))


def set_stamp(tx: Transaction, key: int, stamp: str) -> None:
    """Give a stamp to every source of a memory that is about to be removed."""
    tx.execute_many("UPDATE sources SET stamp = ? WHERE key = ?", [(stamp, key)])


def of_kind(tx: Transaction, ns: str, kind: bytes) -> dict[bytes, Source]:
    """A namespace's sources of one kind, by name."""
    tx.check_sees(ns)
    query = "SELECT source, stamp, key FROM sources WHERE ns = ? AND source > ? AND source < ?"
    return {source: Source(stamp, key) for source, stamp, key in tx.rows(query, (ns, *_bounds(kind)))}


def of_memory(tx: Transaction, key: int) -> dict[bytes, str | None]:
    """The name and stamp of each source of a memory."""
    return dict(tx.rows("SELECT source, stamp FROM sources WHERE key = ? ORDER BY source", (key,)))


def namespaces(tx: Transaction) -> list[str]:
    """The namespaces that have any source or tombstone."""
    return tx.column("SELECT DISTINCT ns FROM sources")


def with_memories(tx: Transaction) -> list[tuple[str, bytes, int]]:
    """The namespace, name and memory of every source that has one, in sight or not."""
    return tx.rows("SELECT ns, source, key FROM sources WHERE key IS NOT NULL")


def every_tombstone(tx: Transaction) -> list[Tombstone]:
    """All tombstones, in sight or not, without those of what only lapsed."""
    query = "SELECT ns, source, stamp FROM sources WHERE key IS NULL AND coalesce(stamp, '') <> ?"
    return [Tombstone(*row) for row in tx.rows(query, (LAPSED,))]


def has_tombstones(tx: Transaction) -> bool:
    """Whether anything at all was forgotten or has lapsed."""
    return bool(tx.value("SELECT 1 FROM sources WHERE key IS NULL AND source > ? LIMIT 1", (b"",)))


def has_forgotten(tx: Transaction) -> bool:
    """Whether anything at all was forgotten. It may have to read all that has lapsed."""
    query = """
        SELECT 1 FROM sources
        WHERE key IS NULL AND source > ? AND source < ? AND coalesce(stamp, '') <> ? LIMIT 1
    """
    return bool(tx.value(query, (b"", PRIVATE, LAPSED)))


def has_foreign_tombstones(tx: Transaction) -> bool:
    """Whether any record of another program's was forgotten without a stamp, as format 1 did."""
    query = "SELECT 1 FROM sources WHERE key IS NULL AND source > ? AND source < ? AND stamp IS NULL LIMIT 1"
    return bool(tx.value(query, _bounds(FOREIGN)))


def tombstones_of_kind(tx: Transaction, kind: bytes, within: list[str]) -> dict[bytes, str | None]:
    """The names of one kind that were forgotten in these namespaces, or in all, each with its stamp."""
    query = "SELECT source, stamp FROM sources WHERE ns IN ? AND source > ? AND source < ?"
    return dict(tx.rows(query, ([NO_NAMESPACE, *within], *_bounds(kind))))


def tombstones_of(tx: Transaction, source: bytes) -> list[Tombstone]:
    """A source's tombstones in every namespace in sight. What only lapsed was not forgotten, and has none."""
    rows = tx.rows("SELECT ns, stamp FROM sources WHERE source = ? AND key IS NULL", (source,))
    found = (Tombstone(ns, source, stamp) for ns, stamp in rows if stamp != LAPSED)
    return [one for one in found if one.ns == NO_NAMESPACE or tx.sees(one.ns)]


def tombstone(tx: Transaction, source: bytes) -> Tombstone | None:
    """Any one of `tombstones_of`."""
    return next(iter(tombstones_of(tx, source)), None)


def tombstones_after(tx: Transaction, namespaces: Namespaces, ns: str, source: bytes) -> Iterator[Tombstone]:
    """The tombstones of some namespaces that come after a given one, in order, read a page at a time."""
    wanted = Filter(namespaces=namespaces).within(tx.visible).namespaces
    query = """
        SELECT source, stamp FROM sources WHERE ns = ? AND source > ? AND /*unindexed*/key IS NULL
        ORDER BY source LIMIT ?
    """
    while ns is not None:
        page = tx.rows(query, (ns, source, _PAGE)) if wanted is None or ns in wanted else []
        yield from (Tombstone(ns, *row) for row in page)
        if page:
            source = page[-1][0]
        else:
            ns, source = tx.value("SELECT min(ns) FROM sources WHERE ns > ?", (ns,)), b""


def _bounds(kind: bytes) -> tuple[bytes, bytes]:
    """The two values between which all names of a kind sort."""
    return kind, kind + b"\xff" * 16
