"""Markdown notes: a memory for each file, with its front matter, tags and links."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

import msgspec

from trinitas.errors import InvalidInput
from trinitas.events.report import LeftOut
from trinitas.exchange.formats import own_markdown
from trinitas.exchange.formats.base import FileReader, InputFile
from trinitas.exchange.items import PICTURES, ImportedRecord, Item, Located, PendingLink, foreign
from trinitas.files import markdown, note_dates, note_links, pictures, text_files
from trinitas.files.json_values import Problem
from trinitas.redaction import private_sections
from trinitas.store import sources

LARGEST_NOTE_BYTES = 8 * 2**20
_START_BYTES = 128
_UNREADABLE_DATES = "dates that are unclear or no dates, so their notes have the file's time"
_LOOSE_LINKS = "links to files that are not among these notes"
_EMPTY_NOTES = "notes with no text, or none outside <private> tags"


class MarkdownNotes(FileReader):
    """Reads anyone's notes, and the notes and conversations in our own Markdown export."""

    name = "Markdown"
    description = "Markdown notes"
    suffixes = markdown.SUFFIXES

    def __init__(self) -> None:
        self._targets: note_links.Targets[bytes] = note_links.Targets()
        self._links: list[tuple[str, bytes, str, str]] = []

    def read(self, file: InputFile, stream: IO[bytes]) -> Iterator[Located]:
        try:
            yield from ((file.path, item) for item in self._parse(file, stream))
        except UnicodeDecodeError as error:
            yield file.path, Problem(f"This file {text_files.explain(error)}")
        except (InvalidInput, msgspec.ValidationError) as error:
            yield file.path, Problem(str(error))

    def finish(self) -> Iterator[Located]:
        """Yield the links between notes, now that every target is known."""
        for path, source, target_name, relation in self._links:
            target = self._targets.find(target_name, path)
            yield path, PendingLink(source, target, relation) if target else LeftOut(_LOOSE_LINKS)

    def _parse(self, file: InputFile, stream: IO[bytes]) -> Iterator[Item]:
        is_ours = own_markdown.is_ours(text_files.decode(stream.read(_START_BYTES), "replace"))
        stream.seek(0)
        if is_ours:
            for note in own_markdown.pages(text_files.reader(stream)):
                yield from self._parse_note(file, note, note.body)
            return
        if file.size > LARGEST_NOTE_BYTES:
            raise InvalidInput(f"This note is over the limit of {LARGEST_NOTE_BYTES >> 20} MiB.")
        # Now, or its tags and links would be taken from there too.
        text = private_sections.strip(text_files.decode(stream.read()))
        if not text.strip():
            yield LeftOut(_EMPTY_NOTES)
        elif pictures.is_picture(file.path, text):
            yield LeftOut(PICTURES)
        else:
            prose = pictures.without_embedded(text)
            yield from self._parse_note(file, markdown.parse(prose), prose)
            yield LeftOut(PICTURES, prose.count(pictures.GAP) - text.count(pictures.GAP))

    def _parse_note(self, file: InputFile, note: markdown.Note, text: str) -> Iterator[Item]:
        if "trinitas" not in note.fields:
            yield self._foreign_note(file, note, text)
        elif "session_id" in note.fields:
            yield from own_markdown.turns_of(note)
        else:
            yield self._own_note(file, note, text)
        if note_dates.created(note).is_unreadable:
            yield LeftOut(_UNREADABLE_DATES)

    def _foreign_note(self, file: InputFile, note: markdown.Note, text: str) -> ImportedRecord:
        title = note.title or PurePosixPath(file.path).stem
        content = note.body.lstrip("\n").rstrip() or title
        imported = self._as_record(file, note, f"{title}\n{content}", title, content)
        imported.sources = dict.fromkeys(imported.sources, sources.IMPORTED)
        # The file's place is a second source, by which an edited note replaces its earlier text.
        imported.slot = sources.foreign("markdown file", file.address)
        imported.sources[imported.slot] = sources.foreign("markdown", text).hex()
        imported.on_change = "replace"
        return imported

    def _own_note(self, file: InputFile, note: markdown.Note, text: str) -> ImportedRecord:
        title = note.field("title")
        content = own_markdown.body_of(note) or title or text
        imported = self._as_record(file, note, f"{note.field('id')}\n{content}", title, content)
        own_markdown.restore_fields(imported, note)
        return imported

    def _as_record(
        self, file: InputFile, note: markdown.Note, identity: str, title: str | None, content: str
    ) -> ImportedRecord:
        """Return a note's record, and keep its links for `finish`."""
        created, updated = note_dates.created(note), note_dates.updated(note)
        # What does not become one of the record's fields becomes its metadata.
        taken = {key for key in ("title", "type") if note.field(key)} | {created.key, updated.key}
        taken |= {key for key in ("tags", "tag") if not isinstance(note.fields.get(key), dict)}
        imported = foreign(
            "markdown",
            identity,
            created.time or file.modified_at,
            updated.time,
            type=note.type,
            title=title,
            content=content,
            tags=note.tags,
            metadata={key: value for key, value in note.fields.items() if key not in taken},
        )
        (source,) = imported.sources
        self._targets.add(source, file.path, [title, *note.aliases])
        self._links += [(file.path, source, target, relation) for target, relation in note.links]
        return imported
