"""Find the top folder of the project that a session's working folder, or one of its files, lies in.

A session can leave its project for another. But it does not do so by going into a plain subfolder or a
temporary folder, or by changing a host's settings.
"""

import functools
import itertools
import os
from pathlib import Path

from trinitas.git import folders, identity, past_folders, project, registry


class WorkFolders:
    """The folders of one session. It looks at each only once."""

    def __init__(self, first_folder: str) -> None:
        self.first_folder = first_folder
        self._tops: dict[str, str] = {}
        self._other_tops: dict[tuple[str, str], str | None] = {}
        self._repositories: dict[Path, Path | None] = {}
        first = folders.real_if_absolute(first_folder)
        self._first = first and (self._repository(first) or folders.plain_top(first))

    def top_of(self, folder: str) -> str:
        """Return the top folder for work that is done in a working folder."""
        if folder not in self._tops:
            path = folders.real_if_absolute(folder)
            top = path and self._top_of(path)
            self._tops[folder] = str(top or self._first or self.first_folder)
        return self._tops[folder]

    def other_top(self, target: str, folder: str) -> str | None:
        """Return the top of another project than a working folder's, if a path from there leads into one."""
        if (target, folder) not in self._other_tops:
            is_there = target.rstrip("/") in ("", folder)
            self._other_tops[target, folder] = None if is_there else self._other_top(target, folder)
        return self._other_tops[target, folder]

    def file(self, name: str, folder: str, *, anywhere: bool) -> tuple[str, str] | None:
        """Return a file's path from the top of its project, and that top, or None if it is in none.

        Unless it may be `anywhere`, another project counts only within the folders that the session has.
        """
        own = self.top_of(folder)
        other = self.other_top(os.path.dirname(name), folder)  # noqa: PTH120
        is_near = other and any(map(Path(other).is_relative_to, (own, self._first or own)))
        top = other if other and (anywhere or is_near) else own
        path = project.path_from(top, name, folder)
        return (path, top) if path else None

    def _other_top(self, target: str, folder: str) -> str | None:
        if self._is_plainly_inside(target, self.top_of(folder)):
            return None
        whole = os.path.join(folder, target)  # noqa: PTH118
        path = folders.real(target) if target.startswith("~/") else folders.real_if_absolute(whole)
        own = Path(self.top_of(folder))
        top = path and (self._repository(path) or self._known_folder(path, own))
        if top is None or top == own:
            return None
        if path and path.is_relative_to(own):
            return str(top) if top.is_relative_to(own) and not self._is_aside(top, own) else None
        return None if top != self._first and self._is_aside(top, own) else str(top)

    def _is_plainly_inside(self, target: str, top: str) -> bool:
        """Return whether no other project can begin between a top and a folder. Most paths need no more."""
        if not (top and target.startswith(top + os.sep)) or "worktrees" in target or ".." in target:
            return False
        while len(target) > len(top):
            if target in self._known_tops or os.path.islink(target) or os.path.lexists(f"{target}/.git"):  # noqa: PTH114
                return False
            target = os.path.dirname(target)  # noqa: PTH120
        return True

    @functools.cached_property
    def _known_tops(self) -> set[str]:
        return {root for entry in registry.read() for root in entry.roots}

    def _top_of(self, path: Path) -> Path | None:
        first = self._first
        top = self._repository(path) or self._known_folder(path, first)
        if top is None and not (first and path.is_relative_to(first)):
            top = folders.plain_top(path)
        return None if top and first and _is_scratch(top, first) and not self._is_worktree(top) else top

    def _repository(self, path: Path) -> Path | None:
        """Return the root of the working tree that holds a folder, or held it."""
        if path not in self._repositories:
            self._repositories[path] = past_folders.root_of_repository(path)
        return self._repositories[path]

    def _known_folder(self, path: Path, below: Path | None) -> Path | None:
        """Return the nearest plain folder that was used or named, if it is not above `below`."""
        above = {below, *below.parents} if below else set()
        between = itertools.takewhile(lambda one: one not in above, itertools.chain([path], path.parents))
        used = (one for one, entry in identity.holders_of(between) if entry.is_used or entry.given_name)
        known = (one for one in used if one == folders.plain_top(one))
        return next(known, below if below and path.is_relative_to(below) else None)

    def _is_aside(self, top: Path, own: Path) -> bool:
        """Return whether a folder holds scratch files or a program's settings, and is no place of work."""
        home = folders.home()
        is_hidden = bool(
            home and top.is_relative_to(home) and top.relative_to(home).as_posix().startswith(".")
        )
        is_in_own = top.is_relative_to(own) and own != home
        return not is_in_own and (is_hidden or _is_scratch(top, own)) and not self._is_worktree(top)

    def _is_worktree(self, top: Path) -> bool:
        found = past_folders.project_of(str(top)) if self._repository(top) else None
        return bool(found and found.main_root != found.root)


def _is_scratch(folder: Path, beside: Path) -> bool:
    """Return whether a folder is a temporary one, unless the other lies in the same temporary folder."""
    temporary = folders.temporary_folder_of(folder)
    return temporary is not None and temporary != folders.temporary_folder_of(beside)
