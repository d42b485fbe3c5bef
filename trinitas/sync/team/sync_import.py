"""Read a checkout's files into the store.

Whoever can commit can write these files, so they are not trusted. They reach one namespace, and within it
only the memories that were shared.
"""

import contextlib
import hashlib
from dataclasses import dataclass, field

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.memory import removal
from trinitas.memory.layers import LAYERS
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import history, links, memories, minds, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.sync.team import three_way
from trinitas.sync.team import versions as team_versions
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import SAFE_ID, TeamFolder, Version
from trinitas.sync.team.three_way import LastSync

SHARED_TYPES = ("decision", "learning", "handoff", "task", "task_note")

Files = dict[str, int]
"""The names of one memory's files, each with the time that it was written."""


@dataclass
class Exchanged:
    """How many memories a sync found in each state."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    held_back: int = 0
    """Not written, because they belong to another branch."""
    failures: list[str] = field(default_factory=list)


def source_of(id: str) -> bytes:
    """Return the name of a shared memory's source."""
    return sources.name(sources.TEAM, id)


def may_share(record: Record, ns: str) -> bool:
    """Return whether a memory can be in the files of the project with this namespace."""
    is_ours = record.ns == ns and record.origin != minds.VAULT and record.type not in LAYERS
    has_a_shared_form = record.is_turn or not team_versions.is_of_a_session(record)
    return is_ours and has_a_shared_form and not record.is_planted and bool(SAFE_ID.fullmatch(record.id))


def shared_before(tx: Transaction, ns: str) -> tuple[dict[bytes, sources.Source], list[tuple[int, str]]]:
    """Return a namespace's team sources by their names, and the key and id of each memory among them."""
    known = sources.of_kind(tx, ns, sources.TEAM)
    keys = [source.key for source in known.values() if source.key]
    return known, memories.keys_and_ids(tx, Filter.in_any_state([ns], keys=keys))


class SyncImport:
    """One pass over a checkout's files."""

    def __init__(self, store: ScopedStore, folder: TeamFolder, checkout: Checkout) -> None:
        self._store, self._folder, self._checkout = store, folder, checkout
        self._ns = store.scope.ns
        self._outcome = Exchanged()
        self._links: list[tuple[str, str, str]] = []
        self._has_files = False

    def run(self) -> Exchanged:
        """Make the store say what the checkout says."""
        listing = self._folder.listing()
        self._has_files = bool(listing)
        with self._store.read() as tx:
            known, stored = shared_before(tx, self._ns)
        for id in sorted(listing.keys() | {id for _, id in stored}):
            files, source = listing.get(id, {}), known.get(source_of(id))
            if source and self._is_up_to_date(source, files):
                self._outcome.unchanged += bool(files)
            else:
                self._read_memory(id, files, source)
        self._add_links()
        if self._outcome.removed:
            self._store.mirror_personas()
            with contextlib.suppress(StoreError):  # a background job finishes it
                self._store.finish_erasure()
        self._checkout.note_followed(self._store)
        return self._outcome

    def _is_up_to_date(self, source: sources.Source, files: Files) -> bool:
        if source.key is None:  # what was forgotten here is gone, whatever the files say
            return source.stamp != sources.LAPSED
        last = LastSync.parse(source.stamp)
        if not files and (last.is_hidden or not last.files):
            return True
        is_same_checkout = last.is_from_main or last.place == self._checkout.place
        if last.listing == _digest(files) and is_same_checkout:
            return True
        return not files and last.is_ahead_of(self._checkout, set())

    def _read_memory(self, id: str, files: Files, source: sources.Source | None) -> None:
        failures: list[str] = []
        versions = team_versions.read(self._folder, id, files, self._store, failures)
        self._outcome.failures += failures
        if failures and not versions:
            return
        if source and source.stamp == sources.LAPSED and versions and _can_lapse(versions[-1].record):
            self._outcome.unchanged += 1
            return
        is_reverted = self._is_reverted(source, files)
        is_forgotten_everywhere = versions is None and not self._checkout.is_side_branch
        try:
            with self._store.write() as tx:
                if is_forgotten_everywhere:
                    self._erase(tx, id)
                else:
                    # With no digest the files are read again next time, and their faults reported again.
                    listing = None if failures else _digest(files)
                    self._follow(tx, id, set(files), versions, listing, is_reverted=is_reverted)
        except (InvalidInput, Forbidden) as error:
            self._outcome.failures.append(f"{min(files, default=id)}: {error}")

    def _is_reverted(self, source: sources.Source | None, files: Files) -> bool:
        """Whether a commit has deleted files that this store wrote. To delete all is only to stop sharing."""
        missing = set(LastSync.parse(source.stamp).written) - files.keys() if source else set()
        return self._has_files and bool(missing) and missing <= self._checkout.deleted_by_commits

    def _stored(self, tx: Transaction, id: str, versions: list[Version] | None) -> Record | None:
        """Return the memory with this id. Raise `Forbidden` if the files have no right to it."""
        mine = memories.by_id(tx, id)
        if mine is None or sources.find(tx, self._ns, source_of(id)):
            return mine
        # It may have come by an export or a backup. Then one of the files says what it says, or once said.
        known = {
            (one.created_at, one.content) for one in (mine, *history.versions(tx, mine.key, mine.version))
        }
        is_in_files = any((one.record.created_at, one.record.content) in known for one in versions or ())
        if may_share(mine, self._ns) and (is_in_files or mine.origin == team_versions.ORIGIN):
            return mine
        raise Forbidden("its id belongs to a memory that was not shared with this project")

    def _erase(self, tx: Transaction, id: str) -> None:
        mine = self._stored(tx, id, None)
        if mine and not (
            may_share(mine, self._ns) or (mine.is_planted and mine.ns == self._ns)
        ):  # it has left the project
            return
        if mine:
            here = Filter.in_any_state([self._ns])
            # The user's notes on a task are not the files' to erase, until they have been shared.
            notes = memories.by_keys(tx, links.sources_of(tx, mine.key, links.NOTE_ON))
            shared = [note.key for note in notes if sources.find(tx, self._ns, source_of(note.id))]
            keys = links.with_dependants(tx, [mine.key, *shared], (links.DERIVED_FROM,), here)
            removal.remove(tx, removal.Plan(keys[:1], keys[1:]))
            self._outcome.removed += 1
        sources.put(tx, self._ns, source_of(id), None, None)

    def _follow(
        self,
        tx: Transaction,
        id: str,
        names: set[str],
        versions: list[Version] | None,
        listing: str | None,
        *,
        is_reverted: bool,
    ) -> None:
        source, mine = sources.find(tx, self._ns, source_of(id)), self._stored(tx, id, versions)
        last = LastSync.parse(source.stamp if source else None)
        if is_reverted:  # they were shared, so they go as a teammate's files would
            last = replace(last, written=[name for name in last.written if name in names])
        is_checkout_older = versions is not None and last.is_ahead_of(self._checkout, names)
        if mine is None:
            is_withdrawn = source is not None and source.stamp != sources.LAPSED
            if is_withdrawn or sources.tombstone(tx, sources.of_id(id)) or not versions:
                self._outcome.unchanged += 1
                return
            mine = three_way.adopt(tx, versions, self._store.settings)
            state = last.moved_to(self._checkout, names, three_way.digests(versions[-1].record))
            self._outcome.added += 1
        elif not may_share(mine, self._ns) or mine.is_turn or is_checkout_older:
            self._outcome.unchanged += 1
            return
        else:
            state = self._update(tx, mine, names, versions, last)
        sources.put(tx, self._ns, source_of(id), replace(state, listing=listing).stamp(), mine.key)
        if versions:
            self._note_links(versions)

    def _update(
        self, tx: Transaction, mine: Record, names: set[str], versions: list[Version] | None, last: LastSync
    ) -> LastSync:
        """Bring a stored memory into line with its files, and return what to remember of them."""
        base = three_way.digests(versions[-1].record) if versions else {}
        if versions is not None and not last.is_hidden and last.was_discarded_in(self._checkout, names):
            self._outcome.unchanged += 1  # what they said counts as not shared yet
        elif not versions:
            self._outcome.removed += not last.is_hidden
            return three_way.hide(tx, mine, last, self._store.settings)
        elif three_way.merge(tx, mine, versions, last, self._store.settings):
            self._outcome.updated += 1
        else:
            self._outcome.unchanged += 1
        return last.moved_to(self._checkout, names, base)

    def _note_links(self, versions: list[Version]) -> None:
        latest = versions[-1].record
        self._links += [(latest.id, one.note_on, links.NOTE_ON) for one in versions if one.note_on]
        if latest.superseded_by:
            self._links.append((latest.superseded_by, latest.id, links.SUPERSEDES))

    def _add_links(self) -> None:
        """Link the memories, now that both ends of each link are stored."""
        if not self._links:
            return
        with self._store.write() as tx:
            for *ends, relation in self._links:
                source, target = (sources.find(tx, self._ns, source_of(id)) for id in ends)
                if source and source.key and target and target.key and source.key != target.key:
                    links.add(tx, source.key, target.key, relation)


def _can_lapse(record: Record) -> bool:
    """Whether a cleanup could remove this version. If not, a memory that lapsed has got a longer life."""
    return record.expires_at is not None and record.expires_at <= times.now()


def _digest(files: Files) -> str:
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
