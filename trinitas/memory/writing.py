"""The one write path: whatever is stored is checked here, and indexed in the same transaction."""

import os
from typing import NamedTuple

import msgspec

from trinitas.errors import InvalidInput
from trinitas.memory import checks
from trinitas.records import Record
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import memories
from trinitas.store.database import Transaction

_ID_LETTERS = b"abcdefghijklmnopqrstuvwxyz234567" * 8


class Draft(NamedTuple):
    """A memory that is ready to be written."""

    record: Record
    entry: indexing.Entry


def new_id() -> str:
    """60 random bits: short for a model to read and repeat, and unique across a team's stores."""
    return os.urandom(12).translate(_ID_LETTERS).decode()


def prepare(record: Record, settings: Settings) -> Draft:
    record = _checked(record, settings.max_content_length)
    return Draft(record, indexing.analyse(record))


def insert(tx: Transaction, draft: Draft) -> Record:
    memories.insert(tx, draft.record)
    indexing.add(tx, *draft)
    return draft.record


def _checked(record: Record, longest: int) -> Record:
    importance = record.importance
    if importance is not None and not (isinstance(importance, int | float) and 0 <= importance <= 1):
        raise InvalidInput("importance must be a number from 0 to 1.")
    names = ("agent_id", "session_id", "speaker", "status")
    return msgspec.structs.replace(
        record,
        type=checks.name(record.type, "type").lower(),
        content=checks.text(record.content, "content", longest),
        title=checks.text(record.title, "title", checks.LONGEST_LABEL).strip() if record.title else None,
        tags=checks.labels(record.tags, "tags"),
        refs=checks.labels(record.refs, "refs"),
        metadata=checks.json_object(record.metadata, "metadata", longest),
        details=checks.json_object(record.details, "details", 2 * longest),
        **{name: checks.optional_name(getattr(record, name), name) for name in names},
    )
