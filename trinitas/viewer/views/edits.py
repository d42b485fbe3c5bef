"""The views that write. `expected` has the values that the user saw. If one has changed, they answer 409."""

from typing import Any

import msgspec

from trinitas.memory import Memory, editing, handoffs_and_decisions, tidying
from trinitas.memory.digesting import digests
from trinitas.results.budget import Json
from trinitas.viewer.views.common import in_project

Fields = dict[str, Any]


def update(memory: Memory, id: str, fields: Fields, expected: Fields | None = None) -> Json:
    """Set fields of a memory."""
    editing.update(_in_project_of(memory, id).store, id, fields, expected)
    return {"ok": True}


def set_status(memory: Memory, id: str, status: str) -> Json:
    """Set the status of a task or a handoff."""
    if memory.get(id).type == "task":
        memory.set_task_status(id, status)
    else:
        handoffs_and_decisions.set_handoff_status(memory.store, id, status)
    return {"ok": True}


def confirm(memory: Memory, id: str) -> Json:
    """Record that a memory still holds."""
    _in_project_of(memory, id).confirm(id)
    return {"ok": True}


def replace(
    memory: Memory, id: str, content: str | None = None, by: str | None = None, expected: Fields | None = None
) -> Json:
    """Supersede a memory by a new one with this content, or `by` one that exists. Its own text stays."""
    return {"id": tidying.replace(_in_project_of(memory, id).store, id, content, by, expected).id}


def forget(memory: Memory, id: str, confirm: bool = False, purge_backups: bool = False) -> Json:
    """Erase a memory. Without `confirm`, only count what would be erased."""
    outcome = memory.forget(id, confirm=confirm, purge_backups=purge_backups)
    digests.rewrite(memory.store, outcome)
    return msgspec.structs.asdict(outcome) | {"sample": None, "earlier": None}


def _in_project_of(memory: Memory, id: str) -> Memory:
    """Return the store as an agent in a memory's own namespace sees it."""
    return in_project(memory, memory.get(id).ns)
