"""Recognise what was forgotten when a file offers it again."""

from trinitas.exchange.items import ImportedRecord
from trinitas.memory import tombstones
from trinitas.records import Record
from trinitas.store import sources
from trinitas.store.database import Transaction


def is_forgotten(tx: Transaction, imported: ImportedRecord) -> bool:
    """Whether a record that the store does not hold was forgotten, in any namespace in sight."""
    record = imported.record
    if any(sources.tombstone(tx, name) for name in unique_names(imported)):
        return True
    # An export's session ids are the user's own, so another namespace may use the same one.
    return _is_in_a_session(record) and tombstones.is_cut_off(tx, record, is_unique=not imported.has_own_id)


def was_forgotten_by_id(tx: Transaction, id: str) -> bool:
    """Whether the memory with this id was forgotten, and not only deleted."""
    return any(one.stamp != tombstones.DELETED for one in sources.tombstones_of(tx, sources.of_id(id)))


def extend_to_copies(tx: Transaction, imported: ImportedRecord) -> None:
    """Leave tombstones for a forgotten turn of a chat that was just skipped."""
    if _is_in_a_session(imported.record) and not imported.has_own_id:
        tombstones.extend_to_copy(tx, imported.record, imported.sources, unique_names(imported))


def unique_names(imported: ImportedRecord) -> list[bytes]:
    """The names that stand for this record in every namespace."""
    record = imported.record
    names = [sources.of_id(record.id)] if imported.has_own_id else []
    if _is_in_a_session(record) or not imported.has_own_id:
        names += [name for name in imported.sources if name != imported.slot]
    if _is_in_a_session(record) and record.origin:
        names.append(tombstones.of_turn(record))
    return names


def _is_in_a_session(record: Record) -> bool:
    return record.is_turn or record.is_activity
