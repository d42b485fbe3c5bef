"""List the conflicts that a sync has left, and settle one. The next sync passes the choice on."""

from typing import Any

import msgspec

from trinitas.errors import InvalidInput
from trinitas.memory import conflicts, lookup, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.sync import fields

_NOT_CHOSEN = ("id", "key", "version", "updated_at", "author", "token_name")


def open_conflicts(store: ScopedStore) -> list[Record]:
    """Return the memories that have rivals, in every namespace, newest first."""
    with store.read() as tx:
        return list(filter(conflicts.rivals, memories.newest(tx, Filter.in_any_state(has_conflicts=True))))


def settle(store: ScopedStore, id: str, chosen: int | None = None) -> Record:
    """Keep a memory as it is, or give it the value of the rival at the place `chosen`.

    That settles one field, or all if none is chosen. What is dropped stays in the memory's history.
    """
    with store.write() as tx:
        old = lookup.find(tx, id)
        writing.check_may_change(old, store.scope)
        rivals = conflicts.rivals(old)
        if not rivals:
            raise InvalidInput(f"The memory {old.id} has no conflict.")
        if chosen is None:
            return writing.edit(tx, old, store.settings, details=conflicts.with_rivals(old, []).details)
        if not 0 <= chosen < len(rivals):
            raise InvalidInput(f"The memory {old.id} has only {len(rivals) + 1} sides.")
        field = rivals[chosen].field
        left = [rival for rival in rivals if rival.field != field]
        new = conflicts.with_rivals(_with_value(old, field, rivals[chosen].value), left)
        changes = {name: getattr(new, name) for name in Record.__struct_fields__ if name not in _NOT_CHOSEN}
        return writing.edit(tx, old, store.settings, by=store.scope, **changes)


def _with_value(record: Record, field: str, value: Any) -> Record:
    try:
        return fields.record(record.id, fields.of(record) | {field: value})
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise InvalidInput(f"That side cannot be stored: {error}") from None
