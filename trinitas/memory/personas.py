"""Keep a Markdown file of each namespace's persona beside the database."""

import contextlib
from pathlib import Path

from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.settings import Settings
from trinitas.store import memories, variants
from trinitas.store.database import Database
from trinitas.store.filters import Filter


def folder(settings: Settings) -> Path:
    """The folder that holds the files."""
    return settings.db_path.with_name(f"{settings.db_path.stem}-personas")


def mirror(database: Database, settings: Settings, *, create: bool = False) -> None:
    """Make the folder match the store. Without `create`, do nothing unless the folder exists."""
    root = folder(settings)
    if not (create or root.is_dir()):
        return
    written = None
    # Read again after writing: another process may have forgotten a persona in between.
    while (wanted := _files(database, root)) != written:
        _write(root, wanted)
        written = wanted


def _files(database: Database, root: Path) -> dict[Path, bytes]:
    """The files that the folder should hold, each with its content."""
    with database.read() as tx:
        tx.shown = variants.shown(tx, None)  # a team's files may have dropped what a persona was made from
        newest_first = memories.newest(tx, Filter(types=("persona",)))
    wanted: dict[Path, bytes] = {}
    for persona in newest_first:
        path = root / f"{text_files.distinct_name(persona.ns)}.md"
        wanted.setdefault(path, f"{persona.content}\n".encode())
    return wanted


def _write(root: Path, wanted: dict[Path, bytes]) -> None:
    with contextlib.suppress(OSError):  # they are only copies, and the next change tries again
        for stale in set(root.glob("*.md")) - wanted.keys():
            stale.unlink()
        for path, data in wanted.items():
            if not path.exists() or path.read_bytes() != data:
                with atomic_write(path) as file:
                    file.write(data)
