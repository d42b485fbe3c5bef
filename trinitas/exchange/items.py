"""The items that the readers of all formats hand to the importer."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from trinitas import times
from trinitas.events.event import Event
from trinitas.events.report import LeftOut
from trinitas.files.json_values import Problem
from trinitas.memory import writing
from trinitas.records import Record
from trinitas.store import sources
from trinitas.store.minds import Mind
from trinitas.store.runs import Run


class ImportedRecord(msgspec.Struct):
    """A memory to store, with what is needed to store it only once."""

    record: Record
    """An empty `ns` means that the file names none."""
    sources: dict[bytes, str | None]
    """Digests of where it came from, each with a version stamp. It is skipped if the store knows any."""
    has_own_id: bool = False
    history: list[Record] = []
    is_distilled: bool = False
    folder: str | None = None
    """The folder of the sessions that wrote it. That decides its project, whose opt-out applies."""
    is_summary: bool = False
    """Whether a model made it from its session, so that it may quote whatever was kept out of that."""
    slot: bytes | None = None
    """The one of `sources` that names its place and not its text. It is unique only within a namespace."""
    on_change: Literal["append", "replace"] | None = None
    """What to do with the stored memory's text if `slot` is known with another stamp."""


class PendingLink(NamedTuple):
    """A link between two ids, or between two sources."""

    source: str | bytes
    target: str | bytes
    relation: str


class Supersession(NamedTuple):
    """One source was replaced by another. `successor` is None if its file does not have that one."""

    ns: str
    source: bytes
    successor: bytes | None


class CommitFiles(NamedTuple):
    """The files that git's log has for a stored commit, which is named by its id or its source."""

    commit: str | bytes
    refs: list[str]
    details: dict[str, Any]
    """Its renames, if it has any, under `markers.RENAMED`."""


class Tombstone(NamedTuple):
    """A source whose memory was forgotten, and must not be imported again."""

    ns: str
    source: bytes
    stamp: str | None


PICTURES = "pictures, which have no prose to search"

OtherItem = PendingLink | Supersession | CommitFiles | Tombstone | Mind | Run
"""Anything to store that is not a memory."""
Item = ImportedRecord | Event | OtherItem | Problem | LeftOut
Located = tuple[str, Item]
"""A location, such as `memory.jsonl, line 12`, and the item that was found there."""


def foreign(
    origin: str, name: str, created_at: datetime | None, updated_at: datetime | None = None, **fields: Any
) -> ImportedRecord:
    """Return a record from another program, with a new id. Fields that are None get their defaults.

    `name` must be unique within `origin`, and the same at every import.
    """
    created_at = created_at or updated_at or times.now()
    given: dict[str, Any] = {"ns": "", "type": "note"}
    given |= {key: value for key, value in fields.items() if value is not None}
    record = Record(
        id=writing.new_id(),
        origin=origin,
        created_at=created_at,
        updated_at=updated_at or created_at,
        **given,
    )
    return ImportedRecord(record, {sources.foreign(origin, name): None})


def replaceable(origin: str, name: str, created_at: datetime | None, **fields: Any) -> ImportedRecord:
    """Return a record as `foreign` does. If its fields differ at a later import, its memory is updated."""
    imported = foreign(origin, name, created_at, None, **fields)
    (imported.slot,) = imported.sources
    # Stores keep this stamp, so a caller that reorders its fields makes each memory count as changed.
    imported.sources[imported.slot] = sources.foreign(origin, repr(fields)).hex()
    imported.on_change = "replace"
    return imported
