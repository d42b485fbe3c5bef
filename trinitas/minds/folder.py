"""List the files of a vault that are worth reading. No link is followed, so the walk never leaves it."""

import contextlib
import functools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from trinitas.files import text_files
from trinitas.minds import NOTE_PREFIX

_PASSED_OVER = ("node_modules", "__pycache__")
_JUNCTION = 0xA0000003  # Windows's other kind of link to a folder

_Rules = tuple[tuple[str, int, GitIgnoreSpec], ...]
"""From the nearest .gitignore outwards: what to put before a path, how much to cut from it, and the rules."""


@dataclass
class Listing:
    identity: str
    """The folder's device and inode."""
    files: dict[str, str] = field(default_factory=dict)
    """Each file's path, with a stamp that changes when the file does."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Each path that was passed over, with the reason. A folder's ends in a slash."""
    unreadable: list[str] = field(default_factory=list)

    def note_unreadable(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # that one went away meanwhile
            self.skipped[path] = f"unreadable ({error.strerror})"
            self.unreadable.append(path)


def stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"


def scan(root: Path) -> Listing:
    """Raises `OSError` if the folder itself cannot be read."""
    status = root.stat()
    listing = Listing(f"{status.st_dev}:{status.st_ino}")
    pending = [("", _inherited_rules(root))]
    while pending:
        prefix, rules = pending.pop()
        try:
            with os.scandir(root / prefix) as found:
                entries = list(found)
        except OSError as error:
            if not prefix:
                raise
            listing.note_unreadable(prefix, error)
            continue
        if any(entry.name == ".gitignore" and not entry.is_symlink() for entry in entries):
            rules = (("", len(prefix), _rules_in(root / prefix)), *rules)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + entry.name + "/" * is_folder
            try:
                if reason := _reason_to_skip(entry, path, rules):
                    listing.skipped[path] = reason
                elif is_folder:
                    pending.append((path, rules))
                else:
                    listing.files[path] = stamp(entry.stat(follow_symlinks=False))
            except OSError as error:
                listing.note_unreadable(path, error)
    return listing


def _reason_to_skip(entry: os.DirEntry[str], path: str, rules: _Rules) -> str | None:
    if entry.name.startswith("."):
        return "hidden"
    if entry.is_symlink() or getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION:
        return "a link"
    # A note that an agent added may be kept out of git, and must still be found.
    if entry.name in _PASSED_OVER or (
        not re.fullmatch(rf"{NOTE_PREFIX}[^/]*\.md", path) and _is_ignored(path, rules)
    ):
        return "ignored"
    return None if path.endswith("/") or entry.is_file() else "not a file"


def _is_ignored(path: str, rules: _Rules) -> bool:
    for before, cut, spec in rules:
        if (verdict := spec.check_file(before + path[cut:]).include) is not None:
            return verdict
    return False


def _inherited_rules(root: Path) -> _Rules:
    """Those of the repository around the vault, unless they ignore the whole of it."""
    rules: list[tuple[str, int, GitIgnoreSpec]] = []
    below = root
    for folder in root.parents:
        if (below / ".git").exists():
            return tuple(rules)
        spec, before = _rules_in(folder), root.relative_to(folder).as_posix() + "/"
        if not spec.match_file(before):
            rules.append((before, 0, spec))
        below = folder
    return ()


def _rules_in(folder: Path) -> GitIgnoreSpec:
    try:
        file = folder / ".gitignore"
        return _compiled(text_files.decode(file.read_bytes()) if file.is_file() else "")
    except (OSError, UnicodeError):
        return _compiled("")


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> GitIgnoreSpec:
    valid = []
    for line in text.splitlines():
        with contextlib.suppress(ValueError, re.error):  # git passes over a broken pattern too
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)
