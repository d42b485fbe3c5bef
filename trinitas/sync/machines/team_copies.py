"""One of the user's own memories may reach this machine through git first, and be edited as a team's copy.

When the original comes through the folder, it takes the copy's place, and those edits join its changes.
"""

import contextlib
from collections.abc import Iterator

from trinitas.authors import TEAM
from trinitas.memory import writing
from trinitas.records import Record
from trinitas.store import history, memories, variants
from trinitas.store.database import Transaction
from trinitas.sync import fields
from trinitas.sync.changes import Change


def with_edits(tx: Transaction, copy: Record, arrived: list[Change], by: str) -> list[Change]:
    """Return the changes that arrived, and one for each edit of the copy. It replaces only what it saw."""
    seen_texts = {one.content for one in history.versions(tx, copy.key, copy.version)}
    every = list(arrived)
    for edit in variants.edits(tx, copy.key):
        before, after = fields.of(edit.before), fields.of(edit.after)
        sets = {field: after.get(field) for field in before | after if before.get(field) != after.get(field)}
        if edit.before.content == edit.after.content:
            sets.pop(fields.TEXT, None)
        replaces: dict[str, tuple[str, ...]] = {}
        for change in every:
            for field in sets.keys() & change.sets.keys():
                value = change.sets[field]
                if value["content"] in seen_texts if field == fields.TEXT else value == before.get(field):
                    names = (change.name, *change.replaces.get(field, ()))
                    replaces[field] = (*replaces.get(field, ()), *names)
        every.append(Change(writing.new_id(), edit.after.updated_at, by, sets, replaces))
    return every


@contextlib.contextmanager
def being_replaced(tx: Transaction, old: Record | None) -> Iterator[None]:
    """Keep the original's arrival from being noted as an edit for the team, which would undo real ones."""
    kept = variants.of(tx, old) if old and old.origin == TEAM else {}
    if old and kept:
        variants.put(tx, old, {})
    yield
    if old and kept:
        unread = {root: one._replace(stamp=None) for root, one in kept.items()}
        variants.put(tx, memories.as_stored(tx, old.key), unread)
