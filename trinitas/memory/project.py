"""Which git project a folder belongs to, read from git's own files: starting git would slow every call."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import unquote

import msgspec

LOCAL_CLONE_DEPTH = 5
LONGEST_FILE = 100_000
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE)
_NETWORK_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]*@)?([^/:\\]{2,}):)(.+)")


class Project(msgspec.Struct, frozen=True):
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
        start = Path(folder).resolve()
        root, git_folder = next(
            (place, found) for place in (start, *start.parents) if (found := _git_folder(place))
        )
    except (StopIteration, OSError, ValueError):  # no repository, or the folder was deleted
        return None
    own = _common_folder(git_folder)
    first, remote = _origin(own)
    name = _name(remote, remote.rpartition("/")[2]) if remote else _local_name(first)
    earlier = tuple(local for local in dict.fromkeys(map(_local_name, (first, own))) if local != name)
    return Project(name, earlier, git_folder / "HEAD", root)


def _local_name(repository: Path) -> str:
    place = repository.parent if repository.name == ".git" else repository
    return _name(os.path.normcase(place.as_posix()), place.name)


def _git_folder(folder: Path) -> Path | None:
    marker = folder / ".git"
    if (pointer := _read(marker)).startswith("gitdir:"):  # a worktree or a submodule
        return (folder / pointer.removeprefix("gitdir:").strip()).resolve()
    return marker if _read(marker / "HEAD") else None


def _common_folder(git_folder: Path) -> Path:
    """The folder that all worktrees of a repository have in common."""
    return (git_folder / _read(git_folder / "commondir")).resolve()


def _origin(repository: Path) -> tuple[Path, str | None]:
    """Follow clones of local folders back to the first repository. Return it and its remote's address."""
    for _ in range(LOCAL_CLONE_DEPTH):
        remotes = dict(_REMOTE.findall(_read(repository / "config")))
        url = (remotes.get("origin") or next(iter(remotes.values()), "")).strip().replace("\\\\", "/")
        if not url:
            break
        if not url.startswith("file:") and (address := _NETWORK_URL.fullmatch(url)):
            path = address[3].strip("/").removesuffix(".git")
            return repository, f"{address[1] or address[2]}/{path}".lower()
        folder = (repository.parent / re.sub(r"^file://(/(?=\w:))?", "", unquote(url))).resolve()
        is_bare = bool(_read(folder / "HEAD"))
        repository = _common_folder(_git_folder(folder) or (folder if is_bare else folder / ".git"))
    return repository, None


def _name(identity: str, label: str) -> str:
    """A readable label, then a digest that tells projects with the same label apart."""
    readable = re.sub(r"[^\w.-]+", "-", label.removesuffix(".git").lower()).strip("-.")[:40]
    return f"{readable or 'project'}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]}"


def _read(path: Path) -> str:
    """A small file's text, or "". Every write reads the branch, and `open` would add four system calls."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, LONGEST_FILE).decode(errors="replace").strip("\ufeff \r\n")
        finally:
            os.close(descriptor)
    except OSError:
        return ""
