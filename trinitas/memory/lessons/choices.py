"""What the user decides about a lesson: its wording and place, and whether it is kept, shared or enforced."""

from pathlib import PurePosixPath
from typing import Any, TypeVar

import msgspec

from trinitas import authors, times
from trinitas.errors import Forbidden, InvalidInput, NotFound
from trinitas.memory import editing, lookup, validation, writing
from trinitas.memory.lessons import listing, triggers
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.scope import Scope, is_everywhere
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES
from trinitas.results import shapes
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

T = TypeVar("T")

ENFORCEABLE = ("command", "file", "finish")
"""The kinds of trigger at which a hook can hold the agent up."""


class Change(msgspec.Struct, forbid_unknown_fields=True):
    """What to change of a lesson. None leaves a thing as it is."""

    content: str | None = None
    when: str | None = None
    ns: str | None = None
    part: str | None = None
    """It counts only with `ns`, which without it means the whole of that namespace."""
    removed: bool | None = None
    """A removed lesson is archived, and is neither told nor learnt again."""
    shared: bool | None = None
    """Whether `sync-export` may write it."""
    enforced: bool | None = None
    promoted: str | None = None
    """The instruction file that it has been copied to."""


def named(store: ScopedStore, start: str) -> Lesson:
    """Return the lesson with this id, or the only one that holds here and whose id starts so."""
    return only(starting_with(store, start), start)


def starting_with(store: ScopedStore, start: str, ns: str | None = None) -> list[Lesson]:
    """Return the lesson with this id, or else those that hold here and whose ids start so."""
    start = validation.name(start, "ID")
    here = Filter(namespaces=store.scope.to_search(ns), types=RULE_TYPES, archived=None)
    with store.read() as tx:
        found = memories.newest(tx, Filter(ids=[start], types=RULE_TYPES, archived=None))
        keys = [key for key, id in memories.keys_and_ids(tx, here) if id.startswith(start)]
        return listing.of(tx, found or memories.by_keys(tx, keys))


def only(found: list[T], start: str) -> T:
    """Return the one lesson that was found for the start of an id. Raise if there are none or several."""
    if not found:
        raise NotFound(f"No lesson has the id {start!r}. `trinitas lessons` lists them.")
    if len(found) > 1:
        raise InvalidInput(f"{len(found)} lessons have an id that starts with {start!r}. Give more of it.")
    return found[0]


def find(tx: Transaction, id: str) -> Lesson:
    """Return the lesson with exactly this id."""
    record = lookup.find(tx, id)
    return only(listing.of(tx, [record]) if record.type in RULE_TYPES else [], id)


def change(store: ScopedStore, id: str, wanted: Change) -> None:
    """Change a lesson, wholly or not at all."""
    with store.write() as tx:
        change_in(store, tx, id, wanted)


def change_in(store: ScopedStore, tx: Transaction, id: str, wanted: Change) -> None:
    """As `change`, as a part of a larger write."""
    if wanted.content or wanted.when or wanted.ns:
        _edit(store, tx, find(tx, id), wanted)
    if wanted.removed is not None:
        _set(store, tx, id, {listing.RETIRED: None}, archived=wanted.removed)
    if wanted.shared is not None:
        check_sharing(find(tx, id), wanted.shared)
        _set(store, tx, id, {listing.SHARED: wanted.shared})
    if wanted.enforced is not None:
        check_enforcing(find(tx, id), wanted.enforced, store.scope)
        _set(store, tx, id, {listing.ENFORCED: wanted.enforced or None})
    if wanted.promoted:
        old = find(tx, id).record
        if old.author == "repository" or authors.is_own(old, store.scope):  # a teammate's stays as it is
            mark = {listing.PROMOTED: {"file": wanted.promoted, "at": times.iso(times.now())}}
            writing.edit(tx, old, store.settings, details=old.details | mark)


def check_sharing(lesson: Lesson, is_shared: bool) -> None:
    """Raise unless a lesson may be shared, or kept back."""
    if is_shared:
        check_in_force(lesson.record.id, lesson.record.archived)
    if is_shared and is_everywhere(lesson.record.ns):
        raise InvalidInput(
            "A personal lesson is not shared. To move it to this project, run "
            f"`trinitas lessons edit {lesson.record.id} --project`."
        )


def check_enforcing(lesson: Lesson, is_enforced: bool, caller: Scope) -> None:
    """Raise unless this caller may make a lesson a check, or only a lesson again."""
    command = f"trinitas lessons edit {lesson.record.id}"
    if caller.author != "user":
        raise Forbidden("Only the user turns a check on or off. Run this in your own terminal.")
    if is_enforced:
        check_in_force(lesson.record.id, lesson.record.archived)
    if is_enforced and not authors.is_own(lesson.record, caller):
        raise InvalidInput(
            "Only your own lesson can be enforced, and these are somebody else's words. Store them as yours "
            "with `trinitas remember --type rule TEXT`, and enforce that one."
        )
    if is_enforced and not lesson.is_asked_for_by(caller):
        raise InvalidInput(
            f"Only your own lesson can be enforced. To make this one yours, run `{command} --when WHEN` "
            "in your own terminal."
        )
    if is_enforced and lesson.trigger.kind not in ENFORCEABLE:
        raise InvalidInput(
            f"A check needs a moment, and this lesson has `{lesson.trigger}`. Give it one with "
            f"`{command} --when WHEN`, where WHEN is command:PREFIX, file:GLOB or finish."
        )


def check_in_force(id: str, is_removed: bool) -> None:
    """Raise `InvalidInput` if a lesson was removed."""
    if is_removed:
        raise InvalidInput(f"That lesson was removed. Run `trinitas lessons restore {id}` first.")


def _edit(store: ScopedStore, tx: Transaction, lesson: Lesson, wanted: Change) -> None:
    """Change a lesson's wording, moment or place. With a moment, the user adopts their own agent's note."""
    folder = PurePosixPath(wanted.part or "")
    if folder.is_absolute() or ".." in folder.parts:
        raise InvalidInput("part must be a folder's path from the project's root.")
    details: dict[str, Any] = {}
    if wanted.ns:
        details[listing.PART] = wanted.part
    if wanted.ns and wanted.ns != lesson.record.ns:  # it was shared with the team of its old project
        details[listing.SHARED] = None
    if wanted.when and triggers.parse(wanted.when).kind not in ENFORCEABLE:
        details[listing.ENFORCED] = None
    fields = shapes.without_empty({"content": wanted.content, "when": wanted.when, "ns": wanted.ns})
    editing.update_in(store, tx, lesson.record.id, fields)
    # One that is theirs by its evidence keeps its author, so that it is still forgotten with that evidence.
    is_only_noted = authors.is_own(lesson.record, store.scope) and not lesson.is_asked_for_by(store.scope)
    is_taken_over = store.scope.author == "user" and is_only_noted and (wanted.when or wanted.content)
    signature = {"author": "user", "token_name": store.scope.token_name} if is_taken_over else {}
    _set(store, tx, lesson.record.id, details, **signature)


def _set(store: ScopedStore, tx: Transaction, id: str, details: dict[str, Any], **fields: Any) -> None:
    """Set some fields of a lesson, and some keys of its `details`. None takes its key away."""
    old = find(tx, id).record
    writing.check_may_change(old, store.scope)
    merged = {key: value for key, value in (old.details | details).items() if value is not None}
    writing.edit(tx, old, store.settings, details=merged, **fields)


def folder_in_project(store: ScopedStore, part: str) -> str | None:
    """Return a folder as a lesson's `part`. The project's root gives None."""
    root = store.scope.project.root.resolve() if store.scope.project else None
    folder = (root / validation.name(part, "part")).resolve() if root else None
    if not (root and folder and folder.is_dir() and folder.is_relative_to(root)):
        raise InvalidInput(f"{part} is not a folder of this project. Give its path from the project's root.")
    return folder.relative_to(root).as_posix() if folder != root else None
