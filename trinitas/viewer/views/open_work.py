"""What is waiting for somebody: tasks and handoffs, reviews, and notes that need a look."""

import functools
from collections.abc import Callable
from typing import Literal

from trinitas.memory import Memory, tidying
from trinitas.memory.tasks import CLOSED
from trinitas.reasoning import reviews as stored_reviews
from trinitas.reasoning.findings import verdict
from trinitas.records import Concern, Page, Record
from trinitas.results.budget import Json
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.viewer.views.common import Count, card, clipped, in_project, one_by_one, page_of
from trinitas.viewer.views.edits import refusals
from trinitas.viewer.views.sharing import is_at_this_machine, with_sharing

REVIEWS_PER_PAGE = 15
NOTES_AT_FIRST = 100
NOTE_CHARACTERS = 3000

Stage = Literal["todo", "doing", "closed"]


def tasks(memory: Memory, stage: Stage, ns: str | None = None, cursor: str | None = None) -> Json:
    """List a page of the tasks and handoffs at one stage."""
    wanted = Filter(namespaces=memory.scope.to_list(ns), types=("task", "handoff"))
    before = Page.position(cursor)
    with memory.store.read() as tx:
        statuses = memories.statuses(tx, wanted)
        positions = [position for position, status in statuses if _stage_of(status) == stage]
        keys = (key for time, key in positions if before is None or (time, key) < before)
        refusals_of = refusals(memory, tx)
        page = page_of(one_by_one(tx, keys), lambda task: card(task) | refusals_of(task))
    return page | {"items": with_sharing(memory, page["items"]), "total": len(positions)}


def reviews(memory: Memory, finished: bool, ns: str | None = None, cursor: Count = 0) -> Json:
    """List a page of the finished or the unfinished reviews with their findings, newest first."""
    size = REVIEWS_PER_PAGE
    found = stored_reviews.page(memory.store, memory.scope.to_list(ns), finished, size + 1, cursor)
    ids = [one.memory_id for one in found[:size] if one.memory_id]
    with memory.store.read() as tx:
        stored = memories.newest(tx, Filter.in_any_state(ids=ids)) if ids else []
    states = {one.id: _states_of(one) for one in stored}
    items = [_review(one) | one.edits | states.get(one.memory_id or "", {}) for one in found[:size]]
    return {"items": items, "cursor": cursor + size if len(found) > size else None}


def concerns(memory: Memory, ns: str, thorough: bool = False) -> Json:
    """List what needs a look among the newest, or if `thorough`, as `tidy` does.

    For a caller whose code is on another machine, `to_check` has the notes that may be stale.
    """
    store = in_project(memory, ns).store
    depth = tidying.MOST_NOTES if thorough else NOTES_AT_FIRST
    items: list[Json] = []
    to_check: list[Json] = []
    found = tidying.concerns(store, ns, depth)
    has_sync_conflicts = False
    with store.read() as tx:
        refusals_of = refusals(memory, tx)
        for concern in found:
            if concern.kind == "conflicting" and concern.other is None:  # `syncing.py` lists these
                has_sync_conflicts = is_at_this_machine(memory)
            else:
                (to_check if concern.is_unchecked else items).append(_concern(concern, refusals_of))
    result = {
        "items": items,
        "has_sync_conflicts": has_sync_conflicts,
        "depth": depth,
        "truncated": tidying.has_more_notes(store, ns, depth),
        "checks_code": bool(store.settings.code_checks and store.scope.has_checkout),
    }
    return result | {"to_check": to_check} if to_check else result


@functools.lru_cache(maxsize=64)  # many tasks share a few statuses
def _stage_of(status: str | None) -> Stage:
    status = (status or "todo").casefold()
    if status in CLOSED:
        return "closed"
    return "todo" if status == "todo" else "doing"


def _concern(concern: Concern, refusals_of: Callable[[Record], Json]) -> Json:
    def note(record: Record) -> Json:
        return clipped(record, NOTE_CHARACTERS) | refusals_of(record)

    later = note(concern.other) if concern.other else None
    return note(concern.memory) | {"kind": concern.kind, "later": later}


def _states_of(record: Record) -> Json:
    states = {name: getattr(record, name) for name in ("pinned", "archived", "expires_at")}
    return states | {"superseded_by": bool(record.superseded_by)}


def _review(review: stored_reviews.Review) -> Json:
    merged = review.findings
    return {
        "review_id": review.id,
        "task": review.state.task,
        "verdict": None if review.pending else verdict(merged),
        "warning": review.warning,
        "pending": review.pending,
        "ns": review.ns,
        "id": review.memory_id,
        "created_at": review.created_at,
        "findings": merged,
    }
