"""Keep distilled items true to their sources, and each persona's Markdown file true to the store."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.records import SESSION, Record
from trinitas.store import distilled, links, memories
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

LAYERS = ("persona", "scenario", "atom")


def made_from(tx: Transaction, record: Record) -> list[Record]:
    """The current items that were distilled from a memory at any remove, and the summary that quotes it."""
    wanted = Filter(namespaces=[record.ns], types=(*LAYERS, SESSION))
    keys = links.with_dependants(tx, [record.key], (links.DERIVED_FROM,), wanted)
    return memories.by_keys(tx, [key for key in keys if key != record.key])


def reopen(tx: Transaction, fallen: Sequence[int]) -> None:
    """A scenario or persona that falls with one of its sources is to be made again from the others.

    Raw memories are not read again: that could bring back an atom that was forgotten by name.
    """
    sources = memories.by_keys(tx, links.pointed_at(tx, fallen, links.DERIVED_FROM))
    distilled.unmark(tx, [source.key for source in sources if source.type in LAYERS])


def persona_folder(database: Database) -> Path:
    return database.path.with_name(f"{database.path.stem}-personas")


def mirror_personas(database: Database, *, create: bool = False) -> None:
    folder = persona_folder(database)
    if not (create or folder.is_dir()):
        return
    with database.read() as tx:
        personas = list(memories.newest(tx, Filter(namespaces=None, types=("persona",))))
    wanted = {
        folder / f"{text_files.distinct_name(one.ns)}.md": f"{one.content}\n".encode()
        for one in reversed(personas)
    }
    with contextlib.suppress(OSError):  # only a copy, which the next change tries again
        for stale in set(folder.glob("*.md")) - wanted.keys():
            stale.unlink()
        for path, data in wanted.items():
            if not path.exists() or path.read_bytes() != data:
                with atomic_write(path) as file:
                    file.write(data)
