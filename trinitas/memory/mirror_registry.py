"""What this machine knows of the files that a namespace mirrors: where they are, and which are stored.

It is a file in the data folder, which is made again from the store if it is lost. Version 0.2 noted nothing
in its copies of files, so here they are recognised by their sources.
"""

import contextlib
import itertools
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import copies, parts, places
from trinitas.mirrors.copies import Copy
from trinitas.records import INSTRUCTION, Record
from trinitas.store import history, memories, meta, sources
from trinitas.store.database import Transaction

MOST_NOTES_GUESSED = 300
MOST_LIKE_HEADINGS = 50
MOST_NOTES_BETWEEN = 5
MOST_INDEX_VERSIONS = 20
MOST_REMEMBERED = 256
_TYPES_OF_NOTES = ("note", "user", "feedback", "project", "reference")

_unlearnt: set[Path] = set()
"""The registries that would be empty. Finding that out reads all notes of a namespace."""


class Taken(msgspec.Struct, array_like=True):
    """A state of a file of which the store lacks nothing."""

    digest: str
    contents: dict[str, str]
    """A digest of each of its memories' text, by id."""


class Registry(msgspec.Struct):
    """One namespace's files."""

    revision: int = 0
    """Also in the store, and new with each write of a mirror. If the two differ, `taken` is void."""
    is_learnt: bool = False
    projects: list[str] = []
    """The names of the projects that were learnt into it."""
    root: str | None = None
    """Of the last of those, for callers in other folders."""
    parents: list[str] = []
    """The project's folders that hold instructions or a folder of decisions."""
    notes: list[str] = []
    """Claude Code's folders of notes."""
    taken: dict[str, Taken] = {}
    """By a digest of the file's name."""

    def add_places(self, files: Iterable[str]) -> None:
        """Look beside these files from now on."""
        files = [file for file in files if places.is_mirrored(file)]
        notes = {file for file in files if places.is_note(file)}
        self.notes = sorted({*self.notes, *(file.rpartition("/memory/")[0] + "/memory" for file in notes)})
        self.parents = sorted({*self.parents, *map(places.parent_of, set(files) - notes)})
        self.is_learnt |= bool(files)


def load(store: ScopedStore, tx: Transaction, ns: str) -> Registry:
    """Return a namespace's registry."""
    file, revision = _file_of(store, ns), meta.get(tx, _name_in_meta(ns))
    if not revision and file in _unlearnt:
        return Registry()
    with contextlib.suppress(OSError, msgspec.DecodeError):
        registry = msgspec.json.decode(file.read_bytes(), type=Registry)
        if registry.revision == revision:
            return registry
        if revision:
            return replace(registry, revision=revision, taken={})
    registry = Registry(revision, is_learnt=bool(revision))
    notes = memories.by_keys(
        tx, memories.keys_of_origin(tx, ns, parts.MARKDOWN, _TYPES_OF_NOTES, MOST_NOTES_GUESSED)
    )
    registry.notes = _folders_of(tx, ns, notes)
    learnt = memories.by_keys(
        tx, memories.keys_of_origin(tx, ns, parts.REPOSITORY, (INSTRUCTION, "decision"))
    )
    found = (copy_of(tx, record, registry) for record in learnt + notes)
    registry.add_places(file for copy in found if copy for file, _ in copy.places)
    if notes or learnt:
        save(store, ns, registry)
    else:
        if len(_unlearnt) > MOST_REMEMBERED:
            _unlearnt.clear()
        _unlearnt.add(file)
    return registry


def exists(store: ScopedStore, ns: str) -> bool:
    """Return whether a namespace has a registry on this machine. It asks nothing of the store."""
    return _file_of(store, ns).exists()


def save(store: ScopedStore, ns: str, registry: Registry) -> None:
    """Keep a registry, if the disk allows it."""
    with contextlib.suppress(OSError), atomic_write(_file_of(store, ns)) as file:
        file.write(msgspec.json.encode(registry))


def note_write(tx: Transaction, ns: str, registry: Registry) -> None:
    """Give the store and this registry a new revision, which tells other processes that theirs is void."""
    if meta.get(tx, _name_in_meta(ns)) != registry.revision:
        registry.taken = {}
    registry.revision = 1 + secrets.randbits(52)
    meta.put(tx, _name_in_meta(ns), registry.revision)


def _file_of(store: ScopedStore, ns: str) -> Path:
    return Path(store.settings.home, "mirrors", f"{path_digest(f'{store.settings.db_name} {ns}', 16)}.json")


def _name_in_meta(ns: str) -> str:
    return f"mirrors {parts.digest(ns)}"


# Which memories are copies


def may_be_copy(record: Record) -> bool:
    """Return whether `copy_of` could find anything. It reads nothing."""
    return record.origin in (parts.REPOSITORY, parts.MARKDOWN) or _was_shared(record)


def copy_of(tx: Transaction, record: Record, registry: Registry) -> Copy | None:
    """Return where a memory was copied from, or None if it mirrors no file."""
    if _was_shared(record):  # a teammate may have edited it, so its text counts as edited
        labels = {name: one for name, one in copies.digests_of(record).items() if name != "content"}
        return Copy([(record.refs[0], "")], labels, parts.digest(record.content))
    if not may_be_copy(record):
        return None
    if noted := Copy.in_details(record):
        return noted
    if record.origin == parts.MARKDOWN and not registry.notes:
        return None
    its_sources = sources.of_memory(tx, record.key)
    versions = [record, *history.versions(tx, record.key, record.version)]
    as_copied = next((one for one in versions if _is_as_copied(one, its_sources)), versions[-1])
    if record.origin == parts.REPOSITORY:
        found = _place_in_the_project(versions[-1], its_sources)
    else:
        found = _place_among_notes(tx, replace(as_copied, key=record.key), registry.notes)
    if found is None:
        return None
    return Copy(found, copies.digests_of(as_copied), parts.digest(as_copied.content))


def _was_shared(record: Record) -> bool:
    """Return whether a memory is a decision record that version 0.2 wrote to a team's files."""
    is_shared_decision = record.origin == "team" and record.type == "decision" and bool(record.status)
    return is_shared_decision and len(record.refs) == 1 and places.is_decision_record(record.refs[0])


def _is_as_copied(version: Record, its_sources: dict[bytes, str | None]) -> bool:
    """Return whether a version has the very text that version 0.2 last read from its file."""
    if version.origin == parts.MARKDOWN:
        return sources.foreign(parts.MARKDOWN, f"{version.title}\n{version.content}") in its_sources
    status = {} if version.type == INSTRUCTION else {"status": version.status}
    fields = {"type": version.type, "title": version.title, "content": version.content}
    stamp = sources.foreign(parts.REPOSITORY, repr(fields | status | {"refs": version.refs}))
    return stamp.hex() in its_sources.values()


def _place_in_the_project(first: Record, its_sources: Iterable[bytes]) -> list[tuple[str, str]] | None:
    if not first.refs:
        return None
    file = first.refs[0]
    if first.type != INSTRUCTION:
        return [(file, "")]
    heading = (first.title or "").removeprefix(file).removeprefix(": ")
    sections = [f"{heading} {number}" for number in range(1, MOST_LIKE_HEADINGS)]
    known = (one for one in sections if sources.foreign(parts.REPOSITORY, f"{file} {one}") in its_sources)
    return [(file, next(known, sections[0]))]


def _place_among_notes(tx: Transaction, note: Record, folders: list[str]) -> list[tuple[str, str]] | None:
    """Return a note's place, or no place if it only seems to be from these folders, or None if it is not."""
    its_sources, of_neighbours = set(sources.of_memory(tx, note.key)), _sources_beside(tx, note)
    seems_theirs = note.type in _TYPES_OF_NOTES[1:] and "description" in note.metadata
    for folder in folders:
        files = _by_source(folder, {*_names_in(tx, note.ns, folder), *_likely_names(note)})
        if found := its_sources & files.keys():
            return [(files[found.pop()], "")]
        seems_theirs |= not of_neighbours.isdisjoint(files)
    return [] if seems_theirs else None


def _sources_beside(tx: Transaction, note: Record) -> set[bytes]:
    """Return the sources of the notes that were stored just before and after one, as a folder's are."""
    near = range(note.key - MOST_NOTES_BETWEEN, note.key + MOST_NOTES_BETWEEN + 1)
    notes = {one.key for one in memories.by_keys(tx, list(near)) if one.origin == parts.MARKDOWN}
    runs = (itertools.takewhile(notes.__contains__, itertools.count(note.key, step)) for step in (1, -1))
    return {name for key in itertools.chain(*runs) for name in sources.of_memory(tx, key)}


def _folders_of(tx: Transaction, ns: str, notes: list[Record]) -> list[str]:
    """Return those of Claude Code's folders that any of these notes was read from."""
    unplaced = [note for note in notes if not Copy.in_details(note)]
    if not unplaced:
        return []
    their_sources = {name for note in unplaced for name in sources.of_memory(tx, note.key)}
    likely = {name for note in unplaced for name in _likely_names(note)}
    folders = [places.name_of_notes(project / "memory") for project in places.notes_root().glob("*")]
    return [
        one for one in folders if their_sources & _by_source(one, {*_names_in(tx, ns, one), *likely}).keys()
    ]


def _names_in(tx: Transaction, ns: str, folder: str) -> list[str]:
    """Return the notes that a folder has, and those that its index has ever named."""
    names = [file.removeprefix(f"{folder}/") for file in places.notes_in(folder)]
    (source,) = _by_source(folder, ["MEMORY.md"])
    known = sources.find(tx, ns, source)
    for index in memories.by_keys(tx, [known.key]) if known and known.key else ():
        for version in (index, *history.versions(tx, index.key, index.version, MOST_INDEX_VERSIONS)):
            names += re.findall(r"[\w.-]{1,100}\.md", version.content)
    return names


def _likely_names(note: Record) -> set[str]:
    """Return what a deleted note's file may have been called. A source holds only a digest of that."""
    stems = {"MEMORY"}
    for label in (note.title, note.metadata.get("name")):
        words = re.findall(r"[^\W_]+", str(label).lower())[:12]
        stems |= {str(label), *words}
        for joint in "-_":
            stems |= {joint.join(words[:count]) for count in range(2, len(words) + 1)}
            stems.add(joint.join([note.type, *words]))
    return {f"{stem}.md" for stem in stems}


def _by_source(folder: str, names: Iterable[str]) -> dict[bytes, str]:
    """Return some files of a folder of notes, each by its name in `sources`."""
    real = os.path.realpath(places.notes_root() / folder.removeprefix(places.NOTES))
    return {sources.foreign("markdown file", f"{real}{os.sep}{name}"): f"{folder}/{name}" for name in names}
