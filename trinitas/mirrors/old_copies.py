"""Recognise the copies that version 0.2 made. It noted nothing in them, so only their sources tell.

A source is a digest. A file is therefore found by trying the names that it may have had.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable

from trinitas.authors import TEAM
from trinitas.mirrors import parts, places
from trinitas.mirrors.copies import Copy, digests_of
from trinitas.mirrors.parts import MARKDOWN, REPOSITORY, Files, Unreadable
from trinitas.records import INSTRUCTION, Record
from trinitas.store import history, memories, sources
from trinitas.store.database import Transaction

MOST_NOTES = 300
MOST_LIKE_HEADINGS = 50
MOST_INDEX_VERSIONS = 20
MOST_COMPARED = 20
FEW_NOTES = 10
_INDEX = "MEMORY.md"
_CLAUDE_CODES_TYPES = ("user", "feedback", "project", "reference")


def of_shared_decision(record: Record) -> Copy | None:
    """Return the place of a decision record that came through a team's files. Its text counts as edited."""
    is_shared = record.origin == TEAM and record.type == "decision" and record.status
    if not (is_shared and len(record.refs) == 1 and places.is_decision_record(record.refs[0])):
        return None
    return Copy([(record.refs[0], "")], digests_of(record) | {"content": ""}, parts.digest(record.content))


def of_project_file(tx: Transaction, record: Record) -> Copy | None:
    """Return the place of a decision record, or of a section of instructions."""
    its_sources = sources.of_memory(tx, record.key)
    versions = [record, *history.versions(tx, record.key, record.version)]
    first = versions[-1]
    if not first.refs:
        return None
    file, section = first.refs[0], ""
    if first.type == INSTRUCTION:
        heading = (first.title or "").removeprefix(file).removeprefix(": ")
        sections = [f"{heading} {number}" for number in range(1, MOST_LIKE_HEADINGS)]
        known = (one for one in sections if sources.foreign(REPOSITORY, f"{file} {one}") in its_sources)
        section = next(known, sections[0])
    copied = next((one for one in versions if _stamp(one) in its_sources.values()), first)
    return Copy([(file, section)], digests_of(copied), parts.digest(copied.content))


def _stamp(version: Record) -> str:
    """Return the stamp that a source has if this is the version that was last read from the file."""
    status = {} if version.type == INSTRUCTION else {"status": version.status}
    fields = {"type": version.type, "title": version.title, "content": version.content}
    return sources.foreign(REPOSITORY, repr(fields | status | {"refs": version.refs})).hex()


def are_from(tx: Transaction, ns: str, files: Files) -> bool:
    """Return whether these files have the text of any of a namespace's latest copies."""
    keys = memories.keys_of_origin(tx, ns, REPOSITORY, parts.TYPES, MOST_COMPARED)
    for record in memories.by_keys(tx, keys):
        with contextlib.suppress(Unreadable):
            if any(part.content == record.content for ref in record.refs for part in files.parts(ref)):
                return True
    return False


def of_note(tx: Transaction, note: Record, folders: list[str], *, is_likely: bool) -> Copy | None:
    """Return a note's place in one of these folders. One that only `is_likely` to be a copy has no place."""
    if not (folders or is_likely):
        return None
    its_sources = sources.of_memory(tx, note.key)
    versions = [note, *history.versions(tx, note.key, note.version)]
    as_read = (one for one in versions if parts.note_source(one.title, one.content) in its_sources)
    copied = next(as_read, versions[-1])
    candidates = (_files_in(tx, note.ns, folder, _likely_names(copied)) for folder in folders)
    found = [(files[name], "") for files in candidates for name in its_sources if name in files]
    return Copy(found, digests_of(copied), parts.digest(copied.content)) if found or is_likely else None


def batches_of_notes(tx: Transaction, ns: str) -> list[list[Record]]:
    """Return the Markdown notes that were stored together, as a folder's are. Small batches come first."""
    keys = memories.keys_of_origin(tx, ns, MARKDOWN, ("note", "decision", *_CLAUDE_CODES_TYPES))
    runs = itertools.groupby(enumerate(keys), key=sum)  # the keys fall as their places rise
    batches, room = [], MOST_NOTES
    for batch in sorted(([key for _, key in run] for _, run in runs), key=len):
        if room > 0:
            batches.append(memories.by_keys(tx, batch[:room]))
        room -= len(batch)
    return batches


def find_notes(tx: Transaction, ns: str, batches: list[list[Record]]) -> tuple[list[str], set[str]]:
    """Return Claude Code's folders that any of these notes came from, and the ids of those that may have.

    `learn` and `import` stored a note alike. So a batch counts if any of its notes is known to be Claude
    Code's, or if it is small, older than this version, and beside sessions that `learn` would have read.
    """
    old = [note for batch in batches for note in batch if not Copy.in_details(note)]
    if not old:
        return [], set()
    sources_of = {note.id: sources.of_memory(tx, note.key) for note in old}
    names = {name for note in old for name in _likely_names(note)}
    certain = {note.id for note in old if note.type in _CLAUDE_CODES_TYPES and "description" in note.metadata}
    folders = []
    for project in places.notes_root().glob("*"):
        folder = places.name_of_notes(project / "memory")
        files = _files_in(tx, ns, folder, names)
        if placed := {id for id, its_sources in sources_of.items() if its_sources.keys() & files.keys()}:
            folders.append(folder)
            certain |= placed
    has_sessions = bool(memories.keys_of_origin(tx, ns, "claude-code", ("turn",), 1))
    unknown = {id for id, its_sources in sources_of.items() if sources.IMPORTED not in its_sources.values()}
    likely: set[str] = set()
    for ids in ({note.id for note in batch} for batch in batches):
        if ids & certain:
            likely |= ids
        elif has_sessions and len(ids & unknown) <= FEW_NOTES:
            likely |= ids & unknown
    return folders, likely


def _files_in(tx: Transaction, ns: str, folder: str, guesses: Iterable[str]) -> dict[bytes, str]:
    """Return by source the notes that a folder has, those that its index has ever named, and some guesses."""
    real = os.path.realpath(places.notes_root() / folder.removeprefix(places.NOTES)) + os.sep
    names = {_INDEX, *guesses, *(file.removeprefix(f"{folder}/") for file in places.notes_in(folder))}
    known = sources.find(tx, ns, sources.foreign(parts.NOTE_FILE, real + _INDEX))
    for index in memories.by_keys(tx, [known.key]) if known and known.key else ():
        for version in (index, *history.versions(tx, index.key, index.version, MOST_INDEX_VERSIONS)):
            names.update(re.findall(r"[\w.-]{1,100}\.md", version.content))
    return {sources.foreign(parts.NOTE_FILE, real + name): f"{folder}/{name}" for name in names}


def _likely_names(note: Record) -> set[str]:
    """Return what a deleted note's file may have been called."""
    stems = set()
    for label in (note.title, note.metadata.get("name")):
        words = re.findall(r"[^\W_]+", str(label).lower())[:12]
        stems |= {str(label), *words}
        for joint in "-_":
            stems |= {joint.join(words[:count]) for count in range(2, len(words) + 1)}
            stems.add(joint.join([note.type, *words]))
    return {f"{stem}.md" for stem in stems}
