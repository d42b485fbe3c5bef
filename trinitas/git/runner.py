"""Run git, and read its refs."""

import functools
import re
from pathlib import Path

from trinitas import environment
from trinitas.errors import InvalidInput

TIMEOUT_SECONDS = 120
HASH = r"[0-9a-f]{7,64}"
_BRANCH_NAME = r"(?!.*\.\.)\w[^\x00-\x20\\~^:?*\[]*"


class GitFailed(InvalidInput):
    """git is missing, too slow, or could not read the repository."""


def run(
    root: Path, *arguments: str, stdin: str = "", timeout: float = TIMEOUT_SECONDS, may_miss: bool = False
) -> str:
    """Return what git prints. With `may_miss`, exit status 1, by which git says "none" or "no", is fine."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.quotePath=false", *arguments],
            cwd=root,
            input=stdin.encode(errors="replace"),
            capture_output=True,
            timeout=timeout,
            env={
                **environment.variables(),
                "GIT_NO_LAZY_FETCH": "1",
            },  # a partial clone would download what it lacks
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise GitFailed(f"git could not be run: {error}") from None
    if done.returncode and not (may_miss and done.returncode == 1):
        raise GitFailed(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def as_hash(text: str) -> str | None:
    """Return a text if it is a commit's hash, whole or shortened."""
    return text if re.fullmatch(HASH, text) else None


class Refs:
    """The commits that a working tree's refs point at. It reads git's files, since starting git is slow."""

    def __init__(self, root: Path, git_folder: Path) -> None:
        self.root = root
        self._head_file = git_folder / "HEAD"
        self.folder = (git_folder / _text_of(git_folder / "commondir")).resolve()
        """The folder that all worktrees of the repository share."""

    def head(self) -> str | None:
        """Return the commit that is checked out, or None if there is none yet."""
        head = _text_of(self._head_file)
        if head == "ref: refs/heads/.invalid":
            return _from_reftable(self.root, "HEAD", _changed_at(self._head_file.parent / "reftable"))
        return self._commit_of(head.removeprefix("ref: ")) if head.startswith("ref: ") else as_hash(head)

    def tip_of(self, branch: str) -> str | None:
        """Return the last commit of a local branch, or else of `origin`'s, or None if neither has it."""
        if not re.fullmatch(_BRANCH_NAME, branch):
            return None
        return self._commit_of(f"refs/heads/{branch}") or self._commit_of(f"refs/remotes/origin/{branch}")

    def _commit_of(self, ref: str) -> str | None:
        if loose := as_hash(_text_of(self.folder / ref)):
            return loose
        if changed_at := _changed_at(self.folder / "reftable"):
            return _from_reftable(self.root, ref, changed_at)
        packed = self.folder / "packed-refs"
        return _packed_refs(packed, _changed_at(packed)).get(ref)


# `changed_at` is only there to renew these two caches.


@functools.lru_cache(maxsize=4)
def _packed_refs(file: Path, changed_at: int) -> dict[str, str]:
    return {ref: commit for commit, ref in re.findall(rf"(?m)^({HASH}) (\S+)", _text_of(file))}


@functools.lru_cache(maxsize=256)
def _from_reftable(root: Path, ref: str, changed_at: int) -> str | None:
    try:
        return as_hash(run(root, "rev-parse", "--verify", "--quiet", ref, timeout=1).strip())
    except GitFailed:
        return None


def _text_of(file: Path) -> str:
    try:
        return file.read_bytes().decode(errors="replace").strip()
    except OSError:
        return ""


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
