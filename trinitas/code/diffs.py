"""Work out from a commit's diff which files and symbols it added, deleted, moved or renamed."""

import collections
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from trinitas.code import symbols
from trinitas.code.anchors import CODE_SUFFIXES
from trinitas.code.changes import ADDED, DELETED, MOVED, Change, file_key
from trinitas.git import runner

MOST_FILES_READ = 3000
"""A commit with more, such as one that vendors a library, is not searched for symbols."""

COPY_LIKENESS = "75%"
"""More than git asks of a rename, since files that were written apart may share much boilerplate."""


def changes_in(root: Path, commits: list[tuple[str, str]]) -> Iterator[tuple[str, Change]]:
    """Yield what changed in these commits, each given with its parent, under the name that it is found by."""
    listed = _diff(root, commits, "--name-status", "-z")
    files = {commit: list(_changed_files(text)) for commit, text in listed.items()}
    readable = [pair for pair in commits if len(files[pair[0]]) <= MOST_FILES_READ]
    patches = _diff(root, readable, "--patch", "--unified=0", "--", *(f"*.{end}" for end in CODE_SUFFIXES))
    for commit, changed in files.items():
        removed, added = symbols.read_patch(patches.get(commit, ""))
        symbol_changes = list(symbols.changes(commit, removed, added))
        yield from symbol_changes
        new_files = [new_path or path for status, path, new_path in changed if status in "AR"]
        for status, path, new_path in changed:
            if status == "D" and commit in patches:
                new_path = _successor(path, new_files, removed, symbol_changes)
            if status == "A" or new_path:
                yield file_key(new_path or path), Change(commit, ADDED, new_path or path)
            if status in "DR":
                yield file_key(path), Change(commit, MOVED if new_path else DELETED, path, new_path)


def earlier_copy(root: Path, path: str, deleted_in: str, earlier: list[str]) -> str | None:
    """Return the file that was copied from a deleted one since one of some earlier commits, if any."""
    options = ("--name-status", "-z", f"-M{COPY_LIKENESS}", "--no-rename-empty", "--diff-filter=R")
    for commit in earlier:
        listed = _diff(root, [(deleted_in, commit)], *options).get(deleted_in, "")
        if copy := next((new for _, old, new in _changed_files(listed) if old == path), None):
            return copy
    return None


def _diff(root: Path, commits: list[tuple[str, str]], *options: str) -> dict[str, str]:
    """Return each commit's diff against its parent. Huge files count as binary, and so are skipped."""
    command = ["-c", "core.bigFileThreshold=500k", "diff-tree", "--stdin", "--always", "-r", "-M", *options]
    output = runner.run(root, *command, stdin="".join(f"{commit} {parent}\n" for commit, parent in commits))
    hashes = "|".join(commit for commit, _ in commits)
    parts = re.split(rf"(?<![^\n\0])({hashes})[\n\0]", output) if commits else [""]
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _changed_files(listing: str) -> Iterator[tuple[str, str, str | None]]:
    """Yield the status letter and the path of each file, and its new path if it was renamed."""
    fields = iter(listing.split("\0")[:-1])
    for status in fields:
        yield status[0], next(fields), next(fields) if status[0] == "R" else None


def _successor(
    path: str, new_files: list[str], removed: symbols.Side, changes: list[tuple[str, Change]]
) -> str | None:
    """Return the file that took a deleted file's place. git misses a move that came with many edits."""
    defined = sum(one.path == path for one in removed.definitions)
    moved = [one for _, one in changes if one.kind == MOVED and one.path == path]
    moves = collections.Counter(one.new_path for one in moved)
    stem = posixpath.splitext(path)[0]
    in_its_folder = [one for one in new_files if one.startswith(f"{stem}/")]
    namesakes = [one for one in new_files if file_key(one) == file_key(path) and one in moves]
    entry_points = [one for one in in_its_folder if re.search(r"/(__init__|index|mod)\.\w+$", one)]
    if in_its_folder or namesakes:
        return max(namesakes or entry_points or in_its_folder, key=moves.__getitem__)
    return (
        moves.most_common(1)[0][0] if sum(not one.is_unlike for one in moved) > max(defined / 2, 1) else None
    )
