"""Tasks, handoffs and decision records. Their fields are kept in `details`, and read back as Markdown."""

from collections.abc import Mapping, Sequence
from typing import get_args

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import checks, writing
from trinitas.memory.core import Core
from trinitas.records import HandoffStatus, Record, Saved, Task
from trinitas.store import links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

CLOSED = ("done", "cancelled")

Lines = str | Sequence[str] | None


class Work(Core):
    def handoff(
        self,
        task: str,
        status: HandoffStatus,
        progress: str,
        *,
        decisions: Lines = None,
        files: Sequence[str] | None = None,
        next_steps: Lines = None,
        ns: str | None = None,
    ) -> Saved:
        """Leave work for the next session. It replaces this branch's earlier handoff of the same task,
        and when the task is done, every branch's."""
        details = {
            "progress": self._text(progress, "progress"),
            "decisions": _lines(decisions),
            "files": checks.labels(files, "files"),
            "next_steps": _lines(next_steps),
        }
        draft = self._draft(
            ns,
            type="handoff",
            title=checks.text(task, "task", checks.LONGEST_LABEL),
            status=checks.one_of(status, "status", get_args(HandoffStatus)),
            content=_markdown(details),
            details=details,
        )
        with self._write() as tx:
            earlier = list(memories.newest(tx, Filter(namespaces=[draft.record.ns], types=("handoff",))))
            new = writing.insert(tx, draft)
            for old in earlier:
                same_line = old.branch == new.branch or None in (old.branch, new.branch) or status == "done"
                if same_line and str(old.title).casefold().split() == str(new.title).casefold().split():
                    new = self._supersede(tx, old, new)
        return Saved(id=new.id, redacted=draft.redacted)

    def adr(
        self,
        title: str,
        context: str,
        decision: str,
        *,
        alternatives: Lines = None,
        consequences: Lines = None,
        tags: Sequence[str] | None = None,
        ns: str | None = None,
        supersedes: str | None = None,
    ) -> Saved:
        """Record a decision with its reasons, as a memory of the type "decision"."""
        details = {
            "decision": self._text(decision, "decision"),
            "context": self._text(context, "context"),
            "alternatives": _lines(alternatives),
            "consequences": _lines(consequences),
        }
        title = checks.text(title, "title", checks.LONGEST_LABEL)
        draft = self._draft(
            ns, type="decision", title=title, content=_markdown(details), details=details, tags=tags
        )
        return self._keep_once(draft, supersedes)[0]

    def create_task(self, title: str, *, ns: str | None = None) -> Record:
        title = checks.text(title, "title", checks.LONGEST_LABEL)
        details = {"history": [_step("todo")]}
        draft = self._draft(ns, type="task", title=title, content=title, status="todo", details=details)
        with self._write() as tx:
            return writing.insert(tx, draft)

    def set_task_status(self, id: str, status: str, note: str | None = None) -> Record:
        """A status is free text. "done" and "cancelled" close the task."""
        status = checks.name(status, "status")
        with self._write() as tx:
            task = self._task(tx, id)
            if note:
                self._add_note(tx, task, note)
            if status == task.status:
                return task
            details = {"history": [*steps_of(task), _step(status)]}
            return writing.edit(tx, task, self.settings, status=status, details=details)

    def add_task_note(self, id: str, note: str) -> Record:
        with self._write() as tx:
            return self._add_note(tx, self._task(tx, id), note)

    def tasks(
        self, *, status: str | None = None, ns: str | None = None, limit: int = 50, offset: int = 0
    ) -> list[Task]:
        """Open tasks first, then newest first. The status "open" matches any that is not closed."""
        wanted = (status or "").strip().casefold()
        limit, offset = checks.count(limit, "limit"), checks.count(offset, "offset", 0)
        with self._read() as tx:
            chosen = [
                task
                for task in memories.newest(tx, Filter(namespaces=self.scope.to_search(ns), types=("task",)))
                if wanted in ("", (task.status or "todo").casefold()) or (wanted == "open" and is_open(task))
            ]
            chosen.sort(key=lambda task: not is_open(task))
            return [Task.of(task, notes=self._notes(tx, task)) for task in chosen[offset : offset + limit]]

    def _notes(self, tx: Transaction, task: Record) -> list[Record]:
        notes = memories.by_keys(tx, links.pointing_at(tx, task.key, links.NOTE_ON))
        return [note for note in notes if note.ns == task.ns and not (note.archived or note.superseded_by)]

    def _add_note(self, tx: Transaction, task: Record, text: str) -> Record:
        note = writing.insert(tx, self._draft(task.ns, type="task_note", content=self._text(text, "note")))
        links.add(tx, note.key, task.key, links.NOTE_ON)
        return note

    def _task(self, tx: Transaction, id: str) -> Record:
        record = self._find(tx, id)
        if record.type != "task":
            raise InvalidInput(f"id {id!r} is a {record.type}, not a task. task_list shows the tasks.")
        return record

    def _text(self, value: str, argument: str) -> str:
        return checks.text(value, argument, self.settings.max_content_length)


def is_open(record: Record) -> bool:
    return (record.status or "").casefold() not in CLOSED


def steps_of(task: Record) -> list[dict[str, str]]:
    """The statuses that it went through. An imported task may hold anything in their place."""
    try:
        return msgspec.convert(task.details.get("history", []), list[dict[str, str]])
    except msgspec.ValidationError:
        return []


def _step(status: str) -> dict[str, str]:
    return {"status": status, "at": times.iso(times.now())}


def _lines(given: Lines) -> list[str]:
    return [
        str(line).strip()
        for line in ([given] if isinstance(given, str) else given or ())
        if str(line).strip()
    ]


def _markdown(details: Mapping[str, Sequence[str]]) -> str:
    parts = []
    for name, value in details.items():
        lines = [value] if isinstance(value, str) else [", ".join(value)] if name == "files" else value
        label = name.replace("_", " ").capitalize()
        if any(lines):
            parts.append(f"{label}: {lines[0]}" if len(lines) == 1 else "\n- ".join([f"{label}:", *lines]))
    return "\n".join(parts)
