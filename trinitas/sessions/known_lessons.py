"""A lesson as a hook knows it, whether it came from this machine or from a team's server."""

from collections.abc import Callable

import msgspec

from trinitas import authors, times
from trinitas.memory.lessons import listing, triggers
from trinitas.memory.lessons.triggers import Trigger
from trinitas.results.budget import Json

SEVERAL_SESSIONS = 2
"""A lesson that the user had to say in so many keeps being broken."""


class KnownLesson(msgspec.Struct, omit_defaults=True):
    """What decides whether a lesson is told or checked."""

    id: str
    wording: str = ""
    when: str = "always"
    part: str | None = None
    sessions: int = 0
    last_said: str = ""
    is_users: bool = False
    """Whether it is the reader's own wish. Any other is told only as data."""
    is_enforced: bool = False
    is_pinned: bool = False
    promoted_to: str | None = None
    """The instruction file that it was put in, unless that has proved not to be enough."""
    item: Json = {}
    """The memory, with its byline and marks."""

    @property
    def trigger(self) -> Trigger:
        return triggers.in_details({triggers.WHEN: self.when})

    def outline(self) -> "KnownLesson":
        """Return it without its words, fit to be kept in a session's state."""
        when = "topic:…" if self.trigger.kind == "topic" else self.when
        return msgspec.structs.replace(self, wording="", when=when, item={})


IsWanted = Callable[[KnownLesson], bool]


def of(lesson: listing.Lesson, reader: authors.Writer) -> KnownLesson:
    """Return a stored lesson for this reader, as yet without its `item`."""
    record, is_users = lesson.record, lesson.is_asked_for_by(reader)
    return KnownLesson(
        id=record.id,
        wording=record.content,
        when=str(lesson.trigger),
        part=lesson.part,
        sessions=lesson.sessions,
        last_said=times.iso(lesson.last_said or record.created_at),
        is_users=is_users,
        is_enforced=bool(record.details.get(listing.ENFORCED)) and authors.is_own(record, reader),
        is_pinned=record.pinned,
        promoted_to=_promoted_to(lesson),
    )


def as_item(lesson: KnownLesson) -> Json:
    """Return a lesson as a server sends it: a memory, so that the client checks it like any other."""
    return lesson.item | {"lesson": msgspec.to_builtins(msgspec.structs.replace(lesson, wording="", item={}))}


def from_item(item: Json) -> KnownLesson:
    """Undo `as_item`."""
    return msgspec.convert(item["lesson"] | {"wording": item["content"], "item": item}, KnownLesson)


def _promoted_to(lesson: listing.Lesson) -> str | None:
    match lesson.record.details.get("promoted"):
        case {"file": str(file), "at": str(time)} if lesson.sessions < SEVERAL_SESSIONS:
            return None if lesson.last_said and times.iso(lesson.last_said) > time else file
    return None
