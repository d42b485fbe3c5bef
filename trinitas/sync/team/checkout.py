"""Which working tree and branch a sync runs in, and whether the store has followed them."""

import contextlib
import functools
import hashlib
from pathlib import Path

from trinitas.git import runner
from trinitas.git.project import Project
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import meta

FOLDER = ".trinitas"
GIT_TIMEOUT_SECONDS = 5
_USUAL_MAIN_BRANCHES = ("main", "master")
_FALLBACK_MAIN_BRANCHES = ("trunk", "develop", "dev")


class Checkout:
    """A working tree as it is now.

    The main branches are `main`, `master` and the remote's default one. In a repository that has none of
    them, they are `trunk`, `develop` and `dev`.
    """

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self.branch = project.branch
        self.tree = _digest(str(project.root))
        self._main_branches = self._find_main_branches(project)
        self.is_main = self.branch in self._main_branches
        self._fingerprint = _fingerprint(project)

    @property
    def place(self) -> str | None:
        """A digest of the working tree and its branch, or None if HEAD is detached."""
        return _digest(f"{self.tree} {self.branch}") if self.branch else None

    @staticmethod
    def digest_of(branch: str) -> str:
        """A digest of a branch's name, for a tombstone, which holds no text."""
        return _digest(branch)

    @property
    def is_side_branch(self) -> bool:
        """Whether this is not a main branch, in a repository that has one."""
        return not self.is_main and bool(self._main_branches)

    def unmerged_branches(self) -> set[str]:
        """The side branches that have commits which this checkout lacks."""
        names = self._git("for-each-ref", "--format=%(refname:lstrip=2)", "--no-merged=HEAD", "refs/heads")
        return set(names) - self._main_branches

    @functools.cached_property
    def deleted_by_commits(self) -> set[str]:
        """The names of the team's files that commits of this checkout have deleted, as a revert does."""
        options = ("--diff-filter=D", "--no-renames", "--name-only", "--format=")
        return {path.rpartition("/")[2] for path in self._git("log", *options, "HEAD", "--", FOLDER)}

    def note_followed(self, store: ScopedStore) -> None:
        """Record that the store agrees with the checkout as it was when this object was made."""
        with store.read() as tx:
            is_noted = meta.get(tx, _meta_name(store)) == self._fingerprint
        if not is_noted:
            with store.write(durable=False) as tx:
                meta.put(tx, _meta_name(store), self._fingerprint)

    def _find_main_branches(self, project: Project) -> set[str]:
        """Return the names of the main branches, or none if the repository has no such branch."""
        usual = {*_USUAL_MAIN_BRANCHES, *filter(None, [project.default_branch])}
        if self.branch in usual:
            return usual
        refs = self._git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes/origin")
        names = {ref.removeprefix("origin/") for ref in refs}
        return usual if usual & names else names.intersection(_FALLBACK_MAIN_BRANCHES)

    def _git(self, *arguments: str) -> list[str]:
        """The lines that git prints, or none if it is missing or fails."""
        with contextlib.suppress(runner.GitFailed):
            return runner.run(self._root, *arguments, timeout=GIT_TIMEOUT_SECONDS).splitlines()
        return []


def state(project: Project) -> tuple[str | None, int]:
    """The branch, and when the team's folder last changed or 0. A pull or a switch changes one of them."""
    try:
        return project.branch, Path(project.root, FOLDER, "memories").stat().st_mtime_ns
    except OSError:
        return project.branch, 0


def has_team(store: ScopedStore, project: Project) -> bool:
    """Whether this checkout has a team's files, or another checkout of the project had them."""
    if project.git_folder is None:
        return False
    _, changed_at = state(project)
    with store.read() as tx:
        return bool(changed_at or meta.get(tx, _meta_name(store)))


def is_followed(store: ScopedStore, project: Project) -> bool:
    """Whether the last sync of the store's namespace was with this checkout, as it is now."""
    with store.read() as tx:
        return meta.get(tx, _meta_name(store)) == _fingerprint(project)


def _fingerprint(project: Project) -> int:
    return int(_digest(f"{project.root} {state(project)}"), 16)


def _meta_name(store: ScopedStore) -> str:
    return f"team {_digest(store.scope.ns)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
