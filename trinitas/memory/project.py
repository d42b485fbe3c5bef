"""Find the git project that a folder belongs to.

This reads git's files directly, because starting git would slow every call.
"""

import hashlib
import os
import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

MAX_LOCAL_CLONE_DEPTH = 5
MAX_FILE_BYTES = 100_000
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE)
_NETWORK_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]*@)?([^/:\\]{2,}):)(.+)")


class Project(msgspec.Struct, frozen=True):
    """A git working tree, and the name of its namespace."""

    name: str
    """Made from the remote's address, so it is the same in every clone. With no remote, from the path."""
    earlier_names: tuple[str, ...]
    """The names that it had before it got a remote, and that of the local folder it was cloned from."""
    head_file: Path
    root: Path
    """The top of this working tree."""

    @property
    def main_root(self) -> Path:
        """The top of the repository's main working tree."""
        return _common_folder(self.head_file.parent).parent

    @property
    def default_branch(self) -> str | None:
        """The default branch of the remote `origin`, if this clone knows it."""
        head = _read(_common_folder(self.head_file.parent) / "refs/remotes/origin/HEAD")
        return head.removeprefix("ref: refs/remotes/origin/") or None

    @property
    def branch(self) -> str | None:
        """The branch that is checked out now, or None if HEAD is detached."""
        head = _read(self.head_file)
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def current() -> Project | None:
    """The project that this process works in, if any."""
    return around(os.environ.get("CLAUDE_PROJECT_DIR") or os.curdir)


def around(folder: str) -> Project | None:
    """The project that contains a folder, if any."""
    try:
        found = _find_working_tree(Path(folder).resolve())
    except (OSError, ValueError):  # the folder was deleted, or its name is not a valid path
        return None
    if found is None:
        return None
    root, git_folder = found
    repository = _common_folder(git_folder)
    original, remote = _origin(repository)
    name = _name(remote, remote.rpartition("/")[2]) if remote else _local_name(original)
    local_names = dict.fromkeys([_local_name(original), _local_name(repository)])
    earlier_names = tuple(local for local in local_names if local != name)
    return Project(name, earlier_names, git_folder / "HEAD", root)


def _find_working_tree(start: Path) -> tuple[Path, Path] | None:
    """Return the root and git folder of the nearest working tree at or above `start`, if there is one."""
    for folder in (start, *start.parents):
        git_folder = _git_folder(folder)
        if git_folder:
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
        plain = Path(os.path.realpath(whole)).as_posix()
    return plain.removeprefix(start) if root and plain.startswith(start) else None


def place_of(folder: str) -> str:
    """Return a digest of a folder, which tells apart those outside any project. They share a namespace."""
    return hashlib.sha256(folder.encode(errors="replace")).hexdigest()[:16]


def _local_name(repository: Path) -> str:
    """Return a project name made from a repository's path."""
    folder = repository.parent if repository.name == ".git" else repository
    return _name(os.path.normcase(folder.as_posix()), folder.name)


def _git_folder(folder: Path) -> Path | None:
    """Return the git folder of the working tree whose root is `folder`, or None if it is not one."""
    marker = folder / ".git"
    pointer = _read(marker)
    if pointer.startswith("gitdir:"):  # a worktree or a submodule
        return (folder / pointer.removeprefix("gitdir:").strip()).resolve()
    return marker if _read(marker / "HEAD") else None


def _common_folder(git_folder: Path) -> Path:
    """The folder that all worktrees of a repository have in common."""
    return (git_folder / _read(git_folder / "commondir")).resolve()


def _origin(repository: Path) -> tuple[Path, str | None]:
    """Follow clones of local folders back to the first repository. Return it and its remote's address."""
    for _ in range(MAX_LOCAL_CLONE_DEPTH):
        url = _remote_url(repository)
        if not url:
            break
        address = _NETWORK_URL.fullmatch(url)
        if address and not url.startswith("file:"):
            host = address[1] or address[2]
            path = address[3].strip("/").removesuffix(".git")
            return repository, f"{host}/{path}".lower()
        repository = _local_remote(repository, url)
    return repository, None


def _remote_url(repository: Path) -> str:
    """Return the URL of the remote `origin`, or else of the first remote, or ""."""
    remotes: dict[str, str] = dict(_REMOTE.findall(_read(repository / "config")))
    url = remotes.get("origin") or next(iter(remotes.values()), "")
    return url.strip().replace("\\\\", "/")


def _local_remote(repository: Path, url: str) -> Path:
    """Return the repository that a remote's path or `file:` URL points to."""
    path = re.sub(r"^file://(/(?=\w:))?", "", unquote(url))
    folder = (repository.parent / path).resolve()
    git_folder = _git_folder(folder)
    if git_folder is None:
        is_bare = bool(_read(folder / "HEAD"))
        git_folder = folder if is_bare else folder / ".git"
    return _common_folder(git_folder)


def _name(identity: str, label: str) -> str:
    """Return a readable label followed by a digest, which tells projects with the same label apart."""
    readable = re.sub(r"[^\w.-]+", "-", label.removesuffix(".git").lower()).strip("-.")[:40]
    return f"{readable or 'project'}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]}"


def _read(path: Path) -> str:
    """Return a small file's text, or "" if it cannot be read.

    Every write reads the branch, so this avoids `open`, which makes four more system calls.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, MAX_FILE_BYTES).decode(errors="replace").strip("\ufeff \r\n")
        finally:
            os.close(descriptor)
    except OSError:
        return ""
