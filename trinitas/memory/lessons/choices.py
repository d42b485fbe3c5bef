"""What the user decides about a lesson: its wording and place, and whether it is kept, shared or enforced."""

from typing import Any, TypeVar

from trinitas.errors import Forbidden, InvalidInput, NotFound
from trinitas.memory import editing, lookup, validation, writing
from trinitas.memory.lessons import listing, triggers
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.scope import is_everywhere
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES
from trinitas.results import shapes
from trinitas.store import memories
from trinitas.store.filters import Filter

T = TypeVar("T")

ENFORCEABLE = ("command", "file", "finish")
"""The kinds of trigger at which a hook can hold the agent up."""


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


def edit(
    store: ScopedStore,
    lesson: Lesson,
    wording: str | None,
    when: str | None,
    ns: str | None,
    part: str | None,
) -> None:
    """Change whatever is given. A new `ns` with no `part` means the whole of that namespace."""
    details: dict[str, Any] = {}
    if ns:
        details[listing.PART] = part
    if ns and ns != lesson.record.ns:  # it was shared with the team of its old project
        details[listing.SHARED] = None
    if when and triggers.parse(when).kind not in ENFORCEABLE:
        details[listing.ENFORCED] = None
    editing.update(
        store, lesson.record.id, shapes.without_empty({"content": wording, "when": when, "ns": ns})
    )
    # One that is theirs by its evidence keeps its author, so that it is still forgotten with that evidence.
    is_taken_over = store.scope.author == "user" and not lesson.is_asked_for_by(store.scope)
    signature = {"author": "user", "token_name": store.scope.token_name} if is_taken_over else {}
    _change(store, lesson, details, **signature)


def set_removed(store: ScopedStore, lesson: Lesson, is_removed: bool) -> None:
    """Archive a lesson, so that it is neither told nor learnt again. Or bring it back."""
    _change(store, lesson, {listing.RETIRED: None}, archived=is_removed)


def set_shared(store: ScopedStore, lesson: Lesson, is_shared: bool) -> None:
    """Let `sync-export` write a lesson, or stop that."""
    if is_shared:
        check_in_force(lesson.record.id, lesson.record.archived)
    if is_shared and is_everywhere(lesson.record.ns):
        raise InvalidInput(
            "A personal lesson is not shared. To move it to this project, run "
            f"`trinitas lessons edit {lesson.record.id} --project`."
        )
    _change(store, lesson, {listing.SHARED: is_shared})


def set_enforced(store: ScopedStore, lesson: Lesson, is_enforced: bool) -> None:
    """Make a lesson a check, or only a lesson again."""
    command = f"trinitas lessons edit {lesson.record.id}"
    if store.scope.author != "user":
        raise Forbidden("Only the user turns a check on or off. Run this in your own terminal.")
    if is_enforced:
        check_in_force(lesson.record.id, lesson.record.archived)
    if is_enforced and not lesson.is_asked_for_by(store.scope):
        raise InvalidInput(
            f"Only your own lesson can be enforced. To make this one yours, run `{command} --when WHEN` "
            "in your own terminal."
        )
    if is_enforced and lesson.trigger.kind not in ENFORCEABLE:
        raise InvalidInput(
            f"A check needs a moment, and this lesson has `{lesson.trigger}`. Give it one with "
            f"`{command} --when WHEN`, where WHEN is command:PREFIX, file:GLOB or finish."
        )
    _change(store, lesson, {listing.ENFORCED: is_enforced or None})


def check_in_force(id: str, is_removed: bool) -> None:
    """Raise `InvalidInput` if a lesson was removed."""
    if is_removed:
        raise InvalidInput(f"That lesson was removed. Run `trinitas lessons restore {id}` first.")


def _change(store: ScopedStore, lesson: Lesson, details: dict[str, Any], **fields: Any) -> None:
    """Set some fields of a lesson, and some keys of its `details`. None takes its key away."""
    with store.write() as tx:
        old = lookup.find(tx, lesson.record.id)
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
