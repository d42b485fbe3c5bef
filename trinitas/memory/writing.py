"""The one write path: all that is stored is checked and redacted here, and indexed as it is written."""

import os
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory import checks, layers, redaction
from trinitas.records import Record
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import distilled, history, memories, minds
from trinitas.store.database import Transaction

T = TypeVar("T")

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
    return analysed(*made_safe(record, settings))


def masked(value: T, settings: Settings) -> T:
    """Text or JSON without its secrets, unless redaction is off."""
    return cast(T, redaction.redact_json(value)) if settings.redact_secrets else value


def made_safe(record: Record, settings: Settings) -> tuple[Record, bool]:
    """The record as it may be stored, and whether anything in it had to be masked."""
    checked = _checked(record, settings.max_content_length)
    safe = _redacted(checked) if settings.redact_secrets else checked
    return replace(safe, type=safe.type.lower()), safe != checked


def analysed(safe: Record, redacted: bool = False) -> Draft:
    return Draft(safe, indexing.analyse(safe), redacted)


def insert(tx: Transaction, draft: Draft, later: list[Draft] | None = None) -> Record:
    """With `later` the draft waits there for `index_all` in the same write, which is quicker in bulk."""
    if draft.record.origin != minds.VAULT:
        check_open(tx, draft.record.ns)
    memories.insert(tx, draft.record)
    if later is None:
        index_all(tx, [draft])
    else:
        later.append(draft)
    return draft.record


def index_all(tx: Transaction, drafts: list[Draft]) -> None:
    indexing.add(tx, [(draft.record, draft.entry) for draft in drafts])
    drafts.clear()


def edit(
    tx: Transaction, old: Record, settings: Settings, *, with_distilled: bool = True, **changes: Any
) -> Record:
    """Change a memory, and keep the version that it had. A change that changes nothing is not recorded."""
    # A limit that was lowered since must not freeze what was stored before.
    roomy = replace(settings, max_content_length=max(settings.max_content_length, len(old.content)))
    new, entry, _ = prepare(replace(old, **changes), roomy)
    if new == old:
        return old
    check_editable(tx, old)
    check_open(tx, new.ns)
    # Later than the version before even if that came from a clock that runs ahead, so that it wins in a team.
    now = max(times.now(), old.updated_at + timedelta(milliseconds=1))
    history.keep(tx, old)
    new = rewrite(tx, old, Draft(replace(new, version=old.version + 1, updated_at=now), entry, False))
    if with_distilled:
        retire_distilled(tx, old, new, settings)
    return new


def retire_distilled(tx: Transaction, old: Record, new: Record, settings: Settings) -> None:
    """What was distilled from a memory is out of date once that is reworded or superseded."""
    if new.content == old.content and (old.superseded_by or not new.superseded_by):
        return
    successor = new.superseded_by or new.id
    stale = [item for item in layers.made_from(tx, old) if item.id != successor]
    for item in stale:
        edit(tx, item, settings, with_distilled=False, superseded_by=successor)
    layers.reopen(tx, [item.key for item in stale])
    distilled.unmark(tx, [old.key])


def rewrite(tx: Transaction, old: Record, draft: Draft) -> Record:
    """Put a draft in a memory's place, and keep nothing of what it was."""
    new = replace(draft.record, id=old.id, key=old.key)
    memories.update(tx, new)
    indexing.update(tx, old, new, draft.entry)
    return new


def move(tx: Transaction, old: Record, ns: str) -> None:
    """For renaming a whole namespace, which is no edit of its memories."""
    rewrite(tx, old, analysed(replace(old, ns=ns)))


def check_open(tx: Transaction, ns: str) -> None:
    if minds.is_read_only(tx, ns):
        raise Forbidden(f"The Mind {ns!r} is read-only. Write to another namespace.")


def check_editable(tx: Transaction, record: Record) -> None:
    if record.origin == minds.VAULT and (mind := minds.find(tx, record.ns)) and mind.folder:
        raise InvalidInput(
            f"This memory mirrors the file {', '.join(record.refs)} in the Mind {record.ns!r}. "
            "Edit that file instead."
        )
    check_open(tx, record.ns)


def checked_session(session_id: str | None) -> str | None:
    refuse_secret(session_id := checks.optional_name(session_id, "session_id"), "session_id")
    return session_id


def refuse_secret(value: str | None, argument: str) -> None:
    """Masking a name would merge it with others, and hide it from its owner."""
    if value and redaction.redact_known(value) != value:
        raise InvalidInput(
            f"{argument} looks like a secret key, and would be stored as it is. Choose another."
        )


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
        **{
            name: checks.optional_name(value, name)
            for name in _NAMES
            if (value := getattr(record, name)) is not None
        },
    )


def _redacted(record: Record) -> Record:
    for name in ("ns", "session_id"):
        refuse_secret(getattr(record, name), name)
    masked = {name: redaction.redact_json(value) for name in _FREE_TEXT if (value := getattr(record, name))}
    masked |= {name: redaction.redact_known(value) for name in _LABELS if (value := getattr(record, name))}
    for name in masked.keys() & {"tags", "refs"}:
        masked[name] = list(dict.fromkeys(masked[name]))
    return replace(record, **masked)
