"""The views that write. `expected` has the values that the user saw. If one has changed, they answer 409.

The page's notice shows two fields of any write's answer: `about` names the memory, and `undo` has the `name`
and the `values` of the call that takes the change back. `undoable` adds both.
"""

import functools
from collections.abc import Callable
from typing import Any

import msgspec

from trinitas.errors import InvalidInput
from trinitas.memory import Memory, conflicts, editing, handoffs_and_decisions, tidying, undoing
from trinitas.memory.digesting import digests
from trinitas.reasoning.canvas import label
from trinitas.records import Record
from trinitas.redaction import private_sections
from trinitas.redaction.masks import MASK_START
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.database import Transaction
from trinitas.viewer.views import syncing
from trinitas.viewer.views.common import in_project
from trinitas.viewer.views.sharing import is_at_this_machine

Fields = dict[str, Any]


def undoable(view: Callable[..., Json]) -> Callable[..., Json]:
    """Let a view be undone. It must take a memory's `id`, and change nothing outside the store."""

    @functools.wraps(view)
    def recording(memory: Memory, id: str, *more: Any, **arguments: Any) -> Json:
        subject = memory.get(id)
        with undoing.recorded(in_project(memory, subject.ns).store, subject) as receipt:
            answer = view(memory, id, *more, **arguments)
        changed = memory.get(id)
        return {"about": label(changed), "undo": _undoing(memory, subject, changed, receipt)} | answer

    return recording


def _undoing(memory: Memory, before: Record, after: Record, receipt: undoing.Receipt) -> Json | None:
    """Return the call that takes a change back, or None if it changed nothing."""
    if not (receipt.edits or receipt.verdicts):
        return None
    # If a sync's conflict was settled, putting the fields back would not keep its other side.
    has_settled = len(conflicts.rivals(after)) < len(conflicts.rivals(before)) and before.ns == after.ns
    if has_settled and is_at_this_machine(memory) and len(receipt.edits) == 1 and not receipt.verdicts:
        return syncing.reopening(before, after)
    return {"name": undo.__name__, "values": {"receipt": receipt}}


def undo(memory: Memory, receipt: Fields) -> Json:
    """Take back the change that gave this receipt."""
    try:
        done = msgspec.convert(receipt, undoing.Receipt)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"receipt is not one that a change gave: {error}") from None
    undoing.undo((_in_project_of(memory, done.edits[0].id) if done.edits else memory).store, done)
    return {"ok": True}


@undoable
def update(memory: Memory, id: str, fields: Fields, expected: Fields | None = None) -> Json:
    """Set fields of a memory."""
    saved = editing.update(_in_project_of(memory, id).store, id, dict(fields), expected)
    return {"ok": True} | _kept_out(fields, saved)


@undoable
def set_status(memory: Memory, id: str, status: str) -> Json:
    """Set the status of a task or a handoff."""
    if memory.get(id).type == "task":
        memory.set_task_status(id, status)
    else:
        handoffs_and_decisions.set_handoff_status(memory.store, id, status)
    return {"ok": True}


@undoable
def confirm(memory: Memory, id: str, kind: str | None = None, later: str | None = None) -> Json:
    """Record that a memory still holds: in spite of one concern if its `kind` is given, or else of all."""
    if kind:
        tidying.dismiss(_in_project_of(memory, id).store, id, kind, later)
    else:
        _in_project_of(memory, id).confirm(id)
    return {"ok": True}


@undoable
def replace(
    memory: Memory,
    id: str,
    content: str | None = None,
    title: str | None = None,
    untitled: bool = False,
    by: str | None = None,
    expected: Fields | None = None,
) -> Json:
    """Supersede a memory by a new one with this content, or `by` one that exists. Its own text stays."""
    title = "" if untitled else title  # an empty argument counts as not given
    saved = tidying.replace(_in_project_of(memory, id).store, id, content, by, expected, title)
    return {"id": saved.id} | _kept_out({"content": content, "title": title}, memory.get(saved.id))


def forget(memory: Memory, id: str, confirm: bool = False, purge_backups: bool = False) -> Json:
    """Erase a memory. Without `confirm`, only count what would be erased."""
    outcome = memory.forget(id, confirm=confirm, purge_backups=purge_backups)
    digests.rewrite(memory.store, outcome)
    return msgspec.structs.asdict(outcome) | {"sample": None, "earlier": None}


def refusals(memory: Memory, tx: Transaction) -> Callable[[Record], Json]:
    """Return a function that says which changes to a memory would be refused, and why."""
    checks = editing.Refusals(memory.store, tx)

    def of(record: Record) -> Json:
        if memory.scope.read_only:  # the page then offers none
            return {}
        change = checks.to_change(record)
        status = change or handoffs_and_decisions.status_refusal(record)
        if not status:
            return {}
        return without_empty(
            {"no_change": change, "no_status": status, "no_erasure": checks.to_erase(record)}
        )

    return of


def _kept_out(given: Fields, saved: Record) -> Json:
    """Return whether saving has cut private sections from what was typed, and whether it masked secrets."""
    typed = {name: given[name] for name in ("title", "content", "tags") if given.get(name)}
    public, stored = private_sections.strip_json(typed), [getattr(saved, name) for name in typed]
    return {"cut": public != typed, "masked": str(stored).count(MASK_START) > str(public).count(MASK_START)}


def _in_project_of(memory: Memory, id: str) -> Memory:
    """Return the store as an agent in a memory's own namespace sees it."""
    return in_project(memory, memory.get(id).ns)
