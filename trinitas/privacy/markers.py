"""Find the marker files by which the user opts a folder out."""

import os
import stat
from pathlib import Path

from trinitas import environment
from trinitas.git import folders, past_folders, project
from trinitas.git.project import Project

MARKER = ".trinitas-no-hooks"
MOST_FOLDERS_DEEP = 100


def is_marked(folder: Path, found: Project | None) -> bool:
    """Whether a folder, one above it, or its repository's main working tree has the marker file."""
    markers = Markers()
    return markers.cover(str(folder)) or bool(found and markers.cover(str(found.main_root)))


class Markers:
    """Looks for marker files, once in each folder. A history names many paths, so they stay strings."""

    def __init__(self) -> None:
        self._marked_folders: dict[str, str | None] = {}
        self._childless: set[str] = set()
        """The paths that are files or do not exist, so that nothing below them needs a look."""
        self._was_covered: dict[tuple[str, str | None, str | None], bool] = {}

    def cover(self, path: str | None) -> bool:
        """Whether a file or folder is opted out now. It need not exist."""
        return self.folder_over(path) is not None

    def folder_over(self, path: str | None) -> str | None:
        """Return the outermost opted-out folder that a path is in, if any."""
        if not path or path.count("/") + path.count("\\") > MOST_FOLDERS_DEEP:
            return None
        if path in self._marked_folders:
            return self._marked_folders[path]
        whole = path if os.path.isabs(path) else environment.folder() / path  # noqa: PTH117
        return self._look_up(os.path.normpath(whole))

    def cover_past(self, folder: str | None, branch: str | None = None, remote: str | None = None) -> bool:
        """Whether a working folder is opted out now, or is gone and belonged to a project that is."""
        if not folder or self.cover(folder):
            return bool(folder)
        key = (folder, branch, remote)
        if key not in self._was_covered:
            path = folders.real(folder) if os.path.isabs(folder) else None  # noqa: PTH117
            found = past_folders.former_project(path, branch=branch, remote=remote) if path else None
            self._was_covered[key] = bool(found and self.cover(str(found.main_root)))
        return self._was_covered[key]

    def _look_up(self, path: str) -> str | None:
        if path not in self._marked_folders:
            self._marked_folders[path] = None  # the root is its own parent, and links may form a loop
            parent = os.path.dirname(path)  # noqa: PTH120
            self._marked_folders[path] = self._look_up(parent) or (
                path if self._is_marked(path, parent) else None
            )
        return self._marked_folders[path]

    def _is_marked(self, path: str, parent: str) -> bool:
        """Whether a path has a marker, links to an opted-out place, or is a worktree of one."""
        try:
            mode = None if parent in self._childless else os.lstat(path).st_mode
        except (OSError, ValueError):  # a transcript may name a path that cannot exist here
            mode = None
        if mode is None or stat.S_ISREG(mode):
            self._childless.add(path)
            return False
        if os.path.lexists(Path(path, MARKER)) or self.cover(os.path.realpath(path)):
            return True
        found = project.around(path) if os.path.isfile(Path(path, ".git")) else None  # noqa: PTH113
        return bool(found and self.cover(str(found.main_root)))
