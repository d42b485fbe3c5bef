"""Merge the memories and tombstones in one file into the store."""

import contextlib
from typing import NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.authors import TEAM
from trinitas.errors import Forbidden
from trinitas.memory import conflicts, removal, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import distilled, expiry, history, links, memories, pairs, sources, sync_tables, variants
from trinitas.store.database import Transaction
from trinitas.store.sync_tables import DELETED, MATCHED, NAMED, REPEAT, WITHDRAWN, File, Item
from trinitas.sync import changes, fields
from trinitas.sync.changes import Change, Merged
from trinitas.sync.machines import forgetting, items, team_copies
from trinitas.sync.machines.folder import LARGEST_BYTES, Parcel
from trinitas.sync.machines.items import Entry
from trinitas.sync.machines.recording import BATCH, Recorder

_NEVER_IN_CONFLICT = (
    *(items.ID, items.VERSION, items.UPDATED, items.DESPITE, items.SHARED_IN, items.SOURCE),
    "created_at",
)
_REASONS = (WITHDRAWN, DELETED, REPEAT, MATCHED, NAMED)
"""Why a memory went. If two machines differ in that, the later one here holds."""
_BAD_ENTRY = (ValueError, TypeError, LookupError, OverflowError, Forbidden)


class _Prepared(NamedTuple):
    changes: list[Change]
    merged: Merged
    draft: writing.Draft


class Receiver:
    """Stores what the files of one sync hold, and counts it."""

    def __init__(self, store: ScopedStore, recorder: Recorder) -> None:
        self._store, self._recorder = store, recorder
        self._settings = replace(store.settings, max_content_length=LARGEST_BYTES)
        self._unindexed: list[writing.Draft] = []
        self.received: set[str] = set()
        self.in_conflict: set[str] = set()

    def receive(self, file: File, parcel: Parcel) -> str | None:
        """Store a file's entries in one write. If one cannot be stored, return why: it is then read again."""
        must_mask = self._store.settings.redact_secrets and not parcel.is_masked
        self._settings = replace(self._settings, redact_secrets=must_mask)
        prepared = self._prepare_new(parcel.entries)
        with self._store.write(durable=False, bulk=True) as tx:
            while self._recorder.record_some(tx):  # whatever was written meanwhile
                pass
            failure = self._store_entries(tx, file, [*parcel.projects, *parcel.entries], prepared)
            left_out = sync_tables.left_out(tx)
            for entry in parcel.entries:
                if entry.name[0] == sync_tables.TOMBSTONE and entry.ns not in left_out:
                    forgetting.receive_tombstone(tx, entry)
            _add_links(tx)
            while any(sync_tables.take_changed(tx, BATCH)):  # those were not this machine's changes
                pass
        return failure

    def _store_entries(
        self, tx: Transaction, file: File, entries: list[Entry], prepared: dict[str, _Prepared]
    ) -> str | None:
        """Merge the memories among a file's entries, and note all of them as its copies."""
        known = {one.name: one for one in sync_tables.items(tx, "name", [one.name for one in entries])}
        left_out, copies, touched, failure = sync_tables.left_out(tx), [], {}, None
        for entry in entries:
            item, stamp = known.get(entry.name) or Item(entry.name, ns=entry.ns), entry.stamp
            try:
                new = prepared.get(entry.name)
                theirs = new.changes if new else items.decoded(entry.changes)
                if entry.name[0] == sync_tables.MEMORY and stamp != item.stamp and entry.ns not in left_out:
                    item = self._merge(tx, item, entry, theirs, new)
            except _BAD_ENTRY as error:
                failure = str(error)
                continue
            touched[item.name] = item
            copies.append((item.name, stamp, items.words_of(theirs), entry.size))
        writing.index_all(tx, self._unindexed)
        sync_tables.put_file(tx, file._replace(modified=0) if failure else file, copies)
        sync_tables.put(tx, touched.values())
        return failure

    def _prepare_new(self, entries: list[Entry]) -> dict[str, _Prepared]:
        """Do the slow work for the memories that are new here while no lock is held."""
        with self._store.read() as tx:
            known = {one.name for one in sync_tables.items(tx, "name", [one.name for one in entries])}
        prepared = {}
        for entry in entries:
            if entry.name[0] == sync_tables.MEMORY and entry.life % 2 == 0 and entry.name not in known:
                with contextlib.suppress(*_BAD_ENTRY):  # it is reported where it is stored
                    prepared[entry.name] = self._prepare(items.decoded(entry.changes))
        return prepared

    def _prepare(self, its_changes: list[Change]) -> _Prepared:
        merged = changes.merge(its_changes)
        record = fields.record(merged.fields[items.ID], merged.fields)
        return _Prepared(its_changes, merged, writing.prepare(_with_rivals(record, merged), self._settings))

    def _merge(
        self, tx: Transaction, item: Item, entry: Entry, theirs: list[Change], new: _Prepared | None
    ) -> Item:
        """Merge an entry into its item and its memory. Return the item, which may have another name."""
        if entry.life < item.life:
            return item
        if entry.life % 2:
            ours = [item.value] if item.value and entry.life == item.life else []
            return items.set_gone(tx, item, max([str(entry.value), *ours], key=_REASONS.index), entry.life)
        if entry.life == item.life and not item.key and _stays_lapsed(tx, item, theirs):
            return item

        new = new or self._prepare(theirs)
        old = next(iter(memories.by_keys(tx, [item.key])), None) if item.key else None
        if old is None and (old := memories.by_id(tx, new.draft.record.id)):  # it was once copied by hand
            item = sync_tables.holding_id(tx, sources.of_id(old.id)) or item
            if entry.life < item.life:
                return item
        if old and entry.life > item.life:  # it went, and this is another in its place
            writing.index_all(tx, self._unindexed)
            removal.remove_with_sources(tx, [old])
            old = None
        elif item.changes:
            new = self._prepare(changes.trimmed([*items.decoded(item.changes), *theirs]))
            if new.changes == items.decoded(item.changes):
                return item
        new = self._with_edits_of_copy(tx, old, new)
        with team_copies.being_replaced(tx, old):
            record = self._store_memory(tx, old, new)
        item.life, item.ns = entry.life, record.ns
        item.key, item.id_name = record.key, sources.of_id(record.id)
        item.is_foreign = item.is_foreign or old is None or old.content != record.content
        items.set_changes(item, new.changes)
        if why := forgetting.reason_to_erase(tx, item, record, new.merged.fields):
            return items.set_gone(tx, item, why)
        _attach(tx, record, new.merged.fields, is_new=old is None)
        return item

    def _with_edits_of_copy(self, tx: Transaction, old: Record | None, new: _Prepared) -> _Prepared:
        if old is None or old.origin != TEAM:
            return new
        every = team_copies.with_edits(tx, old, new.changes, self._recorder.machine_name)
        return self._prepare(changes.trimmed(every))

    def _store_memory(self, tx: Transaction, old: Record | None, new: _Prepared) -> Record:
        draft, record = new.draft, new.draft.record
        found = conflicts.rivals(record)
        if old is None:
            writing.insert(tx, draft, self._unindexed)
        else:
            record = conflicts.with_rivals(record, conflicts.rivals(old))
            record = replace(conflicts.marked(record, items.ROAD, found), key=old.key)
            if replace(record, version=old.version, updated_at=old.updated_at) == old:
                return old
            if max(old.version, record.version) > 1:  # an unedited digest is rewritten with no history
                history.add(tx, old)
                record.version = max(record.version, old.version + 1)
            writing.index_all(tx, self._unindexed)
            # Two machines that learnt the same thing gave it two ids, and now agree on one.
            is_free = record.id == old.id or memories.namespace_of(tx, record.id) is None
            record = writing.overwrite(
                tx, replace(old, id=record.id) if is_free else old, draft._replace(record=record)
            )
        self.received.add(record.id)
        (self.in_conflict.add if found else self.in_conflict.discard)(record.id)
        return record


def _stays_lapsed(tx: Transaction, item: Item, theirs: list[Change]) -> bool:
    """Return whether a memory has lapsed here, and at most was read for lessons elsewhere since."""
    if items.names_in(theirs) <= {*item.heard_of.split()}:
        return True
    given = changes.merge(theirs).fields if item.heard_of else None
    return bool(given and expiry.has_expired(tx, fields.record(given[items.ID], given)))


def _with_rivals(record: Record, merged: Merged) -> Record:
    """Return a record with its conflicts. What two machines made of the same source is not one."""
    if not merged.rivals:
        return record
    in_conflict = {rival.field for rival in merged.rivals}
    was_edited = record.version > 1 or items.VERSION in in_conflict
    is_worth_asking = was_edited or (record.is_curated and items.ID not in in_conflict)
    rivals = [
        one for one in merged.rivals if is_worth_asking and not one.field.startswith(_NEVER_IN_CONFLICT)
    ]
    for rival in merged.rivals:
        if rival.field == items.VERSION:
            record.version = max(record.version, int(rival.value))
        elif rival.field == items.UPDATED:
            record.updated_at = max(record.updated_at, times.parse(rival.value, "time") or record.updated_at)
    return conflicts.marked(record, items.ROAD, rivals)


def _attach(tx: Transaction, record: Record, given: fields.Fields, *, is_new: bool) -> None:
    """Give a memory the sources and the mark in its fields, and have its links added."""
    if not is_new:
        old_links = sync_tables.attached(tx, [record.key])[0]
        shared = {one.key for one in sync_tables.items(tx, "key", [link[1] for link in old_links])}
        for _, target, relation in old_links:
            if target in shared and items.link_travels(relation):
                links.remove(tx, record.key, target, relation)
        sources.remove_of_memory(tx, record.key, sources.FOREIGN)
        distilled.unmark(tx, [record.key])
    for name, value in given.items():
        if name.startswith(items.SOURCE):
            sources.put(tx, record.ns, bytes.fromhex(name.removeprefix(items.SOURCE)), value[0], record.key)
    if items.SHARED_IN in given:  # a notice that was passed over may count now
        variants.outdate_checkouts(tx, record.ns)
    if items.DISTILLED in given:
        distilled.mark(tx, [record.key])
    if (wanted := items.links_in(given)) or not is_new:
        sync_tables.await_links(tx, record.key, wanted)


def _add_links(tx: Transaction) -> None:
    """Add the links whose targets are here by now. What was made from something forgotten goes too."""
    ready = sync_tables.take_links(tx)
    targets = {one.name: one for one in sync_tables.items(tx, "name", {name for _, name, _ in ready})}
    for source, name, relation in ready:
        target = targets[name]
        if target.key and relation in pairs.JUDGED:
            pairs.put(tx, source, target.key, relation)
        elif target.key:
            links.add(tx, source, target.key, relation)
        elif target.value in sync_tables.FORGOTTEN and relation in (links.DERIVED_FROM, links.NOTE_ON):
            forgetting.doom_derived(tx, source)
