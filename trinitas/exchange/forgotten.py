"""Recognise what was forgotten when a file or a hook offers it again."""

from trinitas.exchange.items import ImportedRecord
from trinitas.memory import tombstones
from trinitas.records import Record
from trinitas.store import memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


def is_forgotten(tx: Transaction, imported: ImportedRecord) -> bool:
    """Whether a record that the store does not hold was forgotten, in any namespace in sight."""
    record = imported.record
    if any(sources.tombstone(tx, name) for name in unique_names(imported)):
        return True
    if not _is_in_a_session(record):
        return False
    # An export's session ids are the user's own, so another namespace may use the same one.
    through = tombstones.cut_off(tx, str(record.session_id), record.ns, is_unique=not imported.has_own_id)
    if through is None:
        return False
    return record.created_at <= through or (not imported.has_own_id and _answers_forgotten_prompt(tx, record))


def was_forgotten_by_id(tx: Transaction, id: str) -> bool:
    """Whether the memory with this id was forgotten, and not only deleted."""
    return any(one.stamp != tombstones.DELETED for one in sources.tombstones_of(tx, sources.of_id(id)))


def extend_to_copies(tx: Transaction, imported: ImportedRecord) -> None:
    """Leave tombstones for a forgotten turn that was just skipped.

    If it is a copy in a fork, the fork is forgotten as far as its original was.
    """
    turn = imported.record
    if not _is_in_a_session(turn) or imported.has_own_id:
        return
    session_id = str(turn.session_id)
    stamps = [one.stamp for name in unique_names(imported) for one in sources.tombstones_of(tx, name)]
    cut_offs = [tombstones.cut_off(tx, session_id, turn.ns), *map(tombstones.cut_off_in, stamps)]
    through = max(filter(None, cut_offs), default=None)
    if through is None:
        return
    tombstones.add_session(tx, turn.ns, session_id, through)
    for name in imported.sources:
        sources.add_tombstone(tx, name, tombstones.cut_off_stamp(through))


def unique_names(imported: ImportedRecord) -> list[bytes]:
    """The names that stand for this record in every namespace."""
    record = imported.record
    names = [sources.of_id(record.id)] if imported.has_own_id else []
    if _is_in_a_session(record) or not imported.has_own_id:
        names += [name for name in imported.sources if name != imported.slot]
    if _is_in_a_session(record) and record.origin:
        names.append(tombstones.of_turn(record))
    if imported.stand_in:
        names.append(imported.stand_in)
    return names


def _answers_forgotten_prompt(tx: Transaction, turn: Record) -> bool:
    """Whether a turn is a reply in a forgotten session where the user has said nothing since."""
    if turn.role == "user":
        return False
    earlier = Filter.in_any_state([turn.ns], session_id=turn.session_id, turns=True, until=turn.created_at)
    return not memories.newest(tx, earlier, 1)


def _is_in_a_session(record: Record) -> bool:
    return record.is_turn or record.is_activity
