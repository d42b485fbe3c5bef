"""What a memory notes of the file that it mirrors, and how it reads beside that file today."""

from typing import Any

import msgspec

from trinitas.mirrors.parts import Files, Part, Unreadable, digest
from trinitas.records import Record
from trinitas.results import shapes

KEY = "mirror"
"""The key of a `Copy` in a memory's `details`, and of a `Question` in its anchor."""
FILE_TEXT = "file_text"
"""The key in `details` under which an edited memory is shown with its file's text, if that changed too."""
FOLLOWED = ("type", "title", "content")
"""The fields that follow the file until somebody edits them. The status always follows."""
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

    @classmethod
    def in_details(cls, record: Record) -> "Copy | None":
        """Return a memory's own note of its file. An import may have put anything there."""
        try:
            return msgspec.convert(record.details[KEY], cls)
        except (KeyError, msgspec.ValidationError):
            return None

    def edited_in(self, record: Record) -> list[str]:
        """Return the fields of a memory that are no longer the file's. An edited text keeps its title too."""
        edited = [name for name in FOLLOWED if digest(getattr(record, name)) != self.written.get(name)]
        return list(FOLLOWED) if "content" in edited else edited

    def find(self, files: Files) -> tuple[str, Part] | None:
        """Return its file and its part there, or None if they are gone. Raises `Unreadable`."""
        if not self.places:
            raise Unreadable("its file was not found")
        for file, section in self.places:
            for part in files.parts(file):
                if part.section == section:
                    return file, part
        return None

    def as_details(self) -> dict[str, Any]:
        return {KEY: msgspec.json.decode(msgspec.json.encode(self))}


class Question(msgspec.Struct, omit_defaults=True):
    """All that is needed to hold a memory against its file. A team's server sends it to the client."""

    copy: Copy
    edited: list[str] = []
    is_kept: bool = False
    """Whether somebody has edited, pinned or tagged it. Then it stays in sight when its file is gone."""

    @classmethod
    def about(cls, record: Record, copy: Copy) -> "Question":
        edited = copy.edited_in(record)
        is_tagged = digest(" ".join(record.tags)) != copy.written.get("tags", digest(""))
        return cls(copy, edited, bool(edited) or record.pinned or is_tagged)

    def changes(self, file: str, part: Part) -> dict[str, Any]:
        """Return the fields that the memory has beside this part of a file. An edit is never overruled."""
        fields = {name: getattr(part, name) for name in (*FOLLOWED, "status") if name not in self.edited}
        if "content" in self.edited and digest(part.content) != self.copy.file_text:
            quotation = shapes.one_line(part.content, LONGEST_QUOTATION)
            fields["stale"] = f'this is an edited copy, and {file} now says: "{quotation}"'
        return fields

    @property
    def gone(self) -> str:
        """The mark of a memory whose file no longer has it."""
        return f"this is no longer in {self.copy.places[0][0]}"


def digests_of(record: Record) -> dict[str, str]:
    """Return a record's fields as `Copy.written` has them."""
    tags = {"tags": digest(" ".join(record.tags))} if record.tags else {}
    return {name: digest(getattr(record, name)) for name in FOLLOWED} | tags
