"""Share a project's memories through its git repository.

Whoever can commit can write these files, so they are not trusted. They reach one namespace, and within it
only shared memories and those of the shared types.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange import team_versions
from trinitas.exchange.team_files import SAFE_ID, TeamFolder, Version, state_of
from trinitas.memory import checks, removal
from trinitas.memory.capability import Capability
from trinitas.memory.layers import LAYERS
from trinitas.memory.scope import GLOBAL
from trinitas.records import Record
from trinitas.store import links, memories, minds, sources
from trinitas.store.filters import Filter

SHARED_TYPES = ("decision", "learning", "handoff", "task", "task_note")


@dataclass
class Exchanged:
    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    failures: list[str] = field(default_factory=list)


class Team(Capability):
    def folder(self) -> TeamFolder:
        if self.store.scope.project is None:
            raise InvalidInput("This folder is not in a git project. Run it inside the one to share.")
        if self.store.scope.ns == GLOBAL:
            raise InvalidInput('The namespace "global" is personal, and is not shared with a team.')
        return TeamFolder(self.store.scope.project.root)

    def export(self, more_types: Sequence[str] = ()) -> Exchanged:
        """Write what has changed here. What the files hold is read first, so that the later edit is known."""
        folder = self.folder()
        outcome = Exchanged(failures=self.import_().failures)
        listing = folder.listing()
        with self.store.read() as tx:
            known = sources.of_kind(tx, self.store.scope.ns, sources.TEAM)
            shared = memories.by_keys(tx, [one.key for one in known.values() if one.key])
            wanted = Filter.in_any_state([self.store.scope.ns], types=SHARED_TYPES + checks.types(more_types))
            records = {one.id: one for one in (*shared, *memories.newest(tx, wanted)) if self._may_share(one)}
        for id in listing.keys() - records.keys():
            if (source := known.get(_source(id))) and source.key is None and source.stamp != sources.LAPSED:
                live = [name for name in listing[id] if self._is_live(folder, id, name)]
                for name in live:
                    folder.mark_forgotten(id, name)
                outcome.removed += bool(live)
        for id, record in records.items():
            self._export_one(folder, record, listing.get(id, {}), outcome)
        return outcome

    def import_(self) -> Exchanged:
        self.store.scope.check_writable()
        folder, outcome = self.folder(), Exchanged()
        with self.store.read() as tx:
            known = sources.of_kind(tx, self.store.scope.ns, sources.TEAM)
        ties: list[tuple[str, str, str]] = []
        for id, files in sorted(folder.listing().items()):
            stamp = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
            if (source := known.get(_source(id))) and source.stamp == stamp:
                outcome.unchanged += 1
                continue
            failures = len(outcome.failures)
            versions = team_versions.read(folder, id, files, self.store, outcome.failures)
            try:
                # With no stamp it is read again next time, and its fault is reported again.
                self._import_one(id, versions, stamp if failures == len(outcome.failures) else None, outcome)
            except (InvalidInput, Forbidden) as error:
                outcome.failures.append(f"{min(files)}: {error}")
                continue
            ties += [tie for version in versions or () for tie in _ties(version)]
        self._link(ties)
        if outcome.removed:
            self.store.mirror_personas()
            self.store.finish_erasure()
        return outcome

    def _may_share(self, record: Record) -> bool:
        is_ours = (
            record.ns == self.store.scope.ns and record.origin != minds.VAULT and record.type not in LAYERS
        )
        return is_ours and bool(SAFE_ID.fullmatch(record.id))

    def _is_the_same(self, mine: Record, versions: list[Version] | None) -> bool:
        """Whether a memory that came by an export or a backup is the one that the files are about."""
        has_its_time = any(version.record.created_at == mine.created_at for version in versions or ())
        return self._may_share(mine) and (mine.type in SHARED_TYPES or has_its_time)

    def _is_live(self, folder: TeamFolder, id: str, name: str) -> bool:
        try:
            return folder.read(id, name) is not None
        except InvalidInput:
            return True

    def _export_one(
        self, folder: TeamFolder, record: Record, files: dict[str, int], outcome: Exchanged
    ) -> None:
        versions = team_versions.read(folder, record.id, files, self.store, [])
        with self.store.read() as tx:
            safe = team_versions.as_shared(tx, record, self.store.settings)
        if versions is None or (versions and versions[-1].state == state_of(safe)):
            outcome.unchanged += 1
            return
        with self.store.write() as tx:
            if memories.by_id(tx, record.id) is None:  # forgotten a moment ago
                return
            edited_at, is_reinstated = team_versions.last_change(tx, record)
            tasks = memories.by_keys(tx, links.targets_of(tx, [record.key], links.NOTE_ON))
            task = next((one.id for one in tasks if one.ns == self.store.scope.ns), None)
            sources.put(tx, self.store.scope.ns, _source(record.id), None, record.key)
        folder.write(Version(safe, task, is_reinstated), edited_at)
        outcome.updated += bool(files)
        outcome.added += not files

    def _import_one(
        self, id: str, versions: list[Version] | None, stamp: str | None, outcome: Exchanged
    ) -> None:
        if versions == []:
            return
        with self.store.write() as tx:
            source, mine = sources.find(tx, self.store.scope.ns, _source(id)), memories.by_id(tx, id)
            if mine and source is None and not self._is_the_same(mine, versions):
                raise Forbidden("its id belongs to a memory that was not shared with this project")
            key = mine.key if mine else None
            if source and not (mine and self._may_share(mine)):  # it is gone here, or left the project
                outcome.unchanged += 1
                key, stamp = source.key, source.stamp if source.stamp == sources.LAPSED else stamp
            elif versions is None:
                here = Filter.in_any_state([self.store.scope.ns])
                gone = links.with_dependants(
                    tx, [key] if key else [], (links.DERIVED_FROM, links.NOTE_ON), here
                )
                outcome.removed += bool(removal.remove(tx, removal.Plan(gone[:1], gone[1:])))
                key = None
            elif mine is None:
                key = team_versions.adopt(tx, versions, self.store.settings).key
                outcome.added += 1
            elif team_versions.merge(tx, mine, versions, self.store.settings):
                outcome.updated += 1
            else:
                outcome.unchanged += 1
            sources.put(tx, self.store.scope.ns, _source(id), stamp, key)

    def _link(self, ties: list[tuple[str, str, str]]) -> None:
        if not ties:
            return
        with self.store.write() as tx:
            for *ends, relation in ties:
                source, target = (sources.find(tx, self.store.scope.ns, _source(id)) for id in ends)
                if source and source.key and target and target.key and source.key != target.key:
                    links.add(tx, source.key, target.key, relation)


def _source(id: str) -> bytes:
    return sources.name(sources.TEAM, id)


def _ties(version: Version) -> list[tuple[str, str, str]]:
    id, successor = version.record.id, version.record.superseded_by
    ties = [(id, version.note_on, links.NOTE_ON)] if version.note_on else []
    return ties + ([(successor, id, links.SUPERSEDES)] if successor else [])
