"""What readers of every format give to the importer."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from trinitas import times
from trinitas.memory import writing
from trinitas.records import Record
from trinitas.store import sources
from trinitas.store.minds import Mind
from trinitas.store.runs import Run


class ImportedRecord(msgspec.Struct):
    record: Record
    """An empty `ns` means that the file names none."""
    sources: dict[bytes, str | None]
    """Each with its stamp. It is skipped if the store knows any of them."""
    has_own_id: bool = False
    history: list[Record] = []
    is_distilled: bool = False
    folder: str | None = None
    """Where it was said, which tells its project."""
    grows: bool = False
    """If its source is known under another stamp, the memory gains the lines that are new."""
    stand_in: bytes | None = None
    """A source under which its text may have been stored before its own source was known."""


class PendingLink(NamedTuple):
    """A link between two ids, or between two sources."""

    source: str | bytes
    target: str | bytes
    relation: str


class Tombstone(NamedTuple):
    ns: str
    source: bytes
    stamp: str | None


class Problem(NamedTuple):
    cause: str


Companion = PendingLink | Tombstone | Mind | Run
"""What is stored beside the memories."""
Item = ImportedRecord | Companion | Problem
Located = tuple[str, Item]
"""An item after its place, such as `memory.jsonl, line 12`."""


def foreign(
    origin: str, name: str, created_at: datetime | None, updated_at: datetime | None = None, **fields: Any
) -> ImportedRecord:
    """Another program's record. `name` is what tells it from every other one of that `origin`."""
    created_at = created_at or updated_at or times.now()
    given: dict[str, Any] = {"ns": "", "type": "note"} | {
        key: value for key, value in fields.items() if value is not None
    }
    record = Record(
        id=writing.new_id(),
        origin=origin,
        created_at=created_at,
        updated_at=updated_at or created_at,
        **given,
    )
    return ImportedRecord(record, {source_of(origin, name): None})


def source_of(origin: str, name: str) -> bytes:
    return sources.name(sources.FOREIGN, origin, name)
