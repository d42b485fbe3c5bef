"""The one write path: all that is stored is checked and redacted here, and indexed as it is written."""

import os
from typing import Any, NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import checks, redaction
from trinitas.records import Record
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import history, memories
from trinitas.store.database import Transaction

_ID_LETTERS = b"abcdefghijklmnopqrstuvwxyz234567" * 8
_NAMES = ("agent_id", "session_id", "speaker", "status")
_FREE_TEXT = ("content", "title", "tags", "refs", "metadata", "details")
_LABELS = ("type", "agent_id", "speaker", "status", "client", "branch")


class Draft(NamedTuple):
    """A memory that is ready to be written."""

    record: Record
    entry: indexing.Entry
    redacted: bool


def new_id() -> str:
    """60 random bits: short for a model to read and repeat, and unique across a team's stores."""
    return os.urandom(12).translate(_ID_LETTERS).decode()


def prepare(record: Record, settings: Settings) -> Draft:
    checked = _checked(record, settings.max_content_length)
    safe = _redacted(checked) if settings.redact_secrets else checked
    return Draft(replace(safe, type=safe.type.lower()), indexing.analyse(safe), safe != checked)


def insert(tx: Transaction, draft: Draft) -> Record:
    memories.insert(tx, draft.record)
    indexing.add(tx, draft.record, draft.entry)
    return draft.record


def edit(tx: Transaction, old: Record, settings: Settings, **changes: Any) -> Record:
    """Change a memory, and keep the version that it had. A change that changes nothing is not recorded."""
    # A limit that was lowered since must not freeze what was stored before.
    roomy = replace(settings, max_content_length=max(settings.max_content_length, len(old.content)))
    new, entry, _ = prepare(replace(old, **changes), roomy)
    if new == old:
        return old
    new = replace(new, version=old.version + 1, updated_at=times.now())
    history.keep(tx, old)
    memories.update(tx, new)
    indexing.update(tx, old, new, entry)
    return new


def move(tx: Transaction, old: Record, ns: str) -> None:
    """For renaming a whole namespace, which is no edit of its memories."""
    new = replace(old, ns=ns)
    memories.update(tx, new)
    indexing.update(tx, old, new, indexing.analyse(new))


def _checked(record: Record, longest: int) -> Record:
    importance = record.importance
    if importance is not None and not (isinstance(importance, int | float) and 0 <= importance <= 1):
        raise InvalidInput("importance must be a number from 0 to 1.")
    return replace(
        record,
        type=checks.name(record.type, "type"),
        content=checks.text(record.content, "content", longest),
        title=checks.text(record.title, "title", checks.LONGEST_LABEL).strip() if record.title else None,
        tags=checks.labels(record.tags, "tags"),
        refs=checks.labels(record.refs, "refs"),
        metadata=checks.json_object(record.metadata, "metadata", longest),
        details=checks.json_object(record.details, "details", 2 * longest),
        pinned=bool(record.pinned),
        archived=bool(record.archived),
        **{name: checks.optional_name(getattr(record, name), name) for name in _NAMES},
    )


def _redacted(record: Record) -> Record:
    for name in ("ns", "session_id"):  # masking one would merge it with others, and hide it from its owner
        if (value := getattr(record, name)) and redaction.redact_known(value) != value:
            raise InvalidInput(
                f"{name} looks like a secret key, and would be stored as it is. Choose another."
            )
    masked = {name: redaction.redact_json(value) for name in _FREE_TEXT if (value := getattr(record, name))}
    masked |= {name: redaction.redact_known(value) for name in _LABELS if (value := getattr(record, name))}
    for name in masked.keys() & {"tags", "refs"}:
        masked[name] = list(dict.fromkeys(masked[name]))
    return replace(record, **masked)
