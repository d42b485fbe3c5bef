"""The list of the repositories and plain folders that were seen on this machine, in `projects.json`.

It lies beside the store and not in it, since a hook that reports to a team's server opens no store. Nothing
is written into the folders themselves, so a clone cannot supply an entry.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from trinitas import environment
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.git import git_files

FILE = "projects.json"
LOCK_SECONDS = 1.0


class Entry(msgspec.Struct, omit_defaults=True):
    """One clone with all its worktrees, or one folder without git. It stays when that is deleted."""

    path: str
    """The repository's git folder, or the plain folder."""
    name: str
    is_git: bool = True
    marks: list[str] = []
    """What it is recognised by. See `marks.py`."""
    first_log_line: str | None = None
    """A digest of the start of its reflog, which a copy keeps even if it loses the marks."""
    roots: dict[str, float] = {}
    """Each working tree that it has had, with the time at which it took that path over from another, or 0."""
    seen_at: float = 0
    """When it was last seen, to the hour."""
    remote: str | None = None
    """The name that its remote gives, which is the same on every machine."""
    salt: str | None = None
    """Random, if its name is a path's or a template's, which another machine may use for another project."""
    former_names: list[str] = []
    """The names that a team's server knew it by, before its remote changed."""
    related: list[str] = []
    """The names of projects that may be the same one. Only the user can tell."""
    given_name: str | None = None
    """From `trinitas ns name`."""
    is_used: bool = False
    """Whether a plain folder has had a session or a note. A search alone makes an entry too."""
    is_checked: bool = False
    """Whether it was compared with what a store held under its path before it had an entry."""

    @property
    def name_in_use(self) -> str:
        return self.given_name or self.name

    @property
    def main_root(self) -> Path:
        """The top of the main working tree, or the plain folder."""
        return Path(self.path).parent if self.is_git else Path(self.path)


def read() -> Sequence[Entry]:
    """Return the entries, oldest first. They are shared, so do not change them."""
    path = file()
    return _cached(path, git_files.version_of(path))


def local_names() -> dict[str, Entry]:
    """Return the names that stand for a project on this machine only, each with its oldest entry."""
    return {entry.name: entry for entry in reversed(read()) if entry.salt}


@contextlib.contextmanager
def changing(*, must_save: bool = False) -> Iterator[list[Entry]]:
    """Give the entries to change, and save them. If the disk refuses, the next caller works it out again."""
    from filelock import FileLock  # slow to import, and needed only when a project is new or has changed

    path = file()
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            make_folder(path.parent)
            stack.enter_context(FileLock(path.with_suffix(".lock"), LOCK_SECONDS, mode=0o600))
        entries = _decoded(path)
        yield entries
        try:
            with atomic_write(path) as opened:
                opened.write(msgspec.json.encode(entries))
        except OSError:
            if must_save:
                raise


def add_from(backup: Path) -> None:
    """Add those of a backup's entries whose projects are not known here. An older backup has none."""
    with changing() as entries:
        known = {entry.name for entry in entries}
        entries[:0] = [entry for entry in _decoded(backup) if entry.name not in known]


def as_text(path: Path) -> str:
    """Return a path as an entry holds it. JSON has no place for bytes that are not UTF-8."""
    return str(path).encode(errors="backslashreplace").decode()


def file() -> Path:
    """Return the registry's file."""
    return environment.our_paths()[0] / FILE


@functools.lru_cache(maxsize=4)
def _cached(path: Path, version: git_files.Version) -> list[Entry]:
    return _decoded(path)


def _decoded(path: Path) -> list[Entry]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Entry])
    except (OSError, ValueError):
        return []
