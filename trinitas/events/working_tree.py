"""Follow which of a session's edits are still in place, since git can put them aside or undo them."""

import fnmatch
import posixpath
import re

from trinitas.text import shell

_GIT = r"\bgit(?: -[cC] \S+| --no-pager)* (stash|checkout|switch|restore|reset|revert)(?= |$)(.*)"


class WorkingTree:
    """The files that were edited since some point, less those that git may have changed back."""

    def __init__(self) -> None:
        self.changed: list[str] = []
        self.was_edited = False
        self._was_undone = False
        self._stashes: list[list[str]] = []

    @property
    def lacks_the_edits(self) -> bool:
        """Whether changes were undone or are stashed, and none is known to be in place."""
        return not self.changed and (self._was_undone or bool(self._stashes))

    def edit(self, files: list[str]) -> None:
        """Note that some files were changed."""
        self.was_edited = True
        self.changed = list(dict.fromkeys([*self.changed, *files]))

    def run(self, step: str) -> None:
        """Note one step of a command line."""
        git = re.search(_GIT, step)
        if not git:
            return
        action, arguments = git[1], shell.words(git[2])
        if action == "stash":
            self._stash(arguments)
        elif _discards(action, arguments):
            self._undo(_paths(action, arguments))

    def _stash(self, arguments: list[str]) -> None:
        verb = arguments[0] if arguments else "push"
        if verb in ("pop", "apply", "drop"):
            stashed = self._stashes.pop() if self._stashes else []
            if stashed and verb != "drop":
                self.edit(stashed)
        elif verb not in ("list", "show", "clear", "create"):
            self._stashes.append(self._undo(_paths("stash", arguments)))

    def _undo(self, paths: list[str]) -> list[str]:
        """Remove and return the changed files that some paths may cover. No path means all of them."""
        undone = [file for file in self.changed if not paths or any(_may_cover(one, file) for one in paths)]
        self.changed = [file for file in self.changed if file not in undone]
        self._was_undone |= bool(undone)
        return undone


def _discards(action: str, arguments: list[str]) -> bool:
    """Return whether a git command may replace files, and does not only move a branch or the index."""
    if action == "reset":
        return not {"--hard", "--merge", "--keep"}.isdisjoint(arguments)
    if action == "restore":
        return {"--staged", "-S"}.isdisjoint(arguments) or not {"--worktree", "-W"}.isdisjoint(arguments)
    starts_a_branch = not {"-b", "-B", "-c", "-C", "--create"}.isdisjoint(arguments)
    return not (starts_a_branch and len(_names(arguments)) == 1)


def _paths(action: str, arguments: list[str]) -> list[str]:
    if "--" in arguments:
        return arguments[arguments.index("--") + 1 :]
    return _names(arguments) if action == "restore" else []


def _names(arguments: list[str]) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def _may_cover(path: str, file: str) -> bool:
    """Compare by the last part of the path, since it may start from another folder than the file's."""
    name = posixpath.basename(path.replace("\\", "/").rstrip("/"))
    is_plainly_a_file = re.fullmatch(r"[\w.*-]*[\w*]\.\w+", name)
    return not is_plainly_a_file or bool(fnmatch.filter(file.split("/"), name))
