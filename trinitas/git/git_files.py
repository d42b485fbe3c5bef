"""Read git's own files: where a repository is, and what its refs point at.

Every write and search needs these, and starting git would slow them. Only refs that are kept in reftables,
a binary format, are left to git.
"""

import functools
import os
import re
from pathlib import Path

from trinitas.git import runner

HASH = r"[0-9a-f]{7,64}"
MAX_FILE_BYTES = 100_000
_BRANCH_NAME = r"(?!.*\.\.)\w[^\x00-\x20\\~^:?*\[]*"
_REFTABLE_HEAD = "ref: refs/heads/.invalid"
"""All that the file HEAD ever says in a repository that keeps its refs in tables."""

Version = tuple[int, int, int] | None


def read(folder: Path, name: str) -> str:
    """Return a small file's text, or "" if it cannot be read."""
    try:
        descriptor = os.open(f"{folder}/{name}", os.O_RDONLY)  # `open` makes four more system calls
        try:
            return os.read(descriptor, MAX_FILE_BYTES).decode(errors="replace").strip("\ufeff \r\n")
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return ""


def version_of(file: Path) -> Version:
    """Return a value that changes when a file does, or None if it does not exist."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def git_folder_of(root: Path) -> Path | None:
    """Return the git folder of the working tree with this root, or None if it is not one."""
    pointer = read(root, ".git")
    if pointer.startswith("gitdir:"):  # a worktree or a submodule
        return (root / pointer.removeprefix("gitdir:").strip()).resolve()
    return root / ".git" if read(root, ".git/HEAD") else None


def common_folder(git_folder: Path) -> Path:
    """Return the folder that all worktrees of a repository share."""
    pointer = read(git_folder, "commondir")
    return (git_folder / pointer).resolve() if pointer or git_folder.is_symlink() else git_folder


def as_hash(text: str) -> str | None:
    """Return a text if it is a commit's hash, whole or shortened."""
    return text if re.fullmatch(HASH, text) else None


def symbolic_ref(git_folder: Path, name: str) -> str:
    """Return the ref that a symbolic one such as HEAD points to, or ""."""
    text = read(git_folder, name)
    if text and text != _REFTABLE_HEAD:
        return text.removeprefix("ref: ") if text.startswith("ref: ") else ""
    return _from_reftables(git_folder, "symbolic-ref", "--quiet", name)


def head(git_folder: Path) -> str | None:
    """Return the commit that is checked out, or None if there is none yet."""
    target = symbolic_ref(git_folder, "HEAD")
    return _commit_of(common_folder(git_folder), target) if target else _commit_of(git_folder, "HEAD")


def tip_of(git_folder: Path, branch: str) -> str | None:
    """Return the last commit of a local branch, or else of `origin`'s, or None if neither has it."""
    if not re.fullmatch(_BRANCH_NAME, branch):
        return None
    shared = common_folder(git_folder)
    return _commit_of(shared, f"refs/heads/{branch}") or _commit_of(shared, f"refs/remotes/origin/{branch}")


def _commit_of(git_folder: Path, ref: str) -> str | None:
    """Look for a ref in a file of its own, in reftables, and among the packed refs."""
    commit = read(git_folder, ref) or _from_reftables(git_folder, "rev-parse", "--verify", "--quiet", ref)
    packed = git_folder / "packed-refs"
    return as_hash(commit) or _packed_refs(packed, version_of(packed)).get(ref)


def _from_reftables(git_folder: Path, *command: str) -> str:
    """Return what git says of a ref, or "" if the repository has no reftables or git fails."""
    tables = read(git_folder, "reftable/tables.list")  # each change of a ref changes this list
    try:
        return _answer_for_tables(git_folder, command, tables) if tables else ""
    except runner.GitFailed:
        return ""


# In these two caches, the last argument only serves to notice a change.


@functools.lru_cache(maxsize=256)
def _answer_for_tables(git_folder: Path, command: tuple[str, ...], tables: str) -> str:
    return runner.ask(git_folder, *command, may_miss=True)


@functools.lru_cache(maxsize=8)
def _packed_refs(file: Path, version: Version) -> dict[str, str]:
    try:
        text = file.read_text("utf-8", errors="replace")
    except OSError:
        return {}
    return {ref: commit for commit, ref in re.findall(rf"(?m)^({HASH}) (\S+)", text)}
