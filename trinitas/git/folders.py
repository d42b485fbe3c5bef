"""Find the top folder of the project that a folder is in, with or without git."""

import contextlib
import functools
import os
from pathlib import Path

from trinitas import environment
from trinitas.git import git_files, marks, registry, runner

_SIGNS_OF_A_TOP = (".hg", ".svn", ".jj", "pyproject.toml", "package.json", "Cargo.toml", "go.mod")
_TEMPORARY = ("/tmp", "/var/tmp")
_PROGRAMS_IN_HOME = ("AppData", "Applications", "Library/Application Support")
_PROGRAMS_VARIABLES = ("ProgramFiles", "ProgramFiles(x86)", "SystemRoot")


def real(name: str | os.PathLike[str]) -> Path | None:
    """Return a path with its links resolved, or None if no file here can have it."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        return environment.absolute(name).resolve()
    return None


def real_if_absolute(name: str) -> Path | None:
    """Return a path with its links resolved, or None if it is relative or from another system."""
    return real(name) if os.path.isabs(name) else None  # noqa: PTH117


def home() -> Path | None:
    """Return the user's home folder with its links resolved, if there is one."""
    with contextlib.suppress(RuntimeError):  # an account without one
        return _system_folder(str(environment.home()))
    return None


def working_tree(folder: Path) -> tuple[Path, Path] | None:
    """Return the root and git folder of the nearest working tree at or above a folder, if there is one.

    A repository of dotfiles in the home folder holds only the folders in which it tracks a file.
    """
    for root in (folder, *folder.parents):
        if git_folder := git_files.git_folder_of(root):
            if root == folder or root != home():
                return root, git_folder
            is_tracked = _tracks(root, folder, git_files.version_of(git_folder / "index"))
            return (root, git_folder) if is_tracked else None
    return None


def plain_top(folder: Path) -> Path | None:
    """Return the top of the project that a folder without git is in, or None if it is in no project.

    That is the folder itself, unless one above it was named by the user or has a sign of being a top. Having
    worked in a folder is no such sign, since it may hold one folder for each client.
    """
    named = [entry.marks for entry in registry.read() if entry.given_name and not entry.is_git]
    shared = _shared_folders()
    for one in (folder, *folder.parents):
        if one in shared or one == one.parent:
            break
        if (named and marks.of_folder(one) in named) or any(
            os.path.lexists(f"{one}/{name}") for name in _SIGNS_OF_A_TOP
        ):
            return one
    is_shared = folder in shared or folder == folder.parent
    return None if is_shared or _belongs_to_a_program(folder) else folder


def temporary_folder_of(folder: Path) -> Path | None:
    """Return the entry of the system's temporary folder that a folder lies in, if any."""
    temporary = _temporary_folders()
    return next((one for one in reversed((folder, *folder.parents)) if one.parent in temporary), None)


def _shared_folders() -> set[Path]:
    """Return the folders that hold all kinds of things, and so are no project."""
    own = home()
    return {*_temporary_folders(), *([own, *own.parents] if own else [])}


def _temporary_folders() -> list[Path]:
    named = filter(None, map(environment.get, ("TMPDIR", "TEMP", "TMP")))
    return list(filter(None, map(_system_folder, (*_TEMPORARY, *named))))


@functools.lru_cache(maxsize=64)
def _system_folder(name: str) -> Path | None:
    """Return the real path of a folder that the system has set up, whose links do not change."""
    return real_if_absolute(name)


def _belongs_to_a_program(folder: Path) -> bool:
    """Return whether a folder is where programs are installed. A host without projects may start there."""
    own = home()
    places = [Path("/Applications"), *map(Path, filter(None, map(environment.get, _PROGRAMS_VARIABLES)))]
    places += [own / name for name in _PROGRAMS_IN_HOME if own]
    if not any(map(folder.is_relative_to, places)):
        return False
    # On Windows, the temporary folder is in AppData.
    temporary = [one for one in _temporary_folders() if any(map(one.is_relative_to, places))]
    return not any(map(folder.is_relative_to, temporary))


@functools.lru_cache(maxsize=256)
def _tracks(root: Path, folder: Path, index_version: git_files.Version) -> bool:
    try:
        asked = ("--literal-pathspecs", "ls-files", "--", str(folder))
        return bool(runner.run(root, *asked, timeout=runner.QUICK_SECONDS))
    except runner.GitFailed:
        return False
