"""Which memories each session has seen: those that it was told, found or wrote. Both are named by digests."""

from collections.abc import Iterable

from trinitas.store import forks, meta, sources
from trinitas.store.database import Transaction


def add(tx: Transaction, session_id: str, memory_ids: Iterable[str]) -> None:
    """Record that a session saw some memories. With none, it still becomes a session that is known."""
    prefix = _prefix(sources.of_part_of_session(session_id))
    meta.add_names(tx, [prefix, *(prefix + sources.of_id(id).hex() for id in sorted(memory_ids))])


def by_session(tx: Transaction, session_id: str) -> set[bytes] | None:
    """`sources.of_id` for each memory that a session or its parents saw. None if nobody recorded that."""
    found = [end for one in forks.lineage(tx, session_id) for end in meta.names_after(tx, _prefix(one))]
    return {bytes.fromhex(end) for end in found if end} if found else None


def _prefix(session: bytes) -> str:
    return f"seen {session.hex()} "
