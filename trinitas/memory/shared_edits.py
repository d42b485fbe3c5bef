"""Carry an edit of a shared memory to its row and to every checkout.

The editor saw their own checkout's variant. Only what they changed is passed on, so no branch's wording gets
into the user's own row, or into another branch.
"""

from datetime import datetime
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
    if new.version != old.version and editors.unseen and sync_tables.exists(tx):
        new = _with_rivals(old, new, msgspec.convert(editors.unseen, list[conflicts.Rival]))
    row = applied(stored, old, new)
    if new.ns != old.ns:  # it leaves the project: as it was shown, unless the whole namespace moves
        row, by_root = row if new.version == old.version else new, {}
    elif replace(new, pinned=old.pinned, version=old.version, updated_at=old.updated_at) != old:
        seen = editors.files if tx.checkout is not None else []
        variants.put_edits(tx, old.key, [*variants.edits(tx, old.key), Edit(old, new, seen, stored.version)])
    edited = {
        root: Variant(record and applied(record, old, new), files, unseen=_untouched(unseen, old, new))
        for root, (record, files, _, unseen) in by_root.items()
    }
    variants.put(tx, row, edited)
    if tx.shown.get(old.key):
        tx.shown = {**tx.shown, old.key: new}
    return stored, row


def _with_rivals(old: Record, new: Record, unseen: list[conflicts.Rival]) -> Record:
    """Return an edited memory in conflict with the values of its row that it overwrites unseen.

    The user's other machines get only the row. They would take each new value for a correction of that one.
    """
    found = []
    for rival in unseen:
        field = rival.field
        before, after = _value(old, field), _value(new, field)
        if before != after and not (rival.is_same(field, before) or rival.is_same(field, after)):
            winner = conflicts.Winner(rival.by, new.updated_at, conflicts.checksum(field, after))
            at = min(rival.at, new.updated_at - times.MILLISECOND)  # the edit wins, whatever the clocks say
            found.append(replace(rival, at=at, lost_to=winner))
    return conflicts.with_rivals(new, [*conflicts.rivals(new), *found]) if found else new


def _untouched(unseen: Any, old: Record, new: Record) -> list[Any]:
    """Return those of a variant's unseen values that the row still has after an edit."""
    return [one for one in unseen or () if _value(old, one["field"]) == _value(new, one["field"])]


def _value(record: Record, field: str) -> Any:
    """Return what a rival's field says in a record, in a form that `conflicts.described` takes."""
    name, is_part, key = field.partition("/")
    value = getattr(record, "content" if name == "text" else name)
    if is_part:
        return [value[key]] if key in value else None
    return times.iso(value) if isinstance(value, datetime) else value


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
