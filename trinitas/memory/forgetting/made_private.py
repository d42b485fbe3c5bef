"""Remember which text of a learnt file was erased for being made private, and find it in a copy of the store.

It was not forgotten: if the file makes it public again, it returns as a new memory or a new version.
"""

from collections.abc import Mapping

import msgspec

from trinitas import redaction
from trinitas.records import Record
from trinitas.store import sources
from trinitas.store.database import Transaction

Stamps = Mapping[tuple[str | None, bytes], str | None]
"""The stamp of each tombstone, by its namespace if that counts, and its name."""


def note(tx: Transaction, whole: list[Record], former: list[Record]) -> None:
    """Leave tombstones for memories that go whole, and for former versions of others."""
    for record in whole:
        sources.add_tombstone(tx, name_of(record.id))
    for one in former:
        sources.add_tombstone(tx, name_of(one.id, one.version), _stamp(one.id, one.content))


def name_of(id: str, version: int | None = None) -> bytes:
    """The name of a memory that was made private, or of one of its versions."""
    return sources.name(sources.PRIVATE, id, str(version or ""))


def versions_in(copy: Transaction, stamps: Stamps) -> list[tuple[int, int, bool]]:
    """The key and number of each such version in a copy of any format, and whether it is the current one."""
    found = []
    query = """
        SELECT key, id, version, 1 FROM memories
        UNION ALL SELECT key, id, history.version, 0 FROM history JOIN memories USING (key)
    """
    has_any = any(name[:1] == sources.PRIVATE for _, name in stamps)
    for key, id, version, is_current in copy.rows(query) if has_any else ():
        stamp = stamps.get((None, name_of(id, version)))
        if stamp and stamp == _stamp(id, _content(copy, key, None if is_current else version)):
            found.append((key, version, bool(is_current)))
    return found


def _content(copy: Transaction, key: int, former_version: int | None) -> str:
    if former_version is None:
        return str(copy.value("SELECT content FROM memories WHERE key = ?", (key,)))
    text = copy.value("SELECT record FROM history WHERE key = ? AND version = ?", (key, former_version))
    return str(msgspec.json.decode(text)["content"])


def _stamp(id: str, content: str) -> str:
    """A digest of a version's text, masked or not. After a restore, its number may go to another text."""
    return sources.name(b"", id, redaction.redact(content)).hex()
