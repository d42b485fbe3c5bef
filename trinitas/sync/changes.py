"""The changes of one memory, and how they merge.

A change sets some fields, and names for each the earlier changes whose value it replaces. A value stands
until a change replaces it. So the result depends only on which changes a store has, and not on their order,
on repeats, or on anybody's clock.

If several values of a field stand, their authors had not seen each other's. That is a conflict: the latest
is used, and the others are kept as its rivals.
"""

import hashlib
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from trinitas.memory.conflicts import Rival, Winner, checksum
from trinitas.sync.fields import EXPIRY, NEVER_IN_CONFLICT, Fields


class Change(msgspec.Struct, frozen=True, omit_defaults=True):
    """One edit of a memory. The first sets all its fields."""

    name: str
    at: datetime
    by: str
    """The person or the machine that made it."""
    sets: Fields
    """The new values. None empties a field."""
    replaces: dict[str, tuple[str, ...]] = {}
    """For each field, every earlier change of it that the author had or had heard of."""


class Merged(NamedTuple):
    """What some changes come to."""

    fields: Fields
    rivals: list[Rival]


def merge(changes: Iterable[Change]) -> Merged:
    """Return the value of each field, and the values that are in conflict with those."""
    merged = Merged({}, [])
    for field, standing in _standing(changes).items():
        # A field that one side emptied and the other filled stays filled, which loses nothing. But a memory
        # that one side keeps for ever must not expire.
        filled = [change for change in standing if change.sets[field] is not None]
        if not filled or (field == EXPIRY and len(filled) < len(standing)):
            continue
        values = [filled[-1].sets[field]]
        for change in reversed(filled):
            if change.sets[field] not in values and field not in NEVER_IN_CONFLICT:
                values.append(change.sets[field])
                winner = Winner(filled[-1].by, filled[-1].at, checksum(field, values[0]))
                merged.rivals.append(Rival(field, change.sets[field], change.by, change.at, lost_to=winner))
        merged.fields[field] = values[0]
    return merged


def next_change(
    changes: Collection[Change], fields: Fields, by: str, at: datetime, *, unsettled: Collection[str] = ()
) -> Change | None:
    """Return the change that takes a memory from `changes` to `fields`, or None if they say that already.

    It also settles each conflict in favour of `fields`, except in those that are `unsettled`.
    """
    before = merge(changes)
    settled = {rival.field for rival in before.rivals} - set(unsettled)
    sets = {
        field: fields.get(field)
        for field in fields | before.fields
        if field in settled or fields.get(field) != before.fields.get(field)
    }
    if not sets:
        return None
    replaces = {field: names for field in sets if (names := _names_that_set(changes, field))}
    return Change(_digest([at, by, sets, replaces]), at, by, sets, replaces)


def reopening(changes: Collection[Change], rivals: Iterable[Rival]) -> list[Change]:
    """Return a change for each rival that was settled, and whose winner is back. It opens that conflict."""
    merged = merge(changes)
    still_open = {rival.field for rival in merged.rivals}
    heard_of = sorted(change.name for change in changes)
    return [
        Change(_digest([rival, heard_of]), rival.at, rival.by, {rival.field: rival.value})
        for rival in rivals
        if rival.field not in still_open and rival.has_lost_to(merged.fields.get(rival.field))
    ]


def trimmed(changes: Iterable[Change]) -> list[Change]:
    """Return the changes without the values that were replaced. They merge with any others as before."""
    kept: dict[str, Change] = {}
    for field, standing in _standing(changes).items():
        for change in standing:
            part = kept.setdefault(change.name, replace(change, sets={}, replaces={}))
            part.sets[field] = change.sets[field]
            if field in change.replaces:
                part.replaces[field] = change.replaces[field]
    return list(kept.values())


def _standing(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Return for each field the changes whose value nothing replaces, oldest first.

    A change may come in several copies, some of them trimmed.
    """
    ordered = sorted(changes, key=lambda change: (change.at, change.name))
    replaced = {(field, name) for one in ordered for field, names in one.replaces.items() for name in names}
    standing: dict[str, list[Change]] = {}
    for change in ordered:
        for field in change.sets:
            if (field, change.name) not in replaced:
                standing.setdefault(field, []).append(change)
                replaced.add((field, change.name))
    return standing


def _names_that_set(changes: Iterable[Change], field: str) -> tuple[str, ...]:
    setting = [change for change in changes if field in change.sets]
    return tuple(sorted({name for one in setting for name in (one.name, *one.replaces.get(field, ()))}))


def _digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]
