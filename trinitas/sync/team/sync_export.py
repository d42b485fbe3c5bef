"""Write what has changed in the store to a checkout's files."""

from collections.abc import Sequence

from trinitas.errors import InvalidInput
from trinitas.memory.lessons.listing import SHARED
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES, Record
from trinitas.store import history, links, memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.sync.team import three_way
from trinitas.sync.team import versions as team_versions
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import TeamFolder, Version, state_of
from trinitas.sync.team.sync_import import Exchanged, Files, may_share, shared_before, source_of
from trinitas.sync.team.three_way import LastSync


class SyncExport:
    """One pass over the store's shared memories. The checkout must have been read just before."""

    def __init__(self, store: ScopedStore, folder: TeamFolder, checkout: Checkout) -> None:
        self._store, self._folder, self._checkout = store, folder, checkout
        self._ns = store.scope.ns
        self._unmerged = checkout.unmerged_branches()
        self._outcome = Exchanged()

    def run(self, types: Sequence[str]) -> Exchanged:
        """Write the memories of these types, the shared lessons, and all that were shared before."""
        listing = self._folder.listing()
        with self._store.read() as tx:
            known, stored = shared_before(tx, self._ns)
            stored += memories.keys_and_ids(tx, Filter.in_any_state([self._ns], types=tuple(types)))
            rules = memories.newest(tx, Filter(namespaces=[self._ns], types=RULE_TYPES))
            stored += [(rule.key, rule.id) for rule in rules if rule.details.get(SHARED)]
        for id, files in listing.items():
            source = known.get(source_of(id))
            if source and source.key is None and source.stamp != sources.LAPSED:
                self._withdraw(id, files)
        for _, id in sorted(set(stored)):
            self._write_memory(id, listing.get(id, {}))
        return self._outcome

    def _withdraw(self, id: str, files: Files) -> None:
        """Replace the text of a forgotten memory's files, unless another branch is to bring that change."""
        names = [name for name in files if self._may_hold_text(id, name)]
        if not names:
            return
        is_first_notice = len(names) == len(files)
        with self._store.write() as tx:
            source = sources.find(tx, self._ns, source_of(id))
            if source is None or source.key is not None:  # a restore has just brought it back
                return
            withdrawn_on = LastSync.parse(source.stamp).withdrawn_on
            if is_first_notice and withdrawn_on in set(map(Checkout.digest_of, self._unmerged)):
                self._outcome.held_back += 1
                return
            for name in names:
                self._folder.mark_forgotten(id, name)
            self._outcome.removed += 1
            if is_first_notice and self._checkout.is_side_branch and self._checkout.branch:
                state = LastSync(withdrawn_on=Checkout.digest_of(self._checkout.branch))
                sources.put(tx, self._ns, source_of(id), state.stamp(), None)

    def _may_hold_text(self, id: str, name: str) -> bool:
        try:
            return self._folder.read(id, name) is not None
        except InvalidInput:
            return True

    def _write_memory(self, id: str, files: Files) -> None:
        versions = team_versions.read(self._folder, id, files, self._store, [])
        if versions is None:
            self._outcome.unchanged += 1
            return
        # The file is written inside the transaction, so that no `forget` or other sync can come between.
        with self._store.write() as tx:
            record = memories.by_id(tx, id)
            if record is None or not may_share(record, self._ns):
                return
            if _is_private_lesson(tx, record, is_in_files=bool(files)):
                return
            # A teammate has a committed file already, and must not be given any other.
            if record.origin != team_versions.ORIGIN and Checker(self._store, tx).copy_of(record):
                return
            source = sources.find(tx, self._ns, source_of(id))
            last = LastSync.parse(source.stamp if source else None)
            shared = team_versions.as_shared(tx, record, self._store.settings)
            is_in_files = bool(versions) and versions[-1].state == state_of(shared)
            if is_in_files or (not last.is_hidden and three_way.digests(shared) == last.base):
                self._outcome.unchanged += 1
            elif self._belongs_to_another_branch(tx, record, last, set(files)):
                self._outcome.held_back += 1
            else:
                self._write_version(tx, record, shared, versions, last, set(files))

    def _belongs_to_another_branch(
        self, tx: Transaction, record: Record, last: LastSync, names: set[str]
    ) -> bool:
        if last.is_hidden:
            return record.archived  # to unarchive it is to claim it for this branch
        if not (last.is_from_main or set(last.files) <= names):  # another working tree was read just now
            return True
        if not (names or last.place) and record.origin == team_versions.ORIGIN:
            return True
        # A new memory waits for the branch that it was made on, and so does what depends on it.
        related = [record, *self._tasks_of(tx, record)]
        if record.superseded_by and (successor := memories.by_id(tx, record.superseded_by)):
            related.append(successor)
        return any(self._waits_for_its_branch(tx, one) for one in related)

    def _waits_for_its_branch(self, tx: Transaction, record: Record) -> bool:
        if record.ns != self._ns:
            return False
        source = sources.find(tx, self._ns, source_of(record.id))
        if source is None:
            return record.branch in self._unmerged
        return record.archived and LastSync.parse(source.stamp).is_hidden

    def _write_version(
        self,
        tx: Transaction,
        record: Record,
        shared: Record,
        versions: list[Version],
        last: LastSync,
        names: set[str],
    ) -> None:
        was_superseded = bool(versions and versions[-1].record.superseded_by)
        # On an older branch, the memory still builds on the versions that came from a main branch.
        seen_elsewhere = set(last.files) - names if last.is_from_main and not last.is_hidden else set()
        version = Version(
            shared,
            note_on=next((task.id for task in self._tasks_of(tx, record)), None),
            reinstated=was_superseded and not shared.superseded_by,
            follows=tuple(sorted({*team_versions.heads(versions), *seen_elsewhere})),
        )
        edited_at = three_way.last_edited(record, history.versions(tx, record.key, record.version))
        name = self._folder.write(version, edited_at)
        state = last.moved_to(self._checkout, names | {name}, three_way.digests(shared))
        state.written.append(name)
        sources.put(tx, self._ns, source_of(record.id), state.stamp(), record.key)
        if names:
            self._outcome.updated += 1
        else:
            self._outcome.added += 1

    def _tasks_of(self, tx: Transaction, record: Record) -> list[Record]:
        """The task that a memory is a note on, if it is in this project."""
        tasks = memories.by_keys(tx, links.targets_of(tx, [record.key], links.NOTE_ON))
        return [task for task in tasks if task.ns == self._ns]


def _is_private_lesson(tx: Transaction, record: Record, *, is_in_files: bool) -> bool:
    """Return whether a memory was learnt from the user's messages, and they have not shared it."""
    if SHARED in record.details:
        return not record.details[SHARED]
    was_written_for_the_team = is_in_files and record.author != "agent"
    return not was_written_for_the_team and bool(links.sources_of(tx, record.key, links.SUPPORTS))
