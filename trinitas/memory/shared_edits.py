"""Carry an edit of a shared memory to its row and to every checkout.

The editor saw their own checkout's variant. Only what they changed is passed on, so no branch's wording gets
into the user's own row, or into another branch.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas import authors, times
from trinitas.memory import conflicts
from trinitas.records import Record
from trinitas.store import memories, sync_tables, variants
from trinitas.store.database import Transaction
from trinitas.store.variants import Edit, Variant

_WITH_THE_TEXT = ("details", "author", "token_name")


def spread(tx: Transaction, old: Record, new: Record) -> tuple[Record, Record]:
    """Note an edit for the next `sync-export`. Return the memory's row as it is, and as it is to be."""
    if old.is_activity or old.is_state:  # these are never shared, and are rewritten often
        return old, new
    stored = memories.as_stored(tx, old.key) if old.key in tx.shown else old
    by_root = variants.of(tx, stored)
    if not by_root:
        return stored, new
    editors = by_root.get(tx.checkout or b"") or [*by_root.values()][-1]
    is_reworded = new.content != old.content
    if is_reworded and new.version != old.version and editors.unseen and sync_tables.exists(tx):
        new = _with_rival(new, msgspec.convert(editors.unseen, conflicts.Rival))
    row = applied(stored, old, new)
    if new.ns != old.ns:  # it leaves the project: as it was shown, unless the whole namespace moves
        row, by_root = row if new.version == old.version else new, {}
    elif replace(new, pinned=old.pinned, version=old.version, updated_at=old.updated_at) != old:
        seen = editors.files if tx.checkout is not None else []
        variants.put_edits(tx, old.key, [*variants.edits(tx, old.key), Edit(old, new, seen, stored.version)])
    edited = {
        root: Variant(record and applied(record, old, new), files, unseen=None if is_reworded else unseen)
        for root, (record, files, _, unseen) in by_root.items()
    }
    variants.put(tx, row, edited)
    if tx.shown.get(old.key):
        tx.shown = {**tx.shown, old.key: new}
    return stored, row


def _with_rival(new: Record, unseen: conflicts.Rival) -> Record:
    """Return a reworded memory in conflict with its row's text, which the editor was not shown.

    The user's other machines get only the row. They would take the new text for a correction of that one.
    """
    if conflicts.text_of(unseen) == new.content:
        return new
    winner = conflicts.Winner(unseen.by, new.updated_at, conflicts.checksum(unseen.field, new.content))
    at = min(unseen.at, new.updated_at - times.MILLISECOND)  # the edit wins, whatever the clocks say
    return conflicts.with_rivals(new, [*conflicts.rivals(new), replace(unseen, at=at, lost_to=winner)])


def applied(record: Record, before: Record, after: Record) -> Record:
    """Return a record with the differences between two others."""
    if record == before:
        return after
    is_reworded = before.content != after.content
    changes = {
        name: _changed(getattr(record, name), getattr(before, name), getattr(after, name))
        for name in Record.__struct_fields__
    }
    if is_reworded:
        changes |= {name: getattr(after, name) for name in _WITH_THE_TEXT}
    elif (before.title, before.metadata, before.type) != (after.title, after.metadata, after.type):
        changes["author"] = authors.least(record.author, "agent")  # nobody has vouched for this mixture
    else:
        changes["author"] = record.author
    return replace(record, **changes)


def _changed(value: Any, before: Any, after: Any) -> Any:
    """Return a field after an edit. A list or an object changes only in the parts that were edited."""
    if before == after:
        return value
    if isinstance(after, list):
        kept = [one for one in value if one in after or one not in before]
        return kept + [one for one in after if one not in before and one not in kept]
    if isinstance(after, dict):
        rest = {key: one for key, one in value.items() if key in after or key not in before}
        return rest | {key: one for key, one in after.items() if key not in before or before[key] != one}
    return after
