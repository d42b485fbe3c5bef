"""Handoffs and decision records. Their fields are kept in `details`, and as Markdown in `content`."""

from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.memory import capturing, lookup, staleness, validation, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import HandoffStatus, Record, Saved
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.text import layout

Lines = str | Sequence[str] | None


def handoff(
    store: ScopedStore,
    task: str,
    status: HandoffStatus,
    progress: str,
    decisions: Lines,
    files: Sequence[str] | None,
    next_steps: Lines,
    ns: str | None,
) -> Saved:
    """Store a handoff, and supersede the earlier ones that it replaces."""
    details = {
        "progress": validation.text(progress, "progress", store.settings.max_content_length),
        "decisions": _as_list(decisions),
        "files": validation.labels(files, "files"),
        "next_steps": _as_list(next_steps),
    }
    draft = store.draft(
        ns,
        type="handoff",
        title=validation.text(task, "task", validation.LONGEST_LABEL),
        status=validation.one_of(status, "status", get_args(HandoffStatus)),
        content=_as_markdown(details),
        details=details,
    )
    draft = staleness.with_anchor(store, draft)
    with store.write() as tx:
        earlier = memories.newest(tx, Filter(namespaces=[draft.record.ns], types=("handoff",)))
        new = writing.insert(tx, draft)
        for old in earlier:
            if _replaces(new, old):
                new = writing.supersede(tx, old, new, store.settings)
    return Saved(id=new.id, redacted=draft.redacted)


def set_handoff_status(store: ScopedStore, id: str, status: str) -> Record:
    """Set the status of a handoff, and leave the rest of it as it is."""
    status = validation.one_of(status, "status", get_args(HandoffStatus))
    with store.write() as tx:
        record = lookup.find(tx, id)
        if record.type != "handoff":
            raise InvalidInput(f"id {id!r} is a {record.type}. Only tasks and handoffs have a status to set.")
        if reason := status_refusal(record):
            raise InvalidInput(reason)
        return writing.edit(tx, record, store.settings, status=status)


def status_refusal(record: Record) -> str | None:
    """Return why a handoff's status cannot be set, or None."""
    is_replaced = record.type == "handoff" and record.superseded_by
    return "A later handoff has replaced this one. Set the status of that." if is_replaced else None


def decision_record(
    store: ScopedStore,
    title: str,
    context: str,
    decision: str,
    alternatives: Lines,
    consequences: Lines,
    tags: Sequence[str] | None,
    ns: str | None,
    supersedes: str | None,
) -> Saved:
    """Store a decision with its reasons, unless it is a duplicate."""
    longest = store.settings.max_content_length
    details = {
        "decision": validation.text(decision, "decision", longest),
        "context": validation.text(context, "context", longest),
        "alternatives": _as_list(alternatives),
        "consequences": _as_list(consequences),
    }
    title = validation.text(title, "title", validation.LONGEST_LABEL)
    draft = store.draft(
        ns, type="decision", title=title, content=_as_markdown(details), details=details, tags=tags
    )
    if any("\n" in line for part in details.values() for line in _as_list(part)):
        draft = _in_its_stored_layout(store, draft, details.keys())
    saved, _ = capturing.store_once(store, staleness.with_anchor(store, draft), supersedes)
    return saved


def _in_its_stored_layout(store: ScopedStore, draft: writing.Draft, parts: Collection[str]) -> writing.Draft:
    """Give a repeated decision the text that it is stored with. Version 0.2 laid long parts out otherwise."""
    new = draft.record
    with store.read() as tx:
        decisions = memories.newest(tx, Filter(namespaces=[new.ns], types=("decision",)))
    for old in decisions:
        if old.title == new.title and all(old.details.get(name) == new.details.get(name) for name in parts):
            return writing.analysed(replace(new, content=old.content), draft.redacted)
    return draft


def _replaces(new: Record, old: Record) -> bool:
    """Whether two handoffs are about the same task, and on the same branch unless the task is done."""
    if str(old.title).casefold().split() != str(new.title).casefold().split():
        return False
    return new.status == "done" or old.branch == new.branch or None in (old.branch, new.branch)


def _as_list(given: Lines) -> list[str]:
    lines = [given] if isinstance(given, str) else given or ()
    return [str(line).strip() for line in lines if str(line).strip()]


def _as_markdown(details: Mapping[str, Sequence[str]]) -> str:
    parts = []
    for name, value in details.items():
        label = name.replace("_", " ").capitalize()
        lines = [value] if isinstance(value, str) else value
        if not lines:
            continue
        if len(lines) == 1 or name == "files":
            parts.append(layout.labelled(f"{label}:", ", ".join(lines)))
        else:
            parts.append("\n".join([f"{label}:", *map(layout.bullet, lines)]))
    return layout.joined(parts, "\n")
