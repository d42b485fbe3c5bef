"""Undo a change, from the former versions that every edit keeps.

`recorded` gives a receipt for a change. It holds no text, and the store keeps nothing for it, so any replica
can undo it. Only the fields that the change set are put back, and only if nobody has set them since.
"""

import contextlib
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas.errors import Conflict, InvalidInput
from trinitas.memory import lookup, writing
from trinitas.memory.digesting import digests
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import history, memories, pairs
from trinitas.store.database import Transaction

_FIELDS = tuple(
    name for name in Record.__struct_fields__ if name not in ("id", "key", "version", "updated_at")
)
_SIGNATURE = ("author", "token_name")
_TOO_LATE = "It was changed again in the meantime, so nothing was undone. Its history has the former text."


class Edit(msgspec.Struct):
    """What a change did to one memory."""

    id: str
    version: int
    """The version before the change, or 0 if the change made the memory."""
    fields: list[str]
    checksum: int
    """Of the values that the change gave those fields."""


class Verdict(msgspec.Struct):
    """What a change did to the state of a pair of notes."""

    later: str
    earlier: str
    before: str
    after: str


class Receipt(msgspec.Struct):
    """All that one change did."""

    edits: list[Edit] = []
    verdicts: list[Verdict] = []


@contextlib.contextmanager
def recorded(store: ScopedStore, subject: Record) -> Iterator[Receipt]:
    """Give a receipt that, once the block has ended, has what the block did to a memory and to any other."""
    receipt, before = Receipt(), _verdicts(store, subject)
    with writing.journalled() as journal:
        yield receipt
    first = {new.id: old for old, new in reversed(journal)}
    for id, new in {new.id: new for _, new in journal}.items():
        old = first[id]
        if old or new.is_curated:
            fields = [name for name in _FIELDS if not old or getattr(old, name) != getattr(new, name)]
            receipt.edits.append(Edit(id, old.version if old else 0, fields, _checksum(new, fields)))
    after = _verdicts(store, subject)
    for pair, state in before.items():
        if (now := after.get(pair) or after.get(pair[::-1], state)) != state:
            receipt.verdicts.append(Verdict(*pair, state, now))


def undo(store: ScopedStore, receipt: Receipt) -> None:
    """Undo all of a change, or raise `Conflict` and undo none of it.

    A memory that the change made is archived, so that not even an undo loses a text.
    """
    with store.write() as tx:
        changed = [lookup.find(tx, edit.id) for edit in receipt.edits]
        for edit, record in zip(receipt.edits, changed, strict=True):
            if unknown := set(edit.fields) - set(_FIELDS):
                raise InvalidInput(f"{min(unknown)} is not a field that can be put back.")
            writing.check_may_change(record, store.scope)
            if _checksum(record, edit.fields) != edit.checksum:
                raise Conflict(_TOO_LATE)
        judged = [(*_keys_of_pair(tx, verdict), verdict.before) for verdict in receipt.verdicts]
        restored = [_put_back(store, tx, edit) for edit in receipt.edits]
        for later, earlier, state in judged:  # last, since a text that is put back resets its pairs
            pairs.put(tx, later, earlier, state)
    for old, new in zip(changed, restored, strict=True):
        digests.follow_edit(store, old, new)


def _put_back(store: ScopedStore, tx: Transaction, edit: Edit) -> Record:
    record = lookup.find(tx, edit.id)
    if _checksum(record, edit.fields) != edit.checksum:  # it has followed what it was made from
        return record
    if not edit.version:
        return writing.edit(tx, record, store.settings, archived=True, pinned=False)
    former = next(iter(history.versions(tx, record.key, edit.version, 1)), None)
    if former is None or former.version != edit.version:
        raise Conflict("Its former version has been erased, so nothing was undone.")
    changes: dict[str, Any] = {name: getattr(former, name) for name in edit.fields if name not in _SIGNATURE}
    # Its former author gets it back only with all of their words.
    is_as_it_was = writing.has_same_words(replace(record, **changes), former)
    was_signed_anew = not writing.has_same_words(record, former) or set(_SIGNATURE) & set(edit.fields)
    if is_as_it_was and was_signed_anew:
        changes |= {name: getattr(former, name) for name in _SIGNATURE}
    if "superseded_by" in changes:
        writing.move_successor_link(tx, record, former.superseded_by)
    return writing.edit(tx, record, store.settings, by=former if is_as_it_was else store.scope, **changes)


def _keys_of_pair(tx: Transaction, verdict: Verdict) -> tuple[int, int]:
    """Return the later and the earlier key of a pair. Raise `Conflict` if it has been judged since."""
    later, earlier = lookup.find(tx, verdict.later).key, lookup.find(tx, verdict.earlier).key
    if verdict.before not in pairs.STATES:
        raise InvalidInput(f"{verdict.before!r} is not a state of a pair.")
    if pairs.state(tx, later, earlier) != verdict.after:
        raise Conflict(_TOO_LATE)
    return later, earlier


def _verdicts(store: ScopedStore, record: Record) -> dict[tuple[str, str], str]:
    """Return the states of a memory's pairs, by the ids of the later and the earlier note."""
    with store.read() as tx:
        found = pairs.of(tx, record.key)
        notes = memories.by_keys(tx, list({key for pair in found for key in pair}))
    ids = {note.key: note.id for note in notes}
    return {(ids[new], ids[old]): state for (new, old), state in found.items() if {new, old} <= ids.keys()}


def _checksum(record: Record, fields: Sequence[str]) -> int:
    """Values are compared instead of versions, since digests and mirrors are rewritten under one version."""
    values = [getattr(record, name) for name in fields]
    return zlib.crc32(msgspec.json.encode(values, order="sorted"))
