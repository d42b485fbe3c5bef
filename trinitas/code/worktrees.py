"""Find the work that another working tree of the repository holds and has not committed."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from trinitas.code.anchors import Anchor
from trinitas.code.history import History
from trinitas.git import git_files

LONGEST_UNCOMMITTED = 86_400
"""Git is not asked about a memory that is so many seconds older than a worktree's last commit or switch."""
SECONDS_TO_AN_EDIT = 600
"""At most, from the first of some edits, which dates them all, to the last."""


class Worktree(NamedTuple):
    root: str
    branch: str | None
    moved_at: int
    """When its HEAD last moved, or 0 if that is not logged."""

    def may_hold(self, anchor: Anchor) -> bool:
        """Return whether a memory may have been written there. Git keeps a branch in one worktree."""
        can_tell = anchor.branch or (anchor.files and anchor.kind == "work")
        is_recent = anchor.written.time > self.moved_at - LONGEST_UNCOMMITTED
        return bool(can_tell) and is_recent and anchor.branch == self.branch and not anchor.confirmed


def others(git_folder: Path) -> list[Worktree]:
    """Return the repository's other working trees, from git's own files."""
    shared = git_files.common_folder(git_folder)
    roots = {shared: shared.parent} if shared.name == ".git" else {}
    roots |= {one: (one / git_files.read(one, "gitdir")).parent for one in shared.glob("worktrees/*")}
    found = []
    for folder, root in roots.items():
        if folder != git_folder and git_files.git_folder_of(root):
            branch = git_files.symbolic_ref(folder, "HEAD").removeprefix("refs/heads/")
            log = git_files.version_of(folder / "logs/HEAD")
            found.append(Worktree(str(root), branch or None, log[0] // 10**9 if log else 0))
    return found


class Uncommitted:
    """What is uncommitted in each worktree. It is read once, so an instance serves one check."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._read: dict[str, tuple[int, dict[str, float]]] = {}

    def includes(self, anchor: Anchor, worktree: Worktree) -> bool:
        """Return whether a memory was written while a worktree had changes that are still uncommitted."""
        committed, changed = self._of(worktree.root)
        time = anchor.written.time
        named = [path for path in changed if any(f"/{path}".endswith(f"/{one}") for one in anchor.files)]
        if not anchor.branch:  # only its files show which of the detached worktrees it is from
            named = [path for path in named if path not in self._of(str(self._history.root))[1]]
        if time < committed:  # that commit may have left some files out
            return any(
                changed[path] - SECONDS_TO_AN_EDIT <= time <= committed > changed[path] for path in named
            )
        is_at_work = any(one >= committed for one in changed.values())
        return bool(named or (is_at_work and anchor.branch and anchor.kind != "rule"))

    def _of(self, root: str) -> tuple[int, dict[str, float]]:
        """Return the time of a worktree's last commit, and when each uncommitted file was changed."""
        if root not in self._read:
            status = self._history.git("-C", root, "status", "--porcelain", "-z", "--no-renames", "-uall")
            changed = {entry[3:]: float("inf") for entry in status.split("\0") if entry}
            for path in changed:
                with contextlib.suppress(OSError):  # it was deleted
                    changed[path] = Path(root, path).lstat().st_mtime
            last = self._history.git("-C", root, "rev-list", "--timestamp", "-n1", "HEAD") if changed else "0"
            self._read[root] = int(last.split()[0]), changed
        return self._read[root]
