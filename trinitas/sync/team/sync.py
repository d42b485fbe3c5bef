"""`Team`, whose two methods are `sync-export` and `sync-import`."""

from collections.abc import Sequence

from trinitas.errors import InvalidInput
from trinitas.git.project import Project
from trinitas.memory import conflicts, validation
from trinitas.memory.capability import Capability
from trinitas.memory.scope import GLOBAL
from trinitas.sync import settling
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import TeamFolder
from trinitas.sync.team.sync_export import SHARED_TYPES, SyncExport
from trinitas.sync.team.sync_import import Exchanged, SyncImport
from trinitas.sync.team.versions import ROAD


class Team(Capability):
    """Shares the memories of the caller's git project through the files in its checkout."""

    def folder(self) -> TeamFolder:
        """Return the checkout's `.trinitas/` folder, which need not exist yet."""
        return TeamFolder(self._project().root)

    def import_(self) -> Exchanged:
        """Make the store follow the checkout's files."""
        self.store.scope.check_writable()
        outcome = SyncImport(self.store, self.folder(), Checkout(self._project())).run()
        here = settling.open_conflicts(self.store, self.store.scope.ns)
        outcome.conflicts = sum(bool(conflicts.unsettled(one, ROAD)) for one in here)
        return outcome

    def export(self, more_types: Sequence[str] = ()) -> Exchanged:
        """Read the files, write what has changed here, and read that too."""
        types = SHARED_TYPES + validation.types(more_types)
        self.import_()
        outcome = SyncExport(self.store, self.folder(), Checkout(self._project())).run(types)
        read = self.import_()
        outcome.conflicts, outcome.failures = read.conflicts, read.failures + outcome.failures
        return outcome

    def _project(self) -> Project:
        scope = self.store.scope
        if scope.project is None or scope.project.git_folder is None:
            raise InvalidInput("This folder is not in a git project. Run it inside the one to share.")
        if scope.ns == GLOBAL:
            raise InvalidInput('The namespace "global" is personal, and is not shared with a team.')
        return scope.project
