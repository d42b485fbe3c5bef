"""A working tree as team sync sees it, and reading its files whenever they have changed."""

import contextlib
import functools
import hashlib
import logging

from trinitas.errors import TrinitasError
from trinitas.git import runner
from trinitas.git.project import Project
from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL
from trinitas.memory.scoped_store import TEAM_FOLDER
from trinitas.scheduler import Pauses
from trinitas.store import sources, variants

log = logging.getLogger(__name__)

GIT_TIMEOUT_SECONDS = 20
PAUSE_SECONDS = 1.0
MOST_FAILURES_LOGGED = 5


class Checkout:
    """A working tree as it was when this object was made. git is asked only for what is needed."""

    def __init__(self, project: Project) -> None:
        self.path, self.root = project.root, bytes(project.root)
        self.place = digest([self.root, project.branch])
        try:
            self.changed_at = (project.root / TEAM_FOLDER / "memories").stat().st_mtime_ns
        except OSError:
            self.changed_at = 0
        self.state = digest([self.place, self.changed_at])
        """A pull or a switch changes it."""

    @functools.cached_property
    def person(self) -> str:
        """git's name for the user."""
        return " ".join(self._git("config", "user.name"))

    @functools.cached_property
    def unmerged_branches(self) -> set[str]:
        """The branches that have commits which this checkout lacks."""
        return set(
            self._git("for-each-ref", "--format=%(refname:lstrip=2)", "--no-merged=HEAD", "refs/heads")
        )

    @functools.cached_property
    def committed_here(self) -> set[str]:
        """The names of the team's files in this checkout's commits, even if a later one deleted them."""
        return self._files_in("HEAD")

    @functools.cached_property
    def committed(self) -> set[str]:
        """The same for every branch. A stash does not count, since it is often dropped."""
        return self._files_in("HEAD", "--branches", "--remotes", "--tags")

    def last_to_change(self, id: str) -> str | None:
        """git's name for whoever made the last commit to a memory's files."""
        return (
            " ".join(self._git("log", "-1", "--format=%an", "--", f"{TEAM_FOLDER}/memories/{id}.*")) or None
        )

    def _files_in(self, *commits: str) -> set[str]:
        options = ("--full-history", "--no-renames", "--name-only", "--format=")
        return {path.rpartition("/")[2] for path in self._git("log", *options, *commits, "--", TEAM_FOLDER)}

    def _git(self, *arguments: str) -> list[str]:
        """The lines that git prints, or none if it is missing or fails."""
        with contextlib.suppress(runner.GitFailed):
            return runner.run(self.path, *arguments, timeout=GIT_TIMEOUT_SECONDS).splitlines()
        return []


def follow(memory: Memory) -> None:
    """Read the team's files if the caller's checkout has changed. If that fails, its older state stays."""
    scope = memory.scope
    if not (scope.project and scope.project.git_folder and memory.settings.team_sync):
        return
    if scope.read_only or scope.ns == GLOBAL or not memory.store.shows_variants:
        return
    here = Checkout(scope.project)
    try:
        with memory.store.as_stored().read() as tx:
            has_team = here.changed_at or sources.has_any(tx, scope.ns, sources.TEAM)
            if not has_team or variants.checkouts(tx, scope.ns).get(here.root) == here.state:
                return
        from trinitas.sync.team.sync import Team  # slow to import

        for failure in Team(memory).import_().failures[:MOST_FAILURES_LOGGED]:
            log.warning("A team's file was not read: %r", failure)
    except TrinitasError as error:
        log.warning("The team's files were not read: %s", error)


def follow_team(memory: Memory) -> Pauses:
    """The job that reads the team's files ahead of a server's calls, so that those need not wait."""
    last_state = None
    while memory.scope.project and memory.scope.project.git_folder:
        if (state := Checkout(memory.scope.project).state) != last_state:
            follow(memory)
        last_state = state
        yield PAUSE_SECONDS


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
