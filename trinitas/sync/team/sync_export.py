"""Write the user's new memories and edits to a checkout's files, and count what stays out."""

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.authors import TEAM
from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory.lessons.listing import SHARED
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES, SESSION, Record
from trinitas.store import links, memories, sources, variants
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.variants import Edit
from trinitas.sync import changes
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import Files, TeamFolder, Version
from trinitas.sync.team.showing import is_own_rule
from trinitas.sync.team.sync_import import NOTED, Exchanged, is_forgotten, shared_ids, source_of, unexported
from trinitas.sync.team.versions import Door, changes_in

SHARED_TYPES = ("decision", "learning", "handoff", "task", "task_note")
REASONS = {
    "other_types": "of other types. `sync-export --type` adds one.",
    "sessions": "from sessions. `sync-export --dialog` adds their turns.",
    "unshared_lessons": "unshared lessons. `trinitas lessons share ID` shares one.",
    "other_branches": "held for other branches. Export there, or merge them.",
    "unshared_replacements": "superseded by what you have not shared. Your team keeps them until you do.",
    "reverted": "whose files a commit deleted. Edit one to share it again.",
    "forgotten": "of yours that were forgotten in the files. You keep them: see Sync in `trinitas viewer`.",
    "copies_of_files": "copies of files, which git carries itself.",
}
"""Why a memory is left out, as it is told after a count."""


class SyncExport:
    """One pass over the store's shared memories. The checkout must have been read just before."""

    def __init__(
        self, store: ScopedStore, folder: TeamFolder, checkout: Checkout, *, is_trial: bool = False
    ) -> None:
        """A trial writes nothing, and counts what would be written."""
        self._is_trial = is_trial
        self._store, self._folder, self._checkout = store.as_stored(), folder, checkout
        self._ns, self.listing = store.scope.ns, folder.listing()
        self._outcome = Exchanged()
        self.forgotten: list[Record] = []
        """The user's own memories that somebody has forgotten in the files."""
        self.refused: list[str] = []
        """A sentence on each file that cannot be read."""
        self.in_files = 0
        """How many memories the files had the text of."""

    def run(self, types: Sequence[str]) -> Exchanged:
        """Write the memories of these types, the shared lessons, and all that were shared before."""
        with self._store.read() as tx:
            wanted = Filter.in_any_state([self._ns], types=(*types, *RULE_TYPES))
            chosen = shared_ids(tx, self._ns) | {id: key for key, id in memories.keys_and_ids(tx, wanted)}
            current = Filter(namespaces=[self._ns])
            others = set(memories.keys(tx, current)) - set(chosen.values())
            notes = others.intersection(memories.keys(tx, replace(current, turns=False, activity=False)))
            notes -= set(memories.keys(tx, replace(current, types=(SESSION,))))
            self._outcome.left_out += {"other_types": len(notes), "sessions": len(others - notes)}
        for id in sorted(chosen.keys() | self.listing.keys()):
            self.run_for(id, types)
        return self._outcome

    def run_for(self, id: str, types: Sequence[str]) -> Exchanged:
        """Write one memory, if it is among those that `run` writes."""
        try:
            # The file is written inside the transaction, so that no `forget` or edit can come between.
            with self._store.read() if self._is_trial else self._store.write() as tx:
                if reason := self._export(tx, id, types):
                    self._outcome.left_out[reason] += 1
        except (InvalidInput, Forbidden) as error:
            self._outcome.failures.append(f"{id}: {error}")
        return self._outcome

    def _export(self, tx: Transaction, id: str, types: Sequence[str]) -> str | None:
        """Write what is new of one memory, or return the reason not to."""
        door, files = Door(tx, self._ns, self._store.settings), self.listing.get(id, {})
        row, versions = memories.by_id(tx, id), door.read(self._folder, id, files, self.refused)
        self.in_files += bool(versions)
        if versions is None or is_forgotten(tx, self._ns, id):
            self._withdraw(id, files)
            if row is None or row.ns != self._ns or (row.origin == TEAM and not is_own_rule(row)):
                return None
            self.forgotten.append(row)
            return "forgotten"
        is_known = sources.find(tx, self._ns, source_of(id)) is not None
        if row is None or not door.may_share(row) or (files and not (versions and is_known)):
            return None
        if not is_known and row.type not in (*types, *RULE_TYPES):
            return "other_types"
        if _is_private_lesson(tx, row, is_wanted=is_known or row.type in types, is_in_files=bool(files)):
            return "unshared_lessons" if not (row.archived or row.superseded_by) else None
        # A teammate has a committed file already, and must not be given any other.
        if row.origin != TEAM and Checker(self._store, tx).copy_of(row):
            return "copies_of_files"
        return self._export_changes(tx, door, row, versions, types)

    def _export_changes(
        self, tx: Transaction, door: Door, row: Record, versions: list[Version], types: Sequence[str]
    ) -> str | None:
        filed = changes_in(versions)
        new = unexported(variants.edits(tx, row.key), self.listing.get(row.id, {}), self._checkout)
        if versions:
            change = door.unexported(new, filed, self._checkout.person)
        elif row.origin == TEAM:
            return "other_branches" if new else None
        elif self.listing and not new and row.id in self._ids_committed_here:
            return "reverted"  # to delete the whole folder is to start afresh
        else:
            change = changes.next_change([], door.fields_of(row), self._checkout.person, row.updated_at)
        if change and self._belongs_elsewhere(tx, row, new):
            return "other_branches"

        if change and changes.merge([*filed, change]) == changes.merge(filed):
            change = None
        if change and versions and self._lacks_replacement(tx, door, change, types):
            return "unshared_replacements"
        if not self._is_trial:
            self._record(tx, door, row, versions, change, new)
        self._count(change, versions)
        return None

    def _record(
        self,
        tx: Transaction,
        door: Door,
        row: Record,
        versions: list[Version],
        change: changes.Change | None,
        new: list[Edit],
    ) -> None:
        """Write a change, and note its file in the `new` edits. Edits that come to no change are dropped."""
        edits = variants.edits(tx, row.key)
        if change:
            name = self._write(tx, door, row, versions, change)
            for edit in (edit for edit in edits if edit in new):
                edit.file, edit.place = name, self._checkout.place
        else:
            edits = [edit for edit in edits if edit not in new]
        if new:  # they no longer hold in every checkout
            variants.put_edits(tx, row.key, edits)
            by_root = variants.of(tx, row)
            variants.put(tx, row, {root: one._replace(stamp=None) for root, one in by_root.items()})

    def _lacks_replacement(
        self, tx: Transaction, door: Door, change: changes.Change, types: Sequence[str]
    ) -> bool:
        """Whether a change supersedes a memory, and the team gets nothing in its place from this export."""
        id, visited = change.sets.get("superseded_by"), set()
        while id and id not in visited and (successor := memories.by_id(tx, id)):
            visited.add(id)
            trial = SyncExport(self._store, self._folder, self._checkout, is_trial=True)
            if id not in trial.listing:
                trial._export(tx, id, types)
            if trial._outcome.added or door.read(self._folder, id, trial.listing.get(id, {}), []):
                return False
            id = successor.superseded_by
        return bool(visited)

    def _count(self, change: changes.Change | None, versions: list[Version]) -> None:
        self._outcome.unchanged += not change
        self._outcome.updated += bool(change and versions)
        self._outcome.added += bool(change and not versions)

    def _write(
        self, tx: Transaction, door: Door, row: Record, versions: list[Version], change: changes.Change
    ) -> str:
        before = changes.merge(changes_in(versions)).fields
        after = {field: value for field, value in (before | change.sets).items() if value is not None}
        followed = {name for version in versions for name in version.follows}
        name = self._folder.write(
            Version(
                replace(door.merged(row.id, after), updated_at=change.at),
                note_on=next((task.id for task in self._tasks_of(tx, row)), None),
                reinstated="superseded_by" in before.keys() - after.keys(),
                follows=tuple(sorted({version.name for version in versions} - followed)),
                by=change.by,
                sets=tuple(change.sets) if versions else (),
                replaces=change.replaces,
            )
        )
        sources.put(tx, self._ns, source_of(row.id), NOTED, row.key)
        return name

    def _withdraw(self, id: str, files: Files) -> None:
        """Put the notice in each of a forgotten memory's files that lacks it."""
        lacking = [name for name in files if not self._folder.says_forgotten(id, name)]
        for name in () if self._is_trial else lacking:
            self._folder.mark_forgotten(id, name)
        self._outcome.removed += bool(lacking)

    def _elsewhere(self, tx: Transaction, row: Record) -> set[str]:
        """The names of a memory's files that only other branches or working trees have."""
        names = {name for one in variants.of(tx, row).values() for name in one.files}
        names |= {name for name in self._checkout.committed if name.startswith(f"{row.id}.")}
        return names - self.listing.get(row.id, {}).keys() - self._checkout.committed_here

    @functools.cached_property
    def _ids_committed_here(self) -> set[str]:
        return {name.partition(".")[0] for name in self._checkout.committed_here}

    def _belongs_elsewhere(self, tx: Transaction, row: Record, new: list[Edit]) -> bool:
        """Whether a memory, or what it builds on, is from a branch that has not reached this checkout."""
        elsewhere = self._elsewhere(tx, row)
        # An edit that names no files may be another machine's, which has exported it to such a branch.
        if elsewhere and any(elsewhere.intersection(edit.seen) or not edit.seen for edit in new):
            return True
        successor = memories.by_id(tx, row.superseded_by) if row.superseded_by else None
        return any(
            one.branch in self._checkout.unmerged_branches or self._elsewhere(tx, one)
            for one in (row, successor, *self._tasks_of(tx, row))
            if one and one.ns == self._ns and one.id not in self.listing
        )

    def _tasks_of(self, tx: Transaction, row: Record) -> list[Record]:
        """The task that a memory is a note on, if it is in this project."""
        tasks = memories.by_keys(tx, links.targets_of(tx, [row.key], links.NOTE_ON))
        return [task for task in tasks if task.ns == self._ns]


def _is_private_lesson(tx: Transaction, row: Record, *, is_wanted: bool, is_in_files: bool) -> bool:
    """Return whether a memory is a lesson that the user has not shared. `--type` shares no learnt one."""
    if SHARED in row.details:
        return not row.details[SHARED]
    was_written_for_the_team = is_in_files and row.author != "agent"
    is_learnt = not was_written_for_the_team and bool(links.sources_of(tx, row.key, links.SUPPORTS))
    return is_learnt or not is_wanted
