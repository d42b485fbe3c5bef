"""The lessons, what became of them, and changing one. `promotions.py` copies one into a file.

A team's server has neither the hooks' logs nor a checkout. The functions named `with_…` add what needs those,
so that `viewer --url` can add it to a server's answer.
"""

import contextlib
import hashlib
from collections.abc import Callable

import msgspec

from trinitas.errors import Conflict, InvalidInput, TrinitasError
from trinitas.hooks import lesson_block
from trinitas.memory import Memory, editing
from trinitas.memory.lessons import choices, descriptions, listing
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.scope import EVERY, GLOBAL, Scope, is_everywhere
from trinitas.memory.scoped_store import TEAM_FOLDER, ScopedStore
from trinitas.orchestrator import pipeline
from trinitas.reasoning.distilling import costs
from trinitas.records import RULE_TYPES
from trinitas.results.budget import Json
from trinitas.sessions import payoff as figures
from trinitas.sessions.known_lessons import KnownLesson
from trinitas.sessions.reminding import Sessions
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.sync.team import status as team_status
from trinitas.viewer.views.common import in_project
from trinitas.viewer.views.edits import Fields, undoable


def lesson_list(memory: Memory, ns: str | None = None) -> Json:
    """List a project's lessons and the personal ones, or all. `can` has the changes that are on offer."""
    result = stored(memory, ns)
    return result if memory.scope.is_remote else with_this_machine(memory, result, ns)


def lesson_ids(memory: Memory, ns: str | None = None) -> Json:
    """List the ids of the lessons in force, from which the page knows which are new."""
    with memory.store.read() as tx:
        wanted = Filter(namespaces=memory.scope.to_search(ns or EVERY), types=RULE_TYPES)
        return {"ids": [id for _, id in memories.keys_and_ids(tx, wanted)]}


def payoff(memory: Memory, ns: str) -> Json:
    """Return the figures of `trinitas report`. A team's server gives what they are made from."""
    store = in_project(memory, ns).store
    with store.read() as tx:
        parts: Json = {"items": descriptions.of(store, tx, _holding_in(store, tx, ns))}
    parts |= {"learning": costs.of_learning(store), "home": memory.scope.home}
    return parts if memory.scope.is_remote else with_figures(memory, parts, ns)


def preview_lesson(memory: Memory, id: str, change: Fields) -> Json:
    """Return a lesson before and after a change, and the `seen` that `change_lesson` needs.

    The change is really made, and then rolled back. So none of its side effects can be missing.
    """
    store, wanted, result = in_project(memory, memory.get(id).ns).store, _as_change(memory, change), {}
    with contextlib.suppress(_RollBack), store.write() as tx:
        before = _described(store, tx, id)
        choices.change_in(store, tx, id, wanted)
        result = {"before": before, "after": _described(store, tx, id), "seen": _seen(before)}
        raise _RollBack
    return result | {"is_here": _is_here(memory.scope, before["ns"])}


@undoable
def change_lesson(memory: Memory, id: str, change: Fields, seen: str) -> Json:
    """Make a change that `preview_lesson` has shown, unless the lesson has changed since."""
    store = in_project(memory, memory.get(id).ns).store
    with store.write() as tx:
        if _seen(_described(store, tx, id)) != seen:
            raise Conflict("This lesson has changed since the diff, so nothing was saved.")
        choices.change_in(store, tx, id, _as_change(memory, change))
    return {"ok": True}


def stored(memory: Memory, ns: str | None) -> Json:
    """Return what the store alone knows of the lessons."""
    store, scope = memory.store, memory.scope
    with store.read() as tx:
        found = _holding_in(store, tx, ns)
        items = descriptions.of(store, tx, found)
        refusals = editing.Refusals(store, tx)
        changeable = {one.record.id for one in found if not refusals.to_change(one.record)}
    projects = [ns] if ns else {one.record.ns for one in found}
    known = {one.id: one for name in projects for one in Sessions(in_project(memory, name)).lessons(ns=name)}
    for item, lesson in zip(items, found, strict=True):
        record = lesson.record
        is_open, is_here = record.id in changeable, _is_here(scope, record.ns)
        item |= {
            "is_personal": is_everywhere(record.ns),
            "telling": _telling(known.get(record.id)),
            "can": _changes_to(memory, lesson) if is_open else [],
            "may_promote": is_open and is_here and ns in (scope.home, None, record.ns),
        }
    return {"items": items, "home": scope.home}


def with_this_machine(memory: Memory, result: Json, ns: str | None) -> Json:
    """Add how often each lesson was told and said again, and whether the checkout could take it."""
    told, _ = figures.tally(result["items"], figures.logged(memory.store, _logged_as(memory, result, ns)))
    counts = {one.id: {"told": one.sessions, "said_again": one.said_again} for one in told}
    team_status.mark_forgotten(memory.store, result["items"])
    for item in result["items"]:
        if item.get("forgotten_by_team") and "share" in item["can"]:
            item["can"].remove("share")
        item |= counts.get(item["id"], {"told": 0, "said_again": 0})
        if memory.scope.project and item["may_promote"] and not (item["removed"] or item["promoted"]):
            item["can"].append("promote")
    return result


def with_figures(memory: Memory, parts: Json, ns: str) -> Json:
    """Return the report, from what a store has given and this machine's logs."""
    entries = figures.logged(memory.store, _logged_as(memory, parts, ns))
    report = figures.of(parts["items"], parts["learning"], entries)
    return {"report": report, "background_stopped": pipeline.has_stopped(memory)}


class _RollBack(Exception):
    """Ends a write with nothing changed."""


def _holding_in(store: ScopedStore, tx: Transaction, ns: str | None) -> list[Lesson]:
    return listing.find(tx, Filter(namespaces=store.scope.to_search(ns or EVERY), archived=None))


def _logged_as(memory: Memory, result: Json, ns: str | None) -> str | None:
    """Return the name that the hooks' logs have for a project. Personal lessons are told in all."""
    if ns is None or is_everywhere(ns):
        return None
    return memory.scope.home if ns == result["home"] and memory.scope.home else ns


def _is_here(scope: Scope, ns: str) -> bool:
    """Return whether a namespace's lessons hold in the caller's checkout."""
    return ns == scope.home or is_everywhere(ns)


def _telling(known: KnownLesson | None) -> Json | None:
    """Return how the hooks treat a lesson, or None if they do not know it."""
    if known is None:
        return None
    return {
        "as_wish": known.is_users,
        "is_check": known.is_enforced,
        "has_moment": lesson_block.has_a_moment(known) or bool(known.part),
        "left_to": known.promoted_to,
        "doubt": known.item.get("stale"),
    }


def _changes_to(memory: Memory, lesson: Lesson) -> list[str]:
    """Return the changes that pass the guards of `choices`, and that make sense in this place."""
    scope, record = memory.scope, lesson.record
    if record.archived:
        return ["restore"]
    is_enforced, is_shared = (bool(record.details.get(mark)) for mark in (listing.ENFORCED, listing.SHARED))
    has_team = record.ns == scope.home and scope.project and (scope.project.root / TEAM_FOLDER).is_dir()
    offered = {
        "edit": True,
        "remove": True,
        "move": not scope.is_remote,  # a server's users keep their personal lessons on their own machines
        "narrow": not scope.is_remote and scope.project and _is_here(scope, record.ns),
        "generalise": not (scope.is_remote or is_everywhere(record.ns)) and _passes(scope.to_write, GLOBAL),
        "enforce": _passes(choices.check_enforcing, lesson, not is_enforced, scope),
        "share": is_shared or (has_team and record.author != "repository" and not is_everywhere(record.ns)),
    }
    return [name for name, is_offered in offered.items() if is_offered]


def _passes(check: Callable[..., object], *arguments: object) -> bool:
    with contextlib.suppress(TrinitasError):
        check(*arguments)
        return True
    return False


def _as_change(memory: Memory, change: Fields) -> choices.Change:
    """Return a change, with its folder checked against the caller's checkout."""
    try:
        wanted = msgspec.convert(change, choices.Change)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"change is not one that a lesson can have: {error}") from None
    if wanted.part:
        wanted.part = choices.folder_in_project(in_project(memory, wanted.ns or GLOBAL).store, wanted.part)
    return wanted


def _described(store: ScopedStore, tx: Transaction, id: str) -> Json:
    (item,) = descriptions.of(store, tx, [choices.find(tx, id)])
    return item | {"is_personal": is_everywhere(item["ns"]), "quotations": []}


def _seen(item: Json) -> str:
    """Return a digest of what the user was shown. A file's copy may change under the same version."""
    return hashlib.sha256(msgspec.json.encode(item | {"sessions": 0})).hexdigest()
