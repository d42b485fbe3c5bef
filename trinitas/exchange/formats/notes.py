"""Markdown notes: a memory for each file, with its front matter, tags and links."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import PurePosixPath

import msgspec
import yaml

from trinitas import times
from trinitas.exchange.formats.reader import metadata
from trinitas.exchange.items import ImportedRecord, Located, PendingLink, foreign, source_of
from trinitas.files import markdown
from trinitas.records import Record
from trinitas.results import shapes

_CREATED, _UPDATED = ("created", "created_at", "date"), ("updated", "updated_at", "modified")
_OURS = ("trinitas", "id", "ns", "status", "pinned", "archived", "importance", "expires_at", "superseded_by")
_TURN_HEADING = re.compile(r"^## (.{1,256}), (\S{1,40}) <!-- (\w{1,9}) (\S{1,128}) -->$", re.MULTILINE)
_READ = ("title", "type", "tags", "tag", *_CREATED, *_UPDATED)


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


class MarkdownNotes:
    name = "Markdown"

    def __init__(self) -> None:
        self._targets: markdown.Targets[bytes] = markdown.Targets()
        self._links: list[tuple[str, bytes, str, str]] = []

    def take(self, path: str, text: str, changed: datetime | None) -> list[ImportedRecord]:
        note = markdown.parse(text)
        is_ours = "trinitas" in note.fields
        if is_ours and "session_id" in note.fields:
            return _turns(note)
        if not text.strip():
            return []
        title = note.field("title") if is_ours else note.title or PurePosixPath(path).stem
        content = note.body.lstrip("\n").rstrip() if note.body.strip() else title or text
        name = f"{note.field('id') if is_ours else title}\n{content}"
        arrival = foreign(
            "markdown",
            name,
            times.parse(note.field(*_CREATED), "created") or changed,
            times.parse(note.field(*_UPDATED), "updated"),
            type=note.field("type"),
            title=title,
            content=content,
            tags=note.tags,
            metadata={key: value for key, value in note.fields.items() if key not in _READ},
        )
        if is_ours:
            _restore(arrival, note)
        self._targets.add(source := source_of("markdown", name), path, [title, *note.aliases])
        self._links += [(path, source, target, relation) for target, relation in note.links]
        return [arrival]

    def finish(self) -> Iterator[Located]:
        for path, source, name, relation in self._links:
            if target := self._targets.find(name):
                yield path, PendingLink(source, target, relation)


def page(record: Record) -> str:
    """A memory as a note that `MarkdownNotes` reads back."""
    fields = shapes.compact(record)
    front = {"trinitas": 1} | {name: fields[name] for name in (*_OURS, *_READ, "refs") if name in fields}
    if record.metadata:
        front["metadata"] = msgspec.json.encode(record.metadata).decode()
    return f"{_front_matter(front)}{record.content}\n"


def turn_in_transcript(turn: Record, opens: bool) -> str:
    opening = _front_matter({"trinitas": 1, "ns": turn.ns, "session_id": turn.session_id}) if opens else ""
    heading = f"## {turn.speaker or turn.role}, {times.iso(turn.created_at)} <!-- {turn.role} {turn.id} -->"
    return f"{opening}{heading}\n\n{turn.content}\n\n"


def _front_matter(fields: Mapping[str, object]) -> str:
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1000)}---\n\n"


def _turns(note: markdown.Note) -> list[ImportedRecord]:
    parts, turns = _TURN_HEADING.split(note.body), []
    for speaker, time, role, id, text in zip(*(parts[place::5] for place in range(1, 6)), strict=True):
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
        turn.record.id, turn.has_own_id = id, True
        turns.append(turn)
    return turns


def _restore(arrival: ImportedRecord, note: markdown.Note) -> None:
    fields = msgspec.structs.asdict(msgspec.convert(note.fields, _Exported, strict=False))
    tags = note.fields.get("tags")
    arrival.has_own_id = True
    arrival.record = msgspec.structs.replace(
        arrival.record,
        tags=tags if isinstance(tags, list) else note.tags,
        metadata=metadata(note.field("metadata")),
        expires_at=times.parse(note.field("expires_at"), "expires_at"),
        **fields,
    )
