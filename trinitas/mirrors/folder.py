"""List the files of a vault that are worth reading. No link is followed, so the walk never leaves it."""

import contextlib
import functools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from trinitas.files import text_files
from trinitas.mirrors.places import NOTE_PREFIX

READING_RULES = "r4:"
"""The start of every stamp. Change it when the same file would give another entry, and all are read again."""
_IGNORED_NAMES = ("node_modules", "__pycache__")
_JUNCTION = 0xA0000003  # Windows's other kind of link to a folder


class _IgnoreFile(NamedTuple):
    """A .gitignore, and how to turn a path in the vault into a path from that file's folder."""

    spec: GitIgnoreSpec
    add_prefix: str = ""
    """For a file above the vault: the vault's path from there."""
    remove_prefix: str = ""
    """For a file inside the vault: the path of its folder."""


_Rules = tuple[_IgnoreFile, ...]
"""The .gitignore files that apply in a folder, nearest first."""


@dataclass
class Listing:
    """What a scan found. Paths are relative to the vault."""

    identity: str
    """The folder's device and inode."""
    files: dict[str, str] = field(default_factory=dict)
    """Each file's path, with a stamp that changes when the file does."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Each skipped path, with the reason. A folder's path ends in a slash."""
    unreadable: list[str] = field(default_factory=list)
    watched: dict[str, int] = field(default_factory=dict, compare=False)
    """The full path of each file, folder and .gitignore that was seen, with the time of its last change."""

    def looks_unchanged(self) -> bool:
        """Whether nothing that was seen has a new time. This is much quicker than a scan."""
        try:
            return all(_changed_at(os.lstat(path)) == time for path, time in self.watched.items())
        except OSError:
            return False

    def add_unreadable(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # it was deleted during the scan
            self.skipped[path] = f"unreadable ({error.strerror})"
            self.unreadable.append(path)


def stamp(status: os.stat_result) -> str:
    """Return a string that changes when the file does."""
    return f"{READING_RULES}{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"


def _changed_at(status: os.stat_result) -> int:
    return status.st_mtime_ns + status.st_ctime_ns  # Windows has only the first, and tools can reset that one


def identity_of(folder: Path) -> str:
    """Return a folder's device and inode."""
    status = folder.stat()
    return f"{status.st_dev}:{status.st_ino}"


def is_ignored(root: Path, path: str) -> bool:
    """Whether the .gitignore files in a folder and below it leave out a file."""
    prefixes = ["", *(path[: slash.end()] for slash in re.finditer("/", path))]
    rules = (_IgnoreFile(_read_gitignore(root / one), remove_prefix=one) for one in reversed(prefixes))
    return _is_ignored(path, tuple(rules))


def scan(root: Path) -> Listing:
    """List the files under `root`. Raises `OSError` if `root` itself cannot be read."""
    listing = Listing(identity_of(root))
    pending = [("", _inherited_rules(root))]
    while pending:
        prefix, rules = pending.pop()
        try:
            listing.watched[str(root / prefix)] = _changed_at((root / prefix).lstat())
            with os.scandir(root / prefix) as found:
                entries = list(found)
        except OSError as error:
            if not prefix:
                raise
            listing.add_unreadable(prefix, error)
            continue
        if any(entry.name == ".gitignore" and not entry.is_symlink() for entry in entries):
            with contextlib.suppress(OSError):
                ignore_file = root / prefix / ".gitignore"
                listing.watched[str(ignore_file)] = _changed_at(ignore_file.lstat())
            rules = (_IgnoreFile(_read_gitignore(root / prefix), remove_prefix=prefix), *rules)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{prefix}{entry.name}/" if is_folder else f"{prefix}{entry.name}"
            try:
                if reason := _reason_to_skip(entry, path, rules):
                    listing.skipped[path] = reason
                elif is_folder:
                    pending.append((path, rules))
                else:
                    status = entry.stat(follow_symlinks=False)
                    listing.files[path] = stamp(status)
                    listing.watched[entry.path] = _changed_at(status)
            except OSError as error:
                listing.add_unreadable(path, error)
    return listing


def _reason_to_skip(entry: os.DirEntry[str], path: str, rules: _Rules) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_symlink() or getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION:
        return "a link"
    if entry.name in _IGNORED_NAMES:
        return "ignored"
    # A note that an agent added may be kept out of git, and must still be found.
    is_agent_note = re.fullmatch(rf"{NOTE_PREFIX}[^/]*\.md", path)
    if not is_agent_note and _is_ignored(path, rules):
        return "ignored"
    if not path.endswith("/") and not entry.is_file():
        return "not a file"
    return None


def _is_ignored(path: str, rules: _Rules) -> bool:
    """Whether git would ignore a path. The nearest .gitignore with a matching pattern decides."""
    for file in rules:
        is_ignored = file.spec.check_file(file.add_prefix + path.removeprefix(file.remove_prefix)).include
        if is_ignored is not None:
            return is_ignored
    return False


def _inherited_rules(root: Path) -> _Rules:
    """The .gitignore files above the vault in its repository, except any that ignore the whole vault."""
    rules: list[_IgnoreFile] = []
    child = root
    for folder in root.parents:
        if (child / ".git").exists():
            return tuple(rules)
        spec = _read_gitignore(folder)
        vault_path = root.relative_to(folder).as_posix() + "/"
        if not spec.match_file(vault_path):
            rules.append(_IgnoreFile(spec, add_prefix=vault_path))
        child = folder
    return ()


def _read_gitignore(folder: Path) -> GitIgnoreSpec:
    try:
        file = folder / ".gitignore"
        return _compile(text_files.decode(file.read_bytes()) if file.is_file() else "")
    except (OSError, UnicodeError):
        return _compile("")


@functools.lru_cache(maxsize=256)
def _compile(text: str) -> GitIgnoreSpec:
    valid = []
    for line in text.splitlines():
        with contextlib.suppress(ValueError, re.error):  # git skips a broken pattern too
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)
