"""Recognise a project on another machine by its *signs*: its remote, its first commit or its files' names."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from trinitas import environment
from trinitas.git import identity, marks, registry, runner
from trinitas.store import sources, sync_tables

MOST_FILES = 20


def of(entries: Iterable[registry.Entry]) -> dict[str, str]:
    """Return the signs of some projects, with their names. One that two have is left out."""
    found = defaultdict(set)
    for entry in entries:
        for sign in _signs_of(entry):
            found[sync_tables.SIGN + sources.name(b"", sign).hex()].add(entry.name_in_use)
    return {sign: min(its_names) for sign, its_names in found.items() if len(its_names) == 1}


def _signs_of(entry: registry.Entry) -> list[str]:
    path, home = Path(entry.path), environment.home()
    if entry.given_name:
        return []
    if entry.remote:  # that of a clone of a local folder is the folder's local name
        return [] if entry.remote == entry.name and entry.name in registry.local_names() else [entry.remote]
    if not entry.is_git:
        place = (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()
        return [f"folder {place}/{name}" for name in _names_in(entry)]
    first = _first_commit(path, entry.seen_at) if identity.is_present(entry) else None
    # Projects that were cloned from one template have the same first commit, so they need the same name too.
    signs = [f"{first} {entry.main_root.name.lower()}"] if first else []
    return signs if not first or marks.was_cloned(path) else [f"{first} {entry.first_log_line}", *signs]


@functools.lru_cache(maxsize=1024)
def _first_commit(repository: Path, seen_at: float) -> str | None:
    """Return a repository's first commit. `seen_at` makes a long-running server ask again now and then."""
    with contextlib.suppress(runner.GitFailed):
        command = (f"--git-dir={repository}", "rev-list", "--first-parent", "--max-parents=0", "HEAD")
        return runner.run(repository, *command).strip()
    return None


def _names_in(folder: registry.Entry) -> list[str]:
    """Return the first telling names in a plain folder. Two strangers may well have one path."""
    with contextlib.suppress(OSError):
        names = sorted(os.listdir(folder.path)) if identity.is_present(folder) else []  # noqa: PTH208
        return marks.telling_files(name for name in names if name[0] != ".")[:MOST_FILES]
    return []
