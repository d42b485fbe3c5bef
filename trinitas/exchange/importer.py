"""Store what the readers give, once each, in short writes that other writers can come between.

A transcript's events are passed on to `sessions/recording.py`. All else is stored here.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.events.event import Event
from trinitas.events.report import LeftOut, Report
from trinitas.exchange import claims, other_items, past_sessions
from trinitas.exchange.items import ImportedRecord, Item, Located, OtherItem
from trinitas.exchange.validator import PROVENANCE, Validator
from trinitas.memory import writing
from trinitas.memory.forgetting import tombstones
from trinitas.memory.lookup import ELSEWHERE
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import copies, parts
from trinitas.privacy.opt_out import OptOuts, name_of_commit, name_of_session
from trinitas.privacy.screening import Reason
from trinitas.records import COMMIT, Record
from trinitas.redaction import private_sections
from trinitas.sessions import recording
from trinitas.store import distilled, expiry, history, memories, minds, sources
from trinitas.store.database import Transaction

_NOT_UPSERTED = ("key", "id", "version", "updated_at", "author", *PROVENANCE)
_FROM_A_NOTE = ("content", "title", "type", "tags", "metadata", "status")


class _Prepared(NamedTuple):
    imported: ImportedRecord
    draft: writing.Draft


_Batch = list[tuple[str, _Prepared | OtherItem]]
"""Items that are ready to be stored, each with its location."""


class Importer:
    """One import."""

    def __init__(
        self,
        store: ScopedStore,
        *,
        into: str | None = None,
        dry_run: bool = False,
        upsert: bool = False,
        revive: bool = False,
        is_users_file: bool | None = None,
    ) -> None:
        """Prepare to import into `store`.

        `into` overrides the records' namespaces. `dry_run` only counts. `upsert` edits a memory whose id is
        known, and `revive` lets forgotten records come back. `is_users_file` says whether the user has
        vouched for the lessons and messages in a file, if they were in a position to.
        """
        self.outcome = Report()
        self._store = store
        self.validator = Validator(store, into)
        self.projects = self.validator.projects
        self._dry_run, self._upsert, self._revive = dry_run, upsert, revive
        self._is_users_file = is_users_file
        self._copies = into is not None
        self._expects_known = True
        """Looking a record up before it is prepared pays only while many turn out to be known."""
        self._has_tombstones = True
        self._opt_outs = OptOuts(store.settings)
        self._unindexed: list[writing.Draft] = []
        self._seen_in_dry_run: set[tuple[str, bytes]] = set()

    def run(self, items: Iterable[Located]) -> Report:
        """Import the items. One that is wrong is counted as failed, and the others are still stored."""
        self._store.scope.check_writable()
        write = recording.preview if self._dry_run else recording.record
        write(
            self._store,
            self._import_all_but_events(items),
            self.outcome,
            copies=self._copies,
            revive=self._revive,
        )
        return self.outcome

    def run_all_or_nothing(self, items: Iterable[Located]) -> Report:
        """Import the items in one write. If any is wrong, raise `InvalidInput` and store none."""
        prepared = self._prepare(list(items))
        with self._store.write(bulk=True) as tx:
            self._store_batch(tx, prepared)
            if self.outcome.failed:
                causes = " ".join(self.outcome.failures[:3])
                raise InvalidInput(
                    f"Nothing was imported: {self.outcome.failed:,} in ndjson failed. {causes}"
                )
        return self.outcome

    def admits(self, imported: ImportedRecord) -> bool:
        """Return whether a record may go to another store. One that is private or forgotten is counted."""
        if reason := self._reason_to_keep_out(imported):
            self.outcome.count_private(reason)
            return False
        here = replace(imported.record, ns=self.validator.namespace(imported.record.ns))
        with self._store.read() as tx:
            if self._is_forgotten(tx, replace(imported, record=here)):
                self.outcome.count_forgotten()
                return False
        return True

    def _import_all_but_events(self, items: Iterable[Located]) -> Iterator[Event]:
        """Import the items as they come, but yield those that are events, each in its namespace."""
        for batch in recording.in_writes(self._with_namespaces(items), _characters_in):
            self._import([one for one in batch if not isinstance(one[1], Event)])
            yield from (item for _, item in batch if isinstance(item, Event))

    def _with_namespaces(self, items: Iterable[Located]) -> Iterator[Located]:
        """Give each event the namespace of the project where it happened."""
        placed = ((*one, None) for one in items) if self._copies else past_sessions.with_projects(items)
        for where, item, found in placed:
            try:
                if isinstance(item, Event):
                    item.ns = self.validator.namespace(item.ns or "", found)
            except (InvalidInput, Forbidden) as error:
                self.outcome.fail(where, error)
            else:
                yield where, item

    def _import(self, batch: list[Located]) -> None:
        if not batch:
            return
        skipped_before = self.outcome.skipped
        if prepared := self._prepare(batch):
            with self._store.read() if self._dry_run else self._store.write(bulk=True) as tx:
                self._store_batch(tx, prepared)
        self._expects_known = self.outcome.skipped > skipped_before

    # Before the write

    def _prepare(self, batch: list[Located]) -> _Batch:
        """Do the slow work while no lock is held. Each stage takes the whole batch, which is faster."""
        with self._store.read() as tx:
            checked = [(where, self._check(tx, where, item)) for where, item in batch]
        prepared: _Batch = []
        for where, item in checked:
            if isinstance(item, ImportedRecord):
                prepared.append((where, _Prepared(item, writing.analysed(item.record))))
            elif item is not None:
                prepared.append((where, item))
        return prepared

    def _check(self, tx: Transaction, where: str, item: Item) -> ImportedRecord | OtherItem | None:
        """The item as it may be stored, or None if it is wrong, private or stored already."""
        assert not isinstance(item, Event)
        if isinstance(item, LeftOut):
            self.outcome.leave_out(where, item)
            return None
        try:
            if isinstance(item, ImportedRecord) and (reason := self._reason_to_keep_out(item)):
                self.outcome.count_private(reason)
                return None
            placed = self.validator.placed(item)
            if not isinstance(placed, ImportedRecord):
                return placed
            if private_sections.loses_text(placed.record.content):
                self.outcome.leave_out(where, LeftOut(private_sections.LEFT_OUT))
            may_claim = self._is_users_file and claims.speaks_for_the_user(placed)
            may_outdate = placed.record.origin == parts.REPOSITORY
            if self._expects_known and not (may_claim or may_outdate) and self._is_stored(tx, placed):
                self.outcome.skipped += 1
                return None
            checked = self.validator.sanitized(tx, placed)
            if self._is_users_file is False and claims.speaks_for_the_user(checked):
                claims.disown(checked)
                self.outcome.unclaimed += 1
            return checked
        except (InvalidInput, Forbidden) as error:
            self.outcome.fail(where, error)
            return None

    def _reason_to_keep_out(self, imported: ImportedRecord) -> Reason | None:
        content = imported.record.content
        if isinstance(content, str) and content and not private_sections.strip(content):
            return Reason.PRIVATE
        if imported.record.type == COMMIT and self._opt_outs.has(name_of_commit(str(content))):
            return Reason.REPEATS
        if imported.is_summary and self._opt_outs.has(
            name_of_session(str(imported.record.session_id)), even_for_import=True
        ):
            return Reason.SUMMARY
        return Reason.OPTED_OUT if self._opt_outs.markers.cover_past(imported.folder) else None

    # What the store knows

    def _is_stored(self, tx: Transaction, imported: ImportedRecord) -> bool:
        """Whether the store holds a record, and has nothing more to note about it."""
        if imported.on_change:
            slot = sources.find(tx, imported.record.ns, imported.slot) if imported.slot else None
            return bool(slot and slot.key and slot.stamp in (sources.MIRRORED, *imported.sources.values()))
        if self._upsert and imported.has_own_id:
            return False
        if _key_made_from(tx, imported.record.ns, imported.sources):
            return True
        if imported.is_summary and not self._copies:  # its project may have become known since
            return any(sources.holder(tx, name) for name in imported.sources)
        return imported.has_own_id and memories.namespace_of(tx, imported.record.id) is not None

    def _is_forgotten(self, tx: Transaction, imported: ImportedRecord) -> bool:
        if self._revive or not self._has_tombstones:
            return False
        record = imported.record
        if self._upsert and imported.has_own_id:
            stamps = [one.stamp for one in sources.tombstones_of(tx, sources.of_id(record.id))]
            return memories.by_id(tx, record.id) is None and any(one != tombstones.DELETED for one in stamps)
        here = [source for name in imported.sources if (source := sources.find(tx, record.ns, name))]
        if any(source.key for source in here):
            return False
        if self._upsert:
            here = [source for source in here if source.stamp != sources.LAPSED]
        elif expiry.has_expired(tx, record):
            return True
        if here or any(sources.tombstone(tx, name) for name in _unique_names(imported)):
            return True
        if imported.is_summary and record.session_id:
            return tombstones.has_forgotten_part(tx, record.session_id)
        # An export's session ids are the user's own, so another namespace may use the same one.
        is_unique = not imported.has_own_id
        return _is_in_a_session(record) and tombstones.is_cut_off(tx, record, is_unique=is_unique)

    # Inside the write

    def _store_batch(self, tx: Transaction, batch: _Batch) -> None:
        self._has_tombstones = sources.has_tombstones(tx)
        for where, item in batch:
            try:
                if isinstance(item, _Prepared):
                    self._store_record(tx, item.imported, item.draft)
                elif not self._dry_run:
                    writing.index_all(tx, self._unindexed)  # it may edit one of them
                    ns = self.validator.namespace("")
                    other_items.store(tx, item, ns, self._store, revive=self._revive)
            except (InvalidInput, Forbidden) as error:
                self.outcome.fail(where, error)
        writing.index_all(tx, self._unindexed)

    def _store_record(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> None:
        if outdated := None if self._dry_run else _outdated_copy(tx, imported):
            old, copy = outdated
            new = copies.updated(old, copy, draft.record)
            self._edit(tx, old, new, {name: getattr(new, name) for name in (*copies.SHOWN, "details")})
        elif self._is_stored(tx, imported):  # another process may have been quicker
            self.outcome.skipped += 1
            if self._is_users_file and not self._dry_run and claims.speaks_for_the_user(imported):
                writing.index_all(tx, self._unindexed)
                key = _key_made_from(tx, imported.record.ns, imported.sources)
                claims.claim(tx, imported.record, key, self._store.settings)
        elif self._is_forgotten(tx, imported):
            self.outcome.count_forgotten()
            if not (self._dry_run or imported.has_own_id) and _is_in_a_session(draft.record):
                tombstones.extend_to_copy(tx, draft.record, imported.sources, _unique_names(imported))
        elif self._dry_run:
            self._count_memory(tx, imported, draft.record)
        else:
            self._store_memory(tx, imported, draft)

    def _count_memory(self, tx: Transaction, imported: ImportedRecord, record: Record) -> None:
        """Count what `_store_memory` would do, and raise what it would raise."""
        writing.check_open(tx, record.ns)
        names = {(record.ns, source) for source in imported.sources}
        if self._earlier_state(tx, imported):
            self.outcome.updated += 1
        elif self._duplicate_of(tx, imported) or not self._seen_in_dry_run.isdisjoint(names):
            self.outcome.skipped += 1
        else:
            self.outcome.count_added(record)
        self._seen_in_dry_run |= names

    def _store_memory(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> None:
        record = draft.record
        if old := self._earlier_state(tx, imported):
            key = self._edit(tx, old, record, _changes_since_last_import(old, imported))
        elif duplicate_key := self._duplicate_of(tx, imported):
            key = duplicate_key
            self.outcome.skipped += 1
        elif self._upsert and (old := memories.by_id(tx, record.id)):
            key = self._edit(tx, old, record, _changes(old, record))
        else:
            key = self._insert(tx, imported, draft)
        for source, stamp in imported.sources.items():
            sources.put(tx, record.ns, source, stamp, key)

    def _edit(self, tx: Transaction, old: Record, new: Record, changes: dict[str, Any]) -> int:
        if changes:
            writing.check_may_change(old, self._store.scope)
        writing.index_all(tx, self._unindexed)  # `old` may be among them
        writing.edit(tx, old, self._store.settings, by=new, **changes)
        self.outcome.updated += 1
        return old.key

    def _insert(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> int:
        if draft.record.origin == minds.VAULT:  # `insert` lets these into a read-only Mind, for its own vault
            writing.check_open(tx, draft.record.ns)
        key = writing.insert(tx, draft, self._unindexed).key
        for former in {one.version: one for one in imported.history}.values():
            history.add(tx, replace(former, key=key))
        if imported.is_distilled:
            distilled.mark(tx, [key])
        if self._has_tombstones and (self._revive or self._upsert):
            for name in _unique_names(imported):
                sources.remove_tombstones(tx, name)
        self.outcome.count_added(draft.record)
        return key

    def _earlier_state(self, tx: Transaction, imported: ImportedRecord) -> Record | None:
        """The memory that an earlier import made of a record which has changed since."""
        if not (imported.on_change and imported.slot):
            return None
        key = _key_made_from(tx, imported.record.ns, [imported.slot])
        found = memories.by_keys(tx, [key]) if key else []
        if not found:
            return None
        # A note may have been matched to a memory with the same text that the user wrote.
        is_from_elsewhere = imported.on_change == "replace" and found[0].origin != imported.record.origin
        return None if is_from_elsewhere else found[0]

    def _duplicate_of(self, tx: Transaction, imported: ImportedRecord) -> int | None:
        """The key of the memory that the store has already for a record with no id to be known by."""
        record = imported.record
        if imported.has_own_id or record.is_turn or record.is_activity:
            return None
        if imported.on_change:  # its file may have been moved
            key = _key_made_from(tx, record.ns, _unique_names(imported))
            if key:
                return key
        duplicate = memories.duplicate_of(tx, record)
        return duplicate.key if duplicate else None


def _unique_names(imported: ImportedRecord) -> list[bytes]:
    """The names that stand for this record in every namespace."""
    record = imported.record
    names = [sources.of_id(record.id)] if imported.has_own_id else []
    if _is_in_a_session(record) or not imported.has_own_id:
        names += [name for name in imported.sources if name != imported.slot]
    if _is_in_a_session(record) and record.origin:
        names.append(tombstones.of_turn(record))
    return names


def _is_in_a_session(record: Record) -> bool:
    return record.is_turn or record.is_activity


def _key_made_from(tx: Transaction, ns: str, names: Iterable[bytes]) -> int | None:
    """The key of the memory that was made from any of these sources."""
    found = (sources.find(tx, ns, name) for name in names)
    return next((source.key for source in found if source and source.key), None)


def _outdated_copy(tx: Transaction, imported: ImportedRecord) -> tuple[Record, copies.Copy] | None:
    """The copy of a repository's file that a record has a later text for, unless that text was forgotten."""
    record = imported.record
    key = record.origin == parts.REPOSITORY and _key_made_from(tx, record.ns, imported.sources)
    for old in memories.by_keys(tx, [key]) if key else ():
        copy = copies.Copy.in_details(old)
        if copy and copies.outdates(record, [copy]):
            was_forgotten = any(sources.tombstone(tx, name) for name in imported.sources)
            return None if was_forgotten else (old, copy.of(old))
    return None


def _changes_since_last_import(old: Record, imported: ImportedRecord) -> dict[str, Any]:
    """The fields to set on a memory whose source has changed."""
    new = imported.record
    if imported.on_change == "replace":
        return {name: getattr(new, name) for name in _FROM_A_NOTE}
    lines = dict.fromkeys([*old.content.splitlines(), *new.content.splitlines()])
    return {"content": "\n".join(lines)}


def _changes(old: Record, new: Record) -> dict[str, Any]:
    """The fields that an upsert sets."""
    if old.origin == minds.VAULT and old.content == new.content:  # the rest is made from the file
        return {}
    if new.superseded_by == ELSEWHERE:
        new = replace(new, superseded_by=old.superseded_by)
    fields = asdict(new).items()
    return {
        name: value for name, value in fields if name not in _NOT_UPSERTED and value != getattr(old, name)
    }


def _characters_in(located: Located) -> int:
    _, item = located
    if isinstance(item, ImportedRecord):
        return len(item.record.content)
    return len(item.content) if isinstance(item, Event) else 0
