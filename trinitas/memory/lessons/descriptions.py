"""A lesson as JSON, for the command and the viewer."""

from collections.abc import Sequence

from msgspec.structs import replace

from trinitas import times
from trinitas.memory.lessons import listing
from trinitas.memory.lessons.listing import Lesson
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import CHECKED, CONFLICTS, Record
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.store import memories, quotations
from trinitas.store.database import Transaction


def of(store: ScopedStore, tx: Transaction, lessons: Sequence[Lesson]) -> list[Json]:
    """Return lessons with their quotations, the latest first. A file's copy reads as that file does now."""
    keys_by_lesson = quotations.of_lessons(tx, [one.record.key for one in lessons])
    keys = [key for some in keys_by_lesson.values() for key in some]
    messages = quotations.messages(tx, keys)
    quoted = {one.key: _quotation(one, messages.get(one.key)) for one in memories.by_keys(tx, keys)}
    checker = Checker(store, tx)
    return [
        _facts(store, one._replace(record=checker.check(one.record)[0]))
        | {"quotations": [quoted[key] for key in keys_by_lesson.get(one.record.key, ()) if key in quoted]}
        for one in lessons
    ]


def _facts(store: ScopedStore, lesson: Lesson) -> Json:
    record = lesson.record
    if not lesson.sessions:  # with no evidence left, it is only its writer's
        record = replace(record, details={key: one for key, one in record.details.items() if key != CHECKED})
    return {
        "id": record.id,
        "ns": record.ns,
        "content": record.content,
        "when": str(lesson.trigger),
        "part": lesson.part,
        "sessions": lesson.sessions,
        "by": None if lesson.is_asked_for_by(store.scope) else bylines.of(record),
        "enforced": bool(record.details.get(listing.ENFORCED)),
        "shared": bool(record.details.get(listing.SHARED)),
        "promoted": lesson.promoted_to,
        "in_conflict": bool(record.details.get(CONFLICTS)),
        "removed": record.archived,
        "version": record.version,
    }


def _quotation(record: Record, message_id: str | None) -> Json:
    """A quotation outlasts a message that only grew old, and then has no `message_id`."""
    return {
        "content": record.content,
        "time": times.iso(record.created_at),
        "ns": record.ns,
        "session_id": record.session_id,
        "message_id": message_id,
    }
