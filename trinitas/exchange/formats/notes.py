"""Markdown notes: a memory for each file, with its front matter, tags and links."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import PurePosixPath
from typing import IO

import msgspec
import yaml

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats.reader import FileReader, InputFile, parse_metadata
from trinitas.exchange.items import ImportedRecord, Located, PendingLink, Problem, foreign, source_of
from trinitas.files import markdown, text_files
from trinitas.records import Record
from trinitas.results import shapes

LARGEST_NOTE_BYTES = 8 * 2**20
_CREATED_KEYS = ("created", "created_at", "date")
_UPDATED_KEYS = ("updated", "updated_at", "modified")
_COMMON_KEYS = ("title", "type", "tags", "tag", *_CREATED_KEYS, *_UPDATED_KEYS)
"""The front matter that becomes a record's fields. The rest becomes its metadata."""
_EXPORT_KEYS = (
    "trinitas",
    "id",
    "ns",
    "status",
    "pinned",
    "archived",
    "importance",
    "expires_at",
    "superseded_by",
)
_TURN_HEADING = re.compile(r"^## (.{1,256}), (\S{1,40}) <!-- (\w{1,9}) (\S{1,128}) -->$", re.MULTILINE)


class _Exported(msgspec.Struct):
    """What our own Markdown export adds to the front matter."""

    id: str
    ns: str
    status: str | None = None
    pinned: bool = False
    archived: bool = False
    importance: float | None = None
    superseded_by: str | None = None
    refs: list[str] = []


class MarkdownNotes(FileReader):
    """Reads anyone's notes, and the notes and conversations in our own Markdown export."""

    name = "Markdown"
    description = "Markdown notes"
    suffixes = markdown.SUFFIXES

    def __init__(self) -> None:
        self._targets: markdown.Targets[bytes] = markdown.Targets()
        self._links: list[tuple[str, bytes, str, str]] = []

    def read(self, file: InputFile, stream: IO[bytes]) -> list[Located]:
        if file.size > LARGEST_NOTE_BYTES:
            return [(file.path, Problem(f"This note is over the limit of {LARGEST_NOTE_BYTES >> 20} MiB."))]
        try:
            records = self._parse(file.path, text_files.decode(stream.read()), file.modified_at)
        except UnicodeDecodeError as error:
            return [(file.path, Problem(f"This file {text_files.explain(error)}"))]
        except (InvalidInput, msgspec.ValidationError) as error:
            return [(file.path, Problem(str(error)))]
        return [(file.path, record) for record in records]

    def finish(self) -> Iterator[Located]:
        """Yield the links between notes, now that every target is known."""
        for path, source, target_name, relation in self._links:
            target = self._targets.find(target_name)
            if target:
                yield path, PendingLink(source, target, relation)

    def _parse(self, path: str, text: str, modified_at: datetime | None) -> list[ImportedRecord]:
        if not text.strip():
            return []
        note = markdown.parse(text)
        is_ours = "trinitas" in note.fields
        if is_ours and "session_id" in note.fields:
            return _parse_conversation(note)

        title = note.field("title") if is_ours else (note.title or PurePosixPath(path).stem)
        content = note.body.lstrip("\n").rstrip() or title or text
        identity = f"{note.field('id') if is_ours else title}\n{content}"
        imported = foreign(
            "markdown",
            identity,
            times.parse(note.field(*_CREATED_KEYS), "created") or modified_at,
            times.parse(note.field(*_UPDATED_KEYS), "updated"),
            type=note.field("type"),
            title=title,
            content=content,
            tags=note.tags,
            metadata={key: value for key, value in note.fields.items() if key not in _COMMON_KEYS},
        )
        if is_ours:
            _restore_exported_fields(imported, note)

        source = source_of("markdown", identity)
        self._targets.add(source, path, [title, *note.aliases])
        self._links += [(path, source, target, relation) for target, relation in note.links]
        return [imported]


def page(record: Record) -> str:
    """Return a memory as a note that `MarkdownNotes` reads back."""
    fields = shapes.compact(record)
    keys = (*_EXPORT_KEYS, *_COMMON_KEYS, "refs")
    front = {"trinitas": 1} | {key: fields[key] for key in keys if key in fields}
    if record.metadata:
        front["metadata"] = msgspec.json.encode(record.metadata).decode()
    return f"{_front_matter(front)}{record.content}\n"


def turn_in_transcript(turn: Record, opens: bool) -> str:
    """Return a turn as a section of its conversation's file, with the front matter if it `opens` the file."""
    opening = _front_matter({"trinitas": 1, "ns": turn.ns, "session_id": turn.session_id}) if opens else ""
    heading = f"## {turn.speaker or turn.role}, {times.iso(turn.created_at)} <!-- {turn.role} {turn.id} -->"
    return f"{opening}{heading}\n\n{turn.content}\n\n"


def _front_matter(fields: Mapping[str, object]) -> str:
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1000)}---\n\n"


def _parse_conversation(note: markdown.Note) -> list[ImportedRecord]:
    # After the text above the first heading, each turn has five parts: the heading's groups, then its text.
    parts = _TURN_HEADING.split(note.body)
    turns = []
    for start in range(1, len(parts), 5):
        speaker, time, role, id, text = parts[start : start + 5]
        turn = foreign(
            "markdown",
            id,
            times.parse(time, "A turn's time"),
            ns=note.field("ns"),
            type="turn",
            session_id=note.field("session_id"),
            role=role,
            speaker=None if speaker == role else speaker,
            content=text.strip("\n"),
        )
        turn.record.id = id
        turn.has_own_id = True
        turns.append(turn)
    return turns


def _restore_exported_fields(imported: ImportedRecord, note: markdown.Note) -> None:
    fields = msgspec.structs.asdict(msgspec.convert(note.fields, _Exported, strict=False))
    tags = note.fields.get("tags")
    imported.has_own_id = True
    imported.record = msgspec.structs.replace(
        imported.record,
        tags=tags if isinstance(tags, list) else note.tags,
        metadata=parse_metadata(note.field("metadata")),
        expires_at=times.parse(note.field("expires_at"), "expires_at"),
        **fields,
    )
