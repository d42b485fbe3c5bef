"""Read a checkout's files, and store how it shows each shared memory.

Whoever can commit can write these files, so they are not trusted. They reach one namespace, and within it
only the memories that were shared. They never change the row of a memory that is the user's own, nor
how a rule of the user's own is told.
"""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.authors import TEAM
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.memory import layers, removal, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import history, links, memories, sources, sync_tables, variants
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.variants import Edit, Variant
from trinitas.sync import changes, fields
from trinitas.sync.machines import items
from trinitas.sync.team import first_sight, showing
from trinitas.sync.team.checkout import Checkout, digest
from trinitas.sync.team.files import SHARED_FIELDS, Files, TeamFolder, Version
from trinitas.sync.team.versions import YOU, Door, changes_in

NOTED = "{}"
"""The stamp of a shared memory's source. With any other, its edits have not been noted so far."""


@dataclass
class Exchanged:
    """How many memories a sync found in each state."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    conflicts: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """What an export did not write, by the reason."""
    failures: list[str] = field(default_factory=list)


def source_of(id: str) -> bytes:
    """Return the name of a shared memory's source."""
    return sources.name(sources.TEAM, id)


def shared_ids(tx: Transaction, ns: str) -> dict[str, int]:
    """Return the id and the key of each memory of a namespace that is or was shared."""
    keys = [source.key for source in sources.of_kind(tx, ns, sources.TEAM).values() if source.key]
    return {id: key for key, id in memories.keys_and_ids(tx, Filter.in_any_state([ns], keys=keys))}


def is_forgotten(tx: Transaction, ns: str, id: str) -> bool:
    """Return whether the user has forgotten a memory themselves."""
    source = sources.find(tx, ns, source_of(id))
    is_withdrawn = source and source.key is None and source.stamp != sources.LAPSED
    return bool(is_withdrawn or sources.tombstone(tx, sources.of_id(id))) and not memories.by_id(tx, id)


def unexported(edits: list[Edit], files: Files, checkout: Checkout) -> list[Edit]:
    """Return the edits that have no file, or whose file went without being committed, as in `git clean`."""
    return [
        edit
        for edit in edits
        if edit.file is None
        or (edit.place == checkout.place and edit.file not in files and edit.file not in checkout.committed)
    ]


class SyncImport:
    """One pass over a checkout's files. Its writes need not be durable, since the files stay."""

    def __init__(self, store: ScopedStore, folder: TeamFolder, checkout: Checkout) -> None:
        self._store, self._folder, self._checkout = store.as_stored(), folder, checkout
        self._ns, self._root = store.scope.ns, checkout.root
        self._outcome = Exchanged()
        self._links: list[tuple[str, str, str]] = []

    def run(self) -> Exchanged:
        """Make the checkout's variants say what its files say."""
        listing = self._folder.listing()
        with self._store.write(durable=False) as tx:
            variants.put_checkout(tx, self._root, self._ns, None)
            known, stamps = shared_ids(tx, self._ns), variants.stamps(tx, self._root)
            edited = set(variants.edited(tx))
        for id in sorted(listing.keys() | known.keys()):
            files, key = listing.get(id, {}), known.get(id, 0)
            stamp = digest([sorted(files.items()), key in edited and self._checkout.place])
            if stamps.get(key) == stamp:
                self._outcome.unchanged += bool(files)
                continue
            try:
                with self._store.write(durable=False) as tx:
                    self._read_memory(tx, id, files, stamp)
            except (InvalidInput, Forbidden) as error:
                self._outcome.failures.append(f"{min(files, default=id)}: {error}")
        with self._store.write(durable=False) as tx:
            self._add_links(tx)
            has_dropped = self._drop_what_nobody_shows(tx)
            self._hide_outdated_layers(tx)
            variants.put_checkout(tx, self._root, self._ns, self._checkout.state)
        self._store.mirror_personas()
        if has_dropped:
            with contextlib.suppress(StoreError):  # a background job finishes it
                self._store.finish_erasure()
        return self._outcome

    def _read_memory(self, tx: Transaction, id: str, files: Files, stamp: str) -> None:
        door, outcome = Door(tx, self._ns, self._store.settings), self._outcome
        failed_before = len(outcome.failures)
        versions = door.read(self._folder, id, files, outcome.failures)
        if len(outcome.failures) > failed_before:
            stamp = ""  # so that they are read and reported again
        if versions == [] and files:
            return
        filed = changes_in(versions or [])
        row = self._stored(tx, door, id, versions)
        is_new = row is None
        row = row or self._adopt(tx, door, id, versions or [], filed)
        if row is None or not (door.may_share(row) or (row.is_planted and row.ns == self._ns)):
            outcome.unchanged += 1
            return

        by_root = variants.of(tx, row)
        if is_new:  # no other checkout had it when it was read
            by_root = dict.fromkeys(variants.checkouts(tx, self._ns), Variant(None, [], ""))
        edits = variants.edits(tx, row.key)
        not_arrived = self._not_arrived(edits, files) if versions else []
        absent = door.unexported(not_arrived, filed, YOU)
        if showing.is_own_rule(row):
            shown = showing.disputed(door, row, filed, absent)
        elif versions is None or (not versions and row.origin == TEAM):
            shown = None
        elif not versions or row.is_turn:
            shown = row
        else:
            own = door.unexported(unexported(edits, files, self._checkout), filed, YOU)
            shown = showing.with_earlier_author(showing.merged(door, row, filed, own), not_arrived)
            if row.origin == TEAM:  # a copy follows the files, so that its vectors do
                row = shown = self._rewrite(tx, row, shown, [version.record for version in versions])
            self._links += [(id, one.note_on, links.NOTE_ON) for one in versions if one.note_on]
            self._links += [(shown.superseded_by, id, links.SUPERSEDES)] if shown.superseded_by else []

        self._count(by_root[self._root].record if self._root in by_root else shown, shown, files)
        with_its_text = sorted(files) if versions else []
        unseen = msgspec.to_builtins(shown and showing.unseen(door, row, shown, versions or [], absent))
        variants.put(tx, row, by_root | {self._root: Variant(shown, with_its_text, stamp, unseen)})

    def _count(self, before: Record | None, now: Record | None, files: Files) -> None:
        if _gist(before) == _gist(now):
            self._outcome.unchanged += bool(files)
        elif before is None:
            self._outcome.added += 1
        elif now is None:
            self._outcome.removed += 1
        else:
            self._outcome.updated += 1

    def _not_arrived(self, edits: list[Edit], files: Files) -> list[Edit]:
        """Return the edits that have no file, or whose file this checkout has never had."""
        absent = (edit for edit in edits if edit.file not in files)
        return [edit for edit in absent if not edit.file or edit.file not in self._checkout.committed_here]

    def _stored(self, tx: Transaction, door: Door, id: str, versions: list[Version] | None) -> Record | None:
        """Return the row with this id. Raise `Forbidden` if the files have no right to it."""
        row, source = memories.by_id(tx, id), sources.find(tx, self._ns, source_of(id))
        if row is None or (source and (source.stamp == NOTED or row.ns != self._ns)):
            return row
        states = [row, *history.versions(tx, row.key, row.version)]
        # It may have come by another road. Then one of the files says what it says, or once said.
        said = {(one.created_at, one.content) for one in states}
        is_in_files = any((one.record.created_at, one.record.content) in said for one in versions or ())
        if sync_tables.exists(tx) and (synced := sync_tables.items(tx, "key", [row.key])):
            # Another machine may have other texts of it, or have had the files that are now only a notice.
            is_in_files = any(one.record.created_at == row.created_at for one in versions or ())
            is_in_files |= versions is None and items.shared_in(synced[0]) == self._ns
        if not (source or (door.may_share(row) and (is_in_files or row.origin == TEAM))):
            if versions is None:  # the notice may be true, but nothing shows that it is
                return None
            raise Forbidden("its id belongs to a memory that was not shared with this project")
        found = first_sight.taken_over(door, states, source.stamp if source else None, versions or [])
        sources.put(tx, self._ns, source_of(id), NOTED if found else None, row.key)
        if found:
            row = self._rewrite(tx, row, found[0], [])
            variants.put_edits(tx, row.key, [*found[1], *variants.edits(tx, row.key)])
        return row

    def _adopt(
        self, tx: Transaction, door: Door, id: str, versions: list[Version], filed: list[changes.Change]
    ) -> Record | None:
        """Store a copy of a memory that is new here, unless it was forgotten or has expired for good."""
        if not versions or is_forgotten(tx, self._ns, id):
            return None
        record = door.merged(id, changes.merge(filed).fields)
        has_expired = record.expires_at and record.expires_at <= times.now()
        if has_expired and sources.find(tx, self._ns, source_of(id)):
            return None
        if memories.namespace_of(tx, id):
            raise Forbidden("its id belongs to a memory that was not shared with this project")
        record.updated_at = min(versions[-1].record.updated_at, times.now())
        row = writing.insert(tx, writing.prepare(record, self._store.settings))
        sources.put(tx, self._ns, source_of(id), NOTED, row.key)
        return row

    def _rewrite(self, tx: Transaction, row: Record, new: Record, earlier: list[Record]) -> Record:
        """Overwrite a row without noting that as the user's edit. Other texts go to its history, once."""
        texts = {new.content, *(one.content for one in history.versions(tx, row.key, row.version))}
        former = {one.content: one for one in (*earlier, row) if one.content not in texts}
        for version, one in enumerate(former.values(), row.version):
            history.add(tx, replace(one, key=row.key, version=version))
        new = replace(new, version=row.version + len(former), key=row.key)
        if new == row:
            return row
        kept = variants.of(tx, row)
        variants.put(tx, row, {})  # a memory with no variants has no edits to note
        new = writing.overwrite(tx, row, writing.analysed(new))
        variants.put(tx, new, kept)
        return new

    def _add_links(self, tx: Transaction) -> None:
        """Link the memories, now that both ends of each link are stored."""
        for *ids, relation in self._links:
            known = (id for id in set(ids) if sources.find(tx, self._ns, source_of(id)))
            ends = {id: row for id in known if (row := memories.by_id(tx, id))}
            # A link between two of the user's own would pass for their doing.
            if len(ends) == 2 and any(row.origin == TEAM for row in ends.values()):
                links.add(tx, ends[ids[0]].key, ends[ids[1]].key, relation)

    def _drop_what_nobody_shows(self, tx: Transaction) -> bool:
        """Drop removed checkouts, and the mere copies that all others hide. git can give those back."""
        for root in variants.checkouts(tx, self._ns):
            if not Path(os.fsdecode(root), ".git").exists():
                variants.remove_checkout(tx, root)
        hidden = memories.newest(tx, Filter.in_any_state([self._ns], keys=variants.hidden_everywhere(tx)))
        copies = {one.id: one for one in hidden if one.origin == TEAM and not one.pinned}
        dropped = [
            one
            for one in copies.values()
            if NOTED in sources.of_memory(tx, one.key).values()
            and all(edit.file for edit in variants.edits(tx, one.key))
            and all(link.relation == links.SUPERSEDES or link.id in copies for link in links.of(tx, one.key))
        ]
        removal.remove_with_sources(tx, dropped)
        return bool(dropped)

    def _hide_outdated_layers(self, tx: Transaction) -> None:
        """Hide what was distilled from the user's wording, if this checkout has corrected or dropped that."""
        shared = list(shared_ids(tx, self._ns).values())
        variants.keep_only(tx, self._root, shared)
        shown = variants.shown(tx, self._root)
        for row in memories.by_keys(tx, [key for key in shared if key in shown]):
            one = shown[row.key]
            if not one or (one.content, one.superseded_by) != (row.content, row.superseded_by):
                for made in (made for made in layers.made_from(tx, row) if made.type in layers.LAYERS):
                    variants.put(tx, made, variants.of(tx, made) | {self._root: Variant(None, [], "")})


def _gist(record: Record | None) -> fields.Fields | None:
    return fields.of(record, SHARED_FIELDS) if record else None
