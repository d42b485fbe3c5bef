"""Which sessions were forked from which. Like tombstones, these records name a session by a digest."""

from trinitas.store import meta, sources
from trinitas.store.database import Transaction

GUESSED, STATED = 1, 2
"""How a fork is known: by its having another session's events, or because its transcript says so."""


def add(tx: Transaction, fork: str, parent: str, how: int) -> None:
    """Record that one session began as a copy of another."""
    if how_known(tx, fork, parent) < how:
        meta.put(tx, _name(fork, parent), how)


def how_known(tx: Transaction, fork: str, parent: str) -> int:
    """`GUESSED` or `STATED` if one session is known as a fork of another, and otherwise 0."""
    return meta.get(tx, _name(fork, parent))


def lineage(tx: Transaction, session_id: str) -> list[bytes]:
    """`sources.of_part_of_session` for a session, and for each one that it descends from."""
    found = [sources.of_part_of_session(session_id)]
    for fork in found:  # it grows on the way
        parents = map(bytes.fromhex, meta.names_after(tx, f"fork {fork.hex()} "))
        found += [parent for parent in parents if parent not in found]
    return found


def _name(fork: str, parent: str) -> str:
    return f"fork {sources.of_part_of_session(fork).hex()} {sources.of_part_of_session(parent).hex()}"
