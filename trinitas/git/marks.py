"""Recognise a repository or a folder again, whatever its path, without writing into it.

`git init` and `git clone` make files that seldom change, and their times are exact to a few milliseconds.
A move keeps those times, even to another disk, and so does a rewritten history. A new repository has none of
them. A plain folder is known by its inode and the time of its making, which last only within one disk.
"""

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from trinitas.files.text_files import path_digest
from trinitas.git import git_files

CLOCK_TICK_SECONDS = 0.01
"""Files get their times from a coarse clock."""
_SELDOM_CHANGED = ("description", "info/exclude", "objects/info", "refs/tags", "config")
_IN_ANY_PROJECT = (
    r"(?i)\..*|(readme|license|changelog|claude|agents|gemini|makefile|dockerfile)(\.\w+)?"
    r"|package(-lock)?\.json|tsconfig\.json|pyproject\.toml|requirements\.txt|cargo\.toml|go\.mod"
)
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE = -100, 0x800, 256


def of_repository(repository: Path) -> list[str]:
    """Return the marks of a git folder. Any one of them shows that it is the same."""
    versions = ((name, git_files.version_of(repository / name)) for name in _SELDOM_CHANGED)
    return [f"{name} {version[0]}" for name, version in versions if version]


def of_folder(folder: Path) -> list[str]:
    """Return the mark of a plain folder, or none if it is gone."""
    try:
        status = folder.stat()
    except (OSError, ValueError):
        return []
    born = _birth_time(folder, status)
    # An inode alone is given out again, and some network drives change it at each mount.
    return [f"{status.st_ino if born else path_digest(folder, 16)} {born}"]


def made_at(marks: list[str]) -> float:
    """Return when the repository or folder with these marks was made at the latest, or 0 if unknown."""
    return min((int(mark.rpartition(" ")[2]) for mark in marks), default=0) / 1e9


def telling_files(paths: Iterable[str]) -> list[str]:
    """Return those of some paths from a project's top that not just any project has, each once."""
    return [path for path in dict.fromkeys(paths) if not re.fullmatch(_IN_ANY_PROJECT, path)]


def is_unused(folder: Path) -> bool:
    """Return whether nothing was ever put into a folder, as far as its file system says."""
    version = git_files.version_of(folder)
    return version is not None and version[0] / 1e9 <= made_at(of_folder(folder))


def arrived_by(root: Path) -> float:
    """Return a time by which a folder was at its path. A move changes its ctime, as later changes do."""
    pointer = root / ".git"
    with contextlib.suppress(OSError):
        return (pointer if pointer.is_file() else root).stat().st_ctime
    return time.time()


def first_log_line(repository: Path) -> str | None:
    """Return a digest of a repository's first commit or cloning, with its author and time."""
    line = _first_log_line(repository)
    return path_digest(line, 16) if line else None


def was_cloned(repository: Path) -> bool:
    """Return whether a repository began as a clone, as far as its reflog still shows."""
    return "\tclone: " in _first_log_line(repository)


def was_started_here(repository: Path) -> bool:
    """Return whether a repository's reflog goes back to something other than its cloning."""
    return bool(_first_log_line(repository)) and not was_cloned(repository)


def had_pushed_by(repository: Path, until: float) -> bool:
    """Return whether a repository had pushed to `origin` by a time, as far as its reflogs still show."""
    folder = repository / "logs/refs/remotes/origin"
    for log in folder.rglob("*"):
        # Lines from before `git remote rename` are about another remote.
        lines = git_files.read(log.parent, log.name).rpartition("\tremote: renamed ")[2]
        if any(int(second) + 1 <= until for second in re.findall(r" (\d+) \S+\tupdate by push", lines)):
            return True
    return False


def _first_log_line(repository: Path) -> str:
    return git_files.read(repository, "logs/HEAD").partition("\n")[0]


def _birth_time(folder: Path, status: os.stat_result) -> int:
    """Return when a folder was made in nanoseconds, or 0 if its file system does not say."""
    if sys.platform != "linux":
        return int(getattr(status, "st_birthtime", status.st_ctime) * 1e9)
    import ctypes  # Python has no call for it on Linux
    import struct

    found = ctypes.create_string_buffer(_STATX_SIZE)
    with contextlib.suppress(AttributeError):  # an older C library
        ctypes.CDLL(None).statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, found)
    seconds, nanoseconds = struct.unpack_from("qI", found, 80)
    return int(seconds * 10**9 + nanoseconds)
