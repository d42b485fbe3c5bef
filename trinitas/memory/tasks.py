"""Tasks. `details["history"]` has the statuses that one went through, and its notes are linked memories."""

import contextlib

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import lookup, validation, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record, Task
from trinitas.store import links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

CLOSED = ("done", "cancelled")


def create(store: ScopedStore, title: str, ns: str | None) -> Record:
    """Store a task with the status "todo"."""
    title = validation.text(title, "title", validation.LONGEST_LABEL)
    details = {"history": [_step("todo")]}
    draft = store.draft(ns, type="task", title=title, content=title, status="todo", details=details)
    with store.write() as tx:
        return writing.insert(tx, draft)


def set_status(store: ScopedStore, id: str, status: str, note: str | None) -> Record:
    """Set a task's status, and add a note to it if one is given."""
    status = validation.name(status, "status")
    with store.write() as tx:
        task = _find(tx, id)
        if note:
            _insert_note(store, tx, task, note)
        if status == task.status:
            return task
        details = {"history": [*steps_of(task), _step(status)]}
        return writing.edit(tx, task, store.settings, status=status, details=details)


def add_note(store: ScopedStore, id: str, note: str) -> Record:
    """Add a note to a task, and return the note."""
    with store.write() as tx:
        return _insert_note(store, tx, _find(tx, id), note)


def listed(store: ScopedStore, status: str | None, ns: str | None, limit: int, offset: int) -> list[Task]:
    """Tasks with their notes: open ones first, then newest first."""
    status = (status or "").strip().casefold()
    limit, offset = validation.count(limit, "limit"), validation.count(offset, "offset", 0)
    wanted = Filter(namespaces=store.scope.to_search(ns), types=("task",))
    open_keys: list[int] = []
    closed_keys: list[int] = []
    with store.read() as tx, contextlib.closing(memories.stream_newest(tx, wanted)) as every:
        for task in every:
            if not status or _has_status(task, status):
                (open_keys if is_open(task) else closed_keys).append(task.key)
            if len(open_keys) == offset + limit:
                break
        chosen = memories.by_keys(tx, (open_keys + closed_keys)[offset : offset + limit])
        return [Task.of(task, notes=_notes_on(tx, task)) for task in chosen]


def is_open(record: Record) -> bool:
    """Whether a task or a handoff still needs work."""
    return _is_open(record.status)


def keys_of_open(tx: Transaction, wanted: Filter) -> list[int]:
    """The keys of the open ones among some tasks or handoffs. It loads none, since most are closed."""
    return [key for (_, key), status in memories.statuses(tx, wanted) if _is_open(status)]


def steps_of(task: Record) -> list[dict[str, str]]:
    """The statuses that a task went through, or none if an import put something else in their place."""
    try:
        return msgspec.convert(task.details.get("history", []), list[dict[str, str]])
    except msgspec.ValidationError:
        return []


def _is_open(status: str | None) -> bool:
    return (status or "").casefold() not in CLOSED


def _has_status(task: Record, status: str) -> bool:
    return is_open(task) if status == "open" else (task.status or "todo").casefold() == status


def _find(tx: Transaction, id: str) -> Record:
    record = lookup.find(tx, id)
    if record.type != "task":
        raise InvalidInput(f"id {id!r} is a {record.type}, not a task. task_list shows the tasks.")
    return record


def _notes_on(tx: Transaction, task: Record) -> list[Record]:
    notes = memories.by_keys(tx, links.sources_of(tx, task.key, links.NOTE_ON))
    return [note for note in notes if note.ns == task.ns and not (note.archived or note.superseded_by)]


def _insert_note(store: ScopedStore, tx: Transaction, task: Record, text: str) -> Record:
    text = validation.text(text, "note", store.settings.max_content_length)
    note = writing.insert(tx, store.draft(task.ns, type="task_note", content=text))
    links.add(tx, note.key, task.key, links.NOTE_ON)
    return note


def _step(status: str) -> dict[str, str]:
    return {"status": status, "at": times.iso(times.now())}
