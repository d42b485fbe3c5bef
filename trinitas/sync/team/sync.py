"""`Team`, whose two methods are `sync-export` and `sync-import`."""

from collections.abc import Sequence

from trinitas.errors import InvalidInput
from trinitas.git.project import Project
from trinitas.memory import validation
from trinitas.memory.capability import Capability
from trinitas.memory.scope import GLOBAL
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import TeamFolder
from trinitas.sync.team.sync_export import SyncExport
from trinitas.sync.team.sync_import import SHARED_TYPES, Exchanged, SyncImport


class Team(Capability):
    """Shares the memories of the caller's git project through the files in its checkout."""

    def folder(self) -> TeamFolder:
        """Return the checkout's `.trinitas/` folder, which need not exist yet."""
        return TeamFolder(self._project().root)

    def import_(self) -> Exchanged:
        """Make the store follow the checkout's files."""
        self.store.scope.check_writable()
        return SyncImport(self.store, self.folder(), Checkout(self._project())).run()

    def export(self, more_types: Sequence[str] = ()) -> Exchanged:
        """Read the files, then write what has changed here."""
        failures = self.import_().failures
        writing = SyncExport(self.store, self.folder(), Checkout(self._project()))
        outcome = writing.run(SHARED_TYPES + validation.types(more_types))
        outcome.failures = failures
        return outcome

    def _project(self) -> Project:
        scope = self.store.scope
        if scope.project is None or scope.project.git_folder is None:
            raise InvalidInput("This folder is not in a git project. Run it inside the one to share.")
        if scope.ns == GLOBAL:
            raise InvalidInput('The namespace "global" is personal, and is not shared with a team.')
        return scope.project
