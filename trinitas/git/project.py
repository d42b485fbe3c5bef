"""Find the git project that a folder belongs to."""

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import msgspec

from trinitas import environment
from trinitas.files.text_files import path_digest
from trinitas.git import git_files, remotes

MAX_LOCAL_CLONE_DEPTH = 5


class Project(msgspec.Struct, frozen=True):
    """A git working tree, and the name of its namespace."""

    name: str
    """Made from the remote's address, so it is the same in every clone. With no remote, from the path."""
    git_folder: Path
    root: Path
    """The top of this working tree."""

    @property
    def main_root(self) -> Path:
        """The top of the repository's main working tree."""
        return git_files.common_folder(self.git_folder).parent

    @property
    def default_branch(self) -> str | None:
        """The default branch of the remote `origin`, if this clone knows it."""
        target = git_files.symbolic_ref(git_files.common_folder(self.git_folder), "refs/remotes/origin/HEAD")
        return target.removeprefix("refs/remotes/origin/") or None

    @property
    def branch(self) -> str | None:
        """The branch that is checked out now, or None if HEAD is detached."""
        target = git_files.symbolic_ref(self.git_folder, "HEAD")
        return target.removeprefix("refs/heads/") if target.startswith("refs/heads/") else None


def current() -> Project | None:
    """The project that the caller works in, if any."""
    return around(environment.get("CLAUDE_PROJECT_DIR") or os.curdir)


def around(folder: str) -> Project | None:
    """The project that contains a folder, if any."""
    found = _find_working_tree(folder)
    if found is None:
        return None
    root, git_folder = found
    _, name = _origin(git_files.common_folder(git_folder), remotes.resolved)
    return Project(name, git_folder, root)


def unresolved_name(project: Project) -> str:
    """The name that the bare text of its remote's URL gives. Version 0.1 stored memories under that."""
    return _origin(git_files.common_folder(project.git_folder), remotes.as_written)[1]


def local_names(project: Project) -> list[str]:
    """The names that it had with no remote: that of the folder it was cloned from, and its own."""
    repository = git_files.common_folder(project.git_folder)
    original, _ = _origin(repository, remotes.resolved)
    return [_local_name(original), _local_name(repository)]


def root_around(folder: str) -> Path | None:
    """The root of the working tree that contains a folder, if any. It costs far less than `around`."""
    found = _find_working_tree(folder)
    return found[0] if found else None


def _find_working_tree(name: str) -> tuple[Path, Path] | None:
    """Return the root and git folder of the nearest working tree at or above a folder, if there is one."""
    # The folder may have been deleted, or its name may not be a valid path.
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        start = environment.absolute(name).resolve()
        for folder in (start, *start.parents):
            if git_folder := git_files.git_folder_of(folder):
                return folder, git_folder
    return None


def path_from(root: str, path: str, folder: str) -> str | None:
    """Return a file's path from a project's root with "/" as separator, or None if it lies outside.

    A relative `path` starts at `folder`. The paths may be from another system.
    """
    if not path or any(character < " " for character in path):
        return None
    is_absolute = re.match(r"[/\\]|[A-Za-z]:", path)
    whole = path if is_absolute else f"{folder}/{path}"
    start = posixpath.normpath(root.replace("\\", "/")).rstrip("/") + "/"
    plain = posixpath.normpath(whole.replace("\\", "/"))
    if not plain.startswith(start):  # the root has had its links resolved
        with contextlib.suppress(OSError, ValueError):  # no file here can have this path
            plain = Path(os.path.realpath(environment.folder() / whole)).as_posix()
    return plain.removeprefix(start) if root and plain.startswith(start) else None


def place_of(folder: str) -> str:
    """Return a digest of a folder, which tells apart those outside any project. They share a namespace."""
    return hashlib.sha256(folder.encode(errors="replace")).hexdigest()[:16]


def _local_name(repository: Path) -> str:
    """Return a project name made from a repository's path."""
    folder = repository.parent if repository.name == ".git" else repository
    return _name(os.path.normcase(folder.as_posix()), folder.name)


def _origin(repository: Path, remote_of: Callable[[Path], remotes.Remote]) -> tuple[Path, str]:
    """Follow clones of local folders back to the first repository. Return it and the project's name."""
    for _ in range(MAX_LOCAL_CLONE_DEPTH):
        remote = remote_of(repository)
        if remote.address:
            return repository, _name(remote.address, remote.address.rpartition("/")[2])
        if not remote.folder:
            break
        repository = _local_remote(repository, remote.folder)
    return repository, _local_name(repository)


def _local_remote(repository: Path, url: str) -> Path:
    """Return the repository that a remote's path or `file:` URL points to."""
    path = re.sub(r"^file://(/(?=\w:))?", "", unquote(url))
    folder = (repository.parent / path).resolve()
    git_folder = git_files.git_folder_of(folder)
    if git_folder is None:
        is_bare = bool(git_files.read(folder, "HEAD"))
        git_folder = folder if is_bare else folder / ".git"
    return git_files.common_folder(git_folder)


def _name(identity: str, label: str) -> str:
    """Return a readable label followed by a digest, which tells projects with the same label apart."""
    readable = re.sub(r"[^\w.-]+", "-", label.removesuffix(".git").lower()).strip("-.")[:40]
    return f"{readable or 'project'}-{path_digest(identity, 8)}"
