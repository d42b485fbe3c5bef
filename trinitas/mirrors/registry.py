"""What this machine knows of the files that a namespace mirrors: where they are, and which are stored.

It is a file in the data folder, since paths differ between machines. A lost one is made again from the store.
"""

import contextlib
import functools
import secrets
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.mirrors import old_copies, parts, places
from trinitas.mirrors.copies import Copy
from trinitas.records import Record
from trinitas.settings import Settings
from trinitas.store import memories, meta
from trinitas.store.database import Transaction

MOST_REMEMBERED = 256

_unlearnt: set[Path] = set()
"""The registries that would be empty. Finding that out reads all notes of a namespace."""


class StoredFile(msgspec.Struct, array_like=True):
    """A state of a file of which the store lacks nothing."""

    digest: str
    contents: dict[str, str]
    """A digest of each of its memories' text, by id."""


class Registry(msgspec.Struct):
    """One namespace's files."""

    revision: int = 0
    """Also in the store, and new with each write of a copy. If the two differ, `stored` is void."""
    is_learnt: bool = False
    projects: list[str] = []
    """The names of the projects that were learnt into it."""
    root: str | None = None
    """The top folder of the last of those projects, for callers in other folders."""
    parents: list[str] = []
    """The project's folders that hold instructions or a folder of decisions."""
    notes: list[str] = []
    """Claude Code's folders of notes."""
    old_notes: set[str] = set()
    """The ids of the notes that version 0.2 may have learnt from such a folder."""
    stored: dict[str, StoredFile] = {}
    """What is stored of each file, by a digest of its name."""

    def add_places(self, files: Iterable[str]) -> None:
        """Look beside these files from now on."""
        files = [file for file in files if places.is_mirrored(file)]
        notes = {file for file in files if places.is_note(file)}
        self.notes = sorted({*self.notes, *(file.rpartition("/memory/")[0] + "/memory" for file in notes)})
        self.parents = sorted({*self.parents, *map(places.parent_of, set(files) - notes)})
        self.is_learnt |= bool(files)

    def copy_of(self, tx: Transaction, record: Record) -> Copy | None:
        """Return where a memory was copied from, or None if it mirrors no file."""
        if record.origin == parts.REPOSITORY:
            copy = Copy.in_details(record) or old_copies.of_project_file(tx, record)
        elif record.origin == parts.MARKDOWN:
            is_likely = record.id in self.old_notes
            copy = Copy.in_details(record) or old_copies.of_note(tx, record, self.notes, is_likely=is_likely)
        else:
            copy = old_copies.of_shared_decision(record)
        return copy.of(record) if copy else None

    def note_write(self, tx: Transaction, ns: str) -> None:
        """Take a new revision together with the store. That tells other processes that theirs is void."""
        if meta.get(tx, _name_in_meta(ns)) != self.revision:
            self.stored = {}
        self.revision = 1 + secrets.randbits(52)
        meta.put(tx, _name_in_meta(ns), self.revision)

    def save(self, settings: Settings, ns: str) -> None:
        """Keep it, if the disk allows that."""
        with contextlib.suppress(OSError), atomic_write(file_of(settings, ns)) as file:
            file.write(msgspec.json.encode(self))

    @classmethod
    def load(cls, tx: Transaction, settings: Settings, ns: str) -> "Registry":
        """Return a namespace's registry."""
        file, revision = file_of(settings, ns), meta.get(tx, _name_in_meta(ns))
        if not revision and file in _unlearnt:
            return cls()
        with contextlib.suppress(OSError, msgspec.DecodeError):
            saved = msgspec.json.decode(file.read_bytes(), type=cls)
            if saved.revision == revision:
                return saved
            if revision:
                return replace(saved, revision=revision, stored={})
        registry = cls(revision, is_learnt=bool(revision))
        if registry._rebuild(tx, ns):
            registry.save(settings, ns)
        else:
            if len(_unlearnt) > MOST_REMEMBERED:
                _unlearnt.clear()
            _unlearnt.add(file)
        return registry

    def _rebuild(self, tx: Transaction, ns: str) -> bool:
        """Find the places of the copies in the store. Return whether it has anything that may be one."""
        batches = old_copies.batches_of_notes(tx, ns)
        self.notes, self.old_notes = old_copies.find_notes(tx, ns, batches)
        records = memories.by_keys(tx, memories.keys_of_origin(tx, ns, parts.REPOSITORY, parts.TYPES))
        records += [note for batch in batches for note in batch]
        found = (self.copy_of(tx, record) for record in records)
        self.add_places(file for copy in found if copy for file in copy.files)
        return bool(records)


def file_of(settings: Settings, ns: str) -> Path:
    """Return where a namespace's registry is kept."""
    return _file_in(settings.home, f"{settings.db_name} {ns}")


@functools.lru_cache(maxsize=MOST_REMEMBERED)  # each search asks several times
def _file_in(home: str, name: str) -> Path:
    return Path(home, "mirrors", f"{path_digest(name, 16)}.json")


def _name_in_meta(ns: str) -> str:
    return f"mirrors {parts.digest(ns)}"
