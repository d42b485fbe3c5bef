"""Markdown notes: a memory for each file, with its front matter, tags and links."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath

import msgspec
import yaml

from trinitas import markdown, shapes, times
from trinitas.exchange.formats.reader import metadata
from trinitas.exchange.items import Arrival, Located, Tie, foreign, source_of
from trinitas.records import Record

_CREATED, _UPDATED = ("created", "created_at", "date"), ("updated", "updated_at", "modified")
_OURS = ("trinitas", "id", "ns", "status", "pinned", "archived", "importance", "expires_at", "superseded_by")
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

    def take(self, path: str, text: str, changed: datetime | None) -> Arrival | None:
        note = markdown.parse(text)
        if not text.strip():
            return None
        is_ours = "trinitas" in note.fields
        title = note.field("title") if is_ours else note.title or PurePosixPath(path).stem
        content = note.body.strip("\n") if note.body.strip() else title or text
        name = f"{title}\n{content}"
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
        return arrival

    def finish(self) -> Iterator[Located]:
        for path, source, name, relation in self._links:
            if target := self._targets.find(name):
                yield path, Tie(source, target, relation)


def page(record: Record) -> str:
    """A memory as a note that `MarkdownNotes` reads back."""
    fields = shapes.brief(record)
    front = {"trinitas": 1} | {name: fields[name] for name in (*_OURS, *_READ, "refs") if name in fields}
    if record.metadata:
        front["metadata"] = msgspec.json.encode(record.metadata).decode()
    matter = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=1000)
    return f"---\n{matter}---\n\n{record.content}\n"


def _restore(arrival: Arrival, note: markdown.Note) -> None:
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
