"""Find a memory by the id that a caller gave."""

from collections.abc import Iterable

from trinitas.errors import NotFound
from trinitas.memory import validation
from trinitas.records import Record
from trinitas.store import memories
from trinitas.store.database import Transaction

ELSEWHERE = "elsewhere"
"""Shown in `superseded_by` in place of an id that the caller may not see."""


def find(tx: Transaction, id: str, argument: str = "id") -> Record:
    """The memory with this id. One that the caller may not see is reported as not existing."""
    id = validation.name(id, argument)
    record = memories.by_id(tx, id)
    if record is None:
        raise NotFound(f"{argument} {id!r} names no memory. Take an id from search or recall.")
    if tx.shown.get(record.key, record) is None:
        raise NotFound(
            f"{argument} {id!r} is shared through git, and is missing or forgotten on this branch."
        )
    return record


def latest(tx: Transaction, id: str, argument: str = "id") -> Record:
    """The memory with this id, or the one that has since replaced it."""
    record = find(tx, id, argument)
    visited = set()  # imported memories may supersede each other in a ring
    while record.superseded_by and record.id not in visited:
        visited.add(record.id)
        successor = memories.by_id(tx, record.superseded_by)
        if successor is None:
            break
        record = successor
    return record


def hide_successors(tx: Transaction, records: Iterable[Record]) -> None:
    """Set `superseded_by` to `ELSEWHERE` wherever it names a memory that the caller may not see."""
    if tx.visible is None:
        return
    for record in records:
        if record.superseded_by and memories.by_id(tx, record.superseded_by) is None:
            record.superseded_by = ELSEWHERE
