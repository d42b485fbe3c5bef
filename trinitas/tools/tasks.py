"""The `tasks` toolset."""

from typing import Annotated

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.memory import Memory
from trinitas.memory.tasks import steps_of
from trinitas.records import Record, Task
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json, first_that_fit, shrink
from trinitas.tools.toolset import OK, Limit, Ns, Offset, SearchNs, Toolset

toolset = Toolset("tasks")

TASK_TOKENS = 4000


@toolset.tool(Effect.ADDS)
def task_create(memory: Memory, title: str, ns: Ns = None) -> Json:
    """Add a lasting to-do. For work under way, use handoff."""
    return {"id": memory.create_task(title, ns=ns).id}


@toolset.tool(Effect.ADDS)
def task_update_status(
    memory: Memory,
    id: str,
    status: Annotated[str, about('Any text. "done" and "cancelled" close it.')],
    note: str | None = None,
) -> Json:
    """Set the status of a task from task_list."""
    memory.set_task_status(id, status, note)
    return OK


@toolset.tool(Effect.READS)
def task_list(
    memory: Memory,
    limit: Limit = 50,
    status: Annotated[str | None, about('One status, or "open"')] = None,
    ns: SearchNs = None,
    offset: Offset = 0,
) -> Json:
    """List tasks with their notes, open ones first."""
    tasks = memory.tasks(status=status, ns=ns, limit=limit + 1, offset=offset)
    items, _ = first_that_fit(map(_task_item, tasks[:limit]), memory.settings.max_tokens_result)
    if len(items) < len(tasks):
        return {"items": items, "truncated": True, "next_offset": offset + len(items)}
    return {"items": items}


def _note_text(note: Record, task: Task) -> str:
    """A note's text. One that is not from its task's author starts with its own."""
    by = bylines.of(note)
    return note.content if by == bylines.of(task) else f"[by {by or 'user'}] {note.content}"


def _task_item(task: Task) -> Json:
    """A task as `task_list` shows it: with its latest notes and changes of status."""
    newest_first = ({"content": _note_text(note, task)} for note in reversed(task.notes))
    kept, truncated = first_that_fit(newest_first, TASK_TOKENS // 3)
    item = shapes.compact(task) | {"status": task.status or "todo"}
    if kept:
        item["notes"] = [note["content"] for note in reversed(kept)]
    if truncated or any("length" in note for note in kept):
        item["hint"] = "Its notes are cut. memory_get links to each."
    history = steps_of(task)
    if len(history) > 1:
        item["history"] = history[-10:]
    return shrink(item, TASK_TOKENS)
