"""What a memory notes of the file that it mirrors, and how it reads beside that file today."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.mirrors import parts, places
from trinitas.mirrors.parts import Files, Part, Unreadable, digest
from trinitas.records import Record
from trinitas.results import shapes

KEY = "mirror"
"""The key of a `Copy` in a memory's `details`, and in the anchor that a team's server sends to its client."""
FILE_TEXT = "file_text"
"""The key in `details` under which an edited memory is shown with its file's text, if that changed too."""
FOLLOWED = ("type", "title", "content")
"""The fields that follow the file until somebody edits them."""
SHOWN = (*FOLLOWED, "status")
"""All the fields that are taken from the file. The status always follows it."""
MOST_PLACES = 5
LONGEST_QUOTATION = 300


class Copy(msgspec.Struct, omit_defaults=True):
    """Where a memory was copied from, and in which state."""

    places: list[tuple[str, str]]
    """Its file and section, and those that it had before a rename. Other branches may still have those."""
    written: dict[str, str] = {}
    """A digest of each followed field as the file gave it. A field that differs from this was edited."""
    file_text: str = ""
    """A digest of the file's text when it was copied, or when the memory was last edited."""
    is_from_main: bool = False
    arrived_at: int = 0
    """Whether a main branch had this text, and since when. They decide between checkouts."""
    edited: list[str] = []
    """The fields that somebody has edited. This and `is_kept` are worked out by `of`, and never stored."""
    is_kept: bool = False
    """Whether somebody has edited, pinned or tagged it. Then it stays in sight when its file is gone."""

    @classmethod
    def in_details(cls, record: Record) -> "Copy | None":
        """Return a memory's own note of its file. An import may have put anything there."""
        try:
            return msgspec.convert(record.details[KEY], cls)
        except (KeyError, msgspec.ValidationError):
            return None

    @property
    def files(self) -> list[str]:
        return [file for file, _ in self.places]

    def at(self, place: tuple[str, str]) -> "Copy":
        """Return a copy that has this as its first place."""
        return replace(self, places=list(dict.fromkeys([place, *self.places]))[:MOST_PLACES])

    def with_written(self, record: Record, fields: Iterable[str]) -> "Copy":
        """Return a copy for which these fields of a memory are the file's, and no edit."""
        written = {name: digest(getattr(record, name)) for name in fields if name in FOLLOWED}
        return replace(self, written=self.written | written)

    def of(self, record: Record) -> "Copy":
        """Return a copy that knows what has been done to its memory. An edited text keeps its title too."""
        now = digests_of(record)
        edited = [name for name in FOLLOWED if now[name] != self.written.get(name)]
        is_kept = bool(edited) or record.pinned or now.get("tags") != self.written.get("tags")
        return replace(self, edited=list(FOLLOWED) if "content" in edited else edited, is_kept=is_kept)

    def find(self, files: Files) -> Part | None:
        """Return its part of its file, or None if that is gone. Raises `Unreadable`."""
        if not self.places:
            raise Unreadable("its file was not found")
        found = (one for file, section in self.places for one in files.parts(file) if one.section == section)
        return next(found, None)

    def as_details(self) -> dict[str, Any]:
        return {KEY: msgspec.json.decode(msgspec.json.encode(replace(self, edited=[], is_kept=False)))}

    def changes(self, part: Part) -> dict[str, Any]:
        """Return the fields that the memory has beside this part of a file. An edit is never overruled."""
        fields = {name: getattr(part, name) for name in SHOWN if name not in self.edited}
        if "content" in self.edited and digest(part.content) != self.file_text:
            quotation = shapes.one_line(part.content, LONGEST_QUOTATION)
            fields["stale"] = f'this is an edited copy, and {part.file} now says: "{quotation}"'
        return fields

    @property
    def gone(self) -> str:
        """The mark of a memory whose file no longer has it."""
        return f"this is no longer in {self.files[0]}"


def new(id: str, ns: str, part: Part, copy: Copy, changed_at: datetime) -> Record:
    """Return a part as a new memory. `changed_at` is when its file got this text."""
    is_note, created_at = places.is_note(part.file), part.created_at or changed_at
    record = Record(
        id=id,
        ns=ns,
        **{name: getattr(part, name) for name in SHOWN},
        tags=list(part.tags),
        metadata=part.metadata or {},
        refs=[] if is_note else [part.file],
        origin=parts.MARKDOWN if is_note else parts.REPOSITORY,
        created_at=created_at,
        updated_at=max(changed_at, min(created_at, times.now())),
    )
    record.details = replace(copy, written=digests_of(record), file_text=digest(part.content)).as_details()
    return record


def updated(old: Record, copy: Copy, fresh: Record) -> Record:
    """Return a memory with what a `new` copy says, and with all that the user has given it."""
    now = msgspec.convert(fresh.details[KEY], Copy)
    edited = [name for name in copy.edited if getattr(old, name) != getattr(fresh, name)]
    noted = replace(
        now,
        places=copy.at(now.places[0]).places,
        written=now.written | {name: copy.written.get(name, "") for name in edited},
        file_text=copy.file_text if "content" in edited else now.file_text,
    )
    return replace(
        old,
        **{name: getattr(fresh, name) for name in SHOWN if name not in edited},
        tags=old.tags if now.written.get("tags") == copy.written.get("tags") else old.tags + fresh.tags,
        metadata=old.metadata | fresh.metadata,
        refs=[now.files[0] if ref in copy.files else ref for ref in old.refs],
        details=old.details | noted.as_details(),
        updated_at=fresh.updated_at,
    )


def outdates(fresh: Record, held: Iterable[Copy]) -> bool:
    """Return whether a `new` copy has a later text for the place of one of these. A main branch's wins."""
    now = Copy.in_details(fresh)
    return now is not None and any(
        (now.is_from_main, now.arrived_at) > (old.is_from_main, old.arrived_at)
        for old in held
        if now.places and now.places[0] in old.places and now.file_text != old.file_text
    )


def digests_of(record: Record) -> dict[str, str]:
    """Return a record's fields as `Copy.written` has them."""
    tags = {"tags": digest(" ".join(record.tags))} if record.tags else {}
    return {name: digest(getattr(record, name)) for name in FOLLOWED} | tags
