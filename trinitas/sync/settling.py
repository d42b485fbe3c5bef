"""List the conflicts that a sync has left, settle one, and undo that. The next sync passes the choice on."""

import hashlib
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.errors import Conflict, InvalidInput, NotFound
from trinitas.memory import conflicts, lookup, mirror_checks, shared_edits, staleness, writing
from trinitas.memory.digesting import digests
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.results import bylines
from trinitas.store import history, memories, variants
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.variants import Edit, Variant
from trinitas.sync import fields
from trinitas.sync.team.versions import ROAD as TEAM_ROAD

_NOT_CHOSEN = ("id", "key", "version", "updated_at", "author", "token_name")


class Side(msgspec.Struct):
    """One value of a field that is in conflict."""

    text: str
    by: str
    """A person's name, or that of one of the user's machines."""
    at: datetime
    road: str
    rival: int | None = None
    """Its place among the memory's rivals, or None for the value that is in use."""


def open_conflicts(store: ScopedStore, ns: str | None = None) -> list[Record]:
    """Return the memories that have rivals, newest first. With no `ns`, those of every namespace."""
    wanted = Filter.in_any_state(store.scope.to_list(ns), has_conflicts=True)
    with store.read() as tx:
        return list(filter(conflicts.rivals, memories.newest(tx, wanted)))


def sides(record: Record, store: ScopedStore | None = None) -> dict[str, list[Side]]:
    """Return the sides of each field that is in conflict. The first is in use.

    With a `store`, a side that supersedes the memory also has the text of its replacement.
    """
    values, found = fields.of(record), dict[str, list[Side]]()
    for place, rival in enumerate(conflicts.rivals(record)):
        field, value, winner = rival.field, values.get(rival.field), rival.lost_to
        text = _described(store, field, value)
        its_sides = found.setdefault(field, [Side(text, bylines.for_a_person(record), record.updated_at, "")])
        if winner and rival.has_lost_to(value):
            its_sides[0] = Side(text, winner.by, winner.at, rival.road)
        its_sides.append(Side(_described(store, field, rival.value), rival.by, rival.at, rival.road, place))
    return found


def _described(store: ScopedStore | None, field: str, value: Any) -> str:
    text = conflicts.described(field, value)
    if not (store and field == "superseded_by" and value):
        return text
    with store.read() as tx:
        try:
            replacement = lookup.latest(tx, value)
        except (NotFound, InvalidInput):
            return f"{text}\nYou do not have this replacement: it was not shared, or was forgotten."
        return f"{text}\n{mirror_checks.Checker(store, tx).check(replacement)[0].content}"


def fingerprint(record: Record) -> str:
    """Return a digest of what a memory and its rivals say. A sync that brings no news leaves it the same."""
    said = sorted(conflicts.described(*one) for one in fields.of(record).items() if one[0] != "origin")
    said += [conflicts.described(rival.field, rival.value) for rival in conflicts.rivals(record)]
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def settle(
    store: ScopedStore,
    id: str,
    chosen: int | None = None,
    *,
    field: str | None = None,
    text: str | None = None,
    expected: str | None = None,
) -> Record:
    """Give a memory the value of the rival at the place `chosen`, or a new `text`, or keep it as it is.

    That settles one field. With no choice and no `field`, all are kept. What is dropped stays in the memory's
    history. Raise `Conflict` unless the memory has the `expected` fingerprint.
    """
    with store.write() as tx:
        old = new = _find(store, tx, id, expected)
        rivals = conflicts.rivals(old)
        if not rivals:
            raise InvalidInput(f"The memory {old.id} has no conflict.")
        if chosen is not None:
            if not 0 <= chosen < len(rivals):
                raise InvalidInput(f"The memory {old.id} has only {len(rivals) + 1} sides.")
            field = rivals[chosen].field
            new = _with_value(old, field, rivals[chosen].value)
        elif text is not None:
            field = fields.TEXT
            if text != old.content:
                anchors = staleness.anchored_to_checkout(store, replace(old, content=text, details={}))
                new = _with_value(old, field, {"content": text, "details": anchors})
        new = conflicts.with_rivals(new, [rival for rival in rivals if field not in (None, rival.field)])
        changes = {name: getattr(new, name) for name in Record.__struct_fields__ if name not in _NOT_CHOSEN}
        settled = writing.edit(tx, old, store.settings, by=store.scope, **changes)
    digests.follow_edit(store, old, settled)
    return settled


def reopen(store: ScopedStore, id: str, version: int, expected: str) -> bool:
    """Undo the settling of a memory's `version`. `expected` is the fingerprint that it was left with.

    Return whether the conflict is open again. Once a team's folder has the choice, only the value comes back.
    """
    with store.write() as tx:
        settled = _find(store, tx, id, expected)
        before = _former(tx, settled, version)
        if before is None or not conflicts.rivals(before):
            raise InvalidInput(f"Version {version} of the memory {settled.id} had no conflict.")
        writing.check_editable(tx, settled)
        edits = variants.edits(tx, settled.key)
        rivals, left = conflicts.rivals(before), conflicts.rivals(settled)
        if edits and not edits[-1].file and edits[-1].before.version == version:
            _drop_last_edit(tx, settled, before, edits)
        else:
            rivals = [one for one in rivals if one.road != TEAM_ROAD or one in left]
            _restore(tx, settled, conflicts.with_rivals(before, rivals))
    digests.follow_edit(store, settled, before)
    return len(rivals) > len(left)


def _drop_last_edit(tx: Transaction, settled: Record, before: Record, edits: list[Edit]) -> None:
    """Take back a shared memory's edit that is not exported yet. A further edit would leave it settled."""
    *earlier, last = edits
    row = memories.as_stored(tx, settled.key)
    by_root = variants.of(tx, row)
    variants.put(tx, row, {})  # a memory with no variants has no edits to note
    tx.shown = {key: one for key, one in tx.shown.items() if key != row.key}
    row = _restore(tx, row, _former(tx, row, last.row_version) or before)
    variants.put_edits(tx, row.key, earlier)
    as_before = {
        root: Variant(one.record and shared_edits.applied(one.record, last.after, last.before), one.files)
        for root, one in by_root.items()
    }
    variants.put(tx, row, as_before)


def _find(store: ScopedStore, tx: Transaction, id: str, expected: str | None) -> Record:
    record = lookup.find(tx, id)
    writing.check_may_change(record, store.scope)
    if expected not in (None, fingerprint(record)):
        raise Conflict("This memory was changed in the meantime. Look at it again.")
    return record


def _former(tx: Transaction, record: Record, version: int) -> Record | None:
    found = history.versions(tx, record.key, version, limit=1)
    return found[0] if found and found[0].version == version and found[0].ns == record.ns else None


def _restore(tx: Transaction, record: Record, former: Record) -> Record:
    """Make a former version the next one. Unlike an edit, that gives its words their author back."""
    history.add(tx, record)
    now = max(times.now(), record.updated_at + times.MILLISECOND)
    restored = replace(former, version=record.version + 1, updated_at=now)
    return writing.overwrite(tx, record, writing.analysed(restored))


def _with_value(record: Record, field: str, value: Any) -> Record:
    given = {name: one for name, one in (fields.of(record) | {field: value}).items() if one is not None}
    try:
        return fields.record(record.id, given)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise InvalidInput(f"That side cannot be stored: {error}") from None
