"""The names that a remote's address or a path gives. Stored namespaces depend on them."""

import itertools
import os
import re
from collections.abc import Callable, Container
from pathlib import Path
from urllib.parse import unquote

from trinitas.files.text_files import path_digest
from trinitas.git import git_files, remotes

MAX_LOCAL_CLONE_DEPTH = 5


def of_address(address: str) -> str:
    """Return the name for a remote's `host/path`."""
    return _name(address, address.rpartition("/")[2])


def of_path(path: Path) -> str:
    """Return the name for a git folder or a plain folder."""
    folder = path.parent if path.name == ".git" else path
    return _name(os.path.normcase(folder.as_posix()), folder.name)


def unused(name: str, taken: Container[str]) -> str:
    """Return a name, or another with its label if it is taken."""
    others = (_name(f"{name} {number}", label_in(name)) for number in itertools.count(2))
    return next(one for one in itertools.chain([name], others) if one not in taken)


def is_made_by_us(name: str) -> bool:
    """Return whether a name has the form that an address or a path gives."""
    return bool(re.fullmatch(r"[\w.-]+-[0-9a-f]{8}", name))


def label_in(name: str) -> str:
    """Return the readable part of a name."""
    return name.rpartition("-")[0]


def origin(repository: Path, remote_of: Callable[[Path], remotes.Remote]) -> tuple[Path, str]:
    """Follow clones of local folders back to the first repository. Return it, and the name that it gives."""
    for _ in range(MAX_LOCAL_CLONE_DEPTH):
        remote = remote_of(repository)
        if remote.address:
            return repository, of_address(remote.address)
        if not remote.folder:
            break
        repository = _local_remote(repository, remote.folder)
    return repository, of_path(repository)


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
