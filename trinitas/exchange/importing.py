"""Store what the readers give, once each, in short writes that other writers can come between."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from trinitas import redaction
from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange import forgotten, other_items
from trinitas.exchange.items import ImportedRecord, Item, LeftOut, Located, OtherItem
from trinitas.exchange.validation import PROVENANCE, Validator
from trinitas.git import project
from trinitas.memory import validation, writing
from trinitas.memory.lookup import ELSEWHERE
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.redaction import private_sections
from trinitas.sessions import digests
from trinitas.store import distilled, history, memories, minds, sources
from trinitas.store.database import Transaction

BATCH = 2000
BATCH_CHARACTERS = 1_000_000
MOST_FAILURES_KEPT = 10_000
MOST_PLACES_KEPT = 5
_ACTIVITY = "commands, edits and other activity, since TRINITAS_CAPTURE is not `all`"
_NOT_UPSERTED = ("key", "id", "version", "updated_at", *PROVENANCE)
_FROM_A_NOTE = ("content", "title", "type", "tags", "metadata", "status")


class Omissions(msgspec.Struct):
    """How much an import left out for one reason."""

    count: int = 0
    places: list[str] = []
    """The first few files or lines."""


class Imported(msgspec.Struct):
    """What an import did."""

    added: int = 0
    updated: int = 0
    skipped: int = 0
    forgotten: int = 0
    """How many of the skipped records had been forgotten."""
    private: int = 0
    """How many of the skipped records were said during an opt-out, or are all inside `<private>` tags."""
    failed: int = 0
    failures: list[str] = []
    left_out: dict[str, Omissions] = {}
    """What the files hold that is not meant to be stored, by the reason."""
    namespaces: Counter[str] = msgspec.field(default_factory=Counter)
    """Where the added ones went."""
    types: Counter[str] = msgspec.field(default_factory=Counter)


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
        place: str | None = None,
    ) -> None:
        """Prepare to import into `store`.

        `into` overrides the records' namespaces. `dry_run` only counts. `upsert` edits a memory whose id is
        known, and `revive` lets forgotten records come back. `place` is for the digests of sessions that
        name no folder.
        """
        self.outcome = Imported()
        self._store = store
        self._validator = Validator(store, into)
        self._dry_run, self._upsert, self._revive = dry_run, upsert, revive
        self._expects_known = True
        """Looking a record up before it is prepared pays only while many turn out to be known."""
        self._has_tombstones = True
        self._place = place
        self._sessions: dict[tuple[str, str], str | None] = {}
        """The namespace and id of each session that a transcript gave, with its place."""
        self._unindexed: list[writing.Draft] = []
        self._seen_in_dry_run: set[tuple[str, bytes]] = set()

    def run(self, items: Iterable[Located]) -> Imported:
        """Import the items. One that is wrong is counted as failed, and the others are still stored."""
        self._store.scope.check_writable()
        for batch in _batches(items):
            skipped_before = self.outcome.skipped
            prepared = self._prepare(batch)
            if prepared:
                with self._transaction_for(prepared) as tx:
                    self._store_batch(tx, prepared)
            self._expects_known = self.outcome.skipped > skipped_before
        if not self._dry_run:
            self._refresh_digests()
        return self.outcome

    def run_all_or_nothing(self, items: Iterable[Located]) -> Imported:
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

    def _refresh_digests(self) -> None:
        for (ns, session_id), place in self._sessions.items():
            with contextlib.suppress(Forbidden, InvalidInput):  # its turns were refused, and reported, too
                digests.refresh(self._store, ns, validation.name(session_id, "session_id"), place)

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

    def _transaction_for(self, batch: _Batch) -> contextlib.AbstractContextManager[Transaction]:
        if self._dry_run:
            return self._store.read()
        return self._store.write(bulk=True, within=self._only_namespace(batch))

    def _only_namespace(self, batch: _Batch) -> str | None:
        """The one namespace that a batch from a transcript adds to. Other imports may reach further."""
        if self._revive or self._upsert:
            return None
        namespaces = set()
        for _, item in batch:
            if not isinstance(item, _Prepared):
                return None
            if item.imported.has_own_id or not item.imported.is_from_transcript:
                return None
            namespaces.add(item.imported.record.ns)
        return namespaces.pop() if len(namespaces) == 1 else None

    def _check(self, tx: Transaction, where: str, item: Item) -> ImportedRecord | OtherItem | None:
        """The item as it may be stored, or None if it is wrong, private or stored already."""
        if isinstance(item, LeftOut):
            self._leave_out(where, item)
            return None
        try:
            if isinstance(item, ImportedRecord) and self._is_private(item):
                self.outcome.skipped += 1
                self.outcome.private += 1
                return None
            if isinstance(item, ImportedRecord) and not self._is_captured(item):
                self._leave_out(where, LeftOut(_ACTIVITY))
                return None
            placed = self._validator.placed(item)
            if not isinstance(placed, ImportedRecord):
                return placed
            if placed.is_from_transcript and placed.record.session_id:
                session = (placed.record.ns, placed.record.session_id)
                if session not in self._sessions:
                    self._sessions[session] = self._place_of(placed.folder)
            if self._expects_known and self._is_stored(tx, placed):
                self.outcome.skipped += 1
                return None
            return self._validator.sanitized(tx, placed)
        except (InvalidInput, Forbidden) as error:
            self._fail(where, error)
            return None

    def _is_private(self, imported: ImportedRecord) -> bool:
        content = imported.record.content
        if isinstance(content, str) and content and not private_sections.strip(content):
            return True
        return imported.is_from_transcript and self._validator.is_opted_out(imported)

    def _is_captured(self, imported: ImportedRecord) -> bool:
        is_activity = imported.is_from_transcript and imported.record.is_activity
        return not is_activity or self._store.settings.capture == "all"

    def _place_of(self, folder: str | None) -> str | None:
        """The place for a session's digest: its folder, unless that is in a git project."""
        return project.place_of(folder) if folder and not project.around(folder) else self._place

    def _leave_out(self, where: str, item: LeftOut) -> None:
        if not item.number:
            return
        omissions = self.outcome.left_out.setdefault(item.reason, Omissions())
        omissions.count += item.number
        if len(omissions.places) < MOST_PLACES_KEPT and where not in omissions.places:
            omissions.places.append(where)

    def _fail(self, where: str, cause: object) -> None:
        self.outcome.failed += 1
        if len(self.outcome.failures) < MOST_FAILURES_KEPT:
            self.outcome.failures.append(f"{where}: {redaction.redact(str(cause)[:500])}")

    # What the store knows

    def _is_stored(self, tx: Transaction, imported: ImportedRecord) -> bool:
        """Whether the store holds a record, and has nothing more to note about it."""
        if imported.on_change:
            slot = sources.find(tx, imported.record.ns, imported.slot) if imported.slot else None
            return bool(slot and slot.key and slot.stamp in imported.sources.values())
        if self._upsert and imported.has_own_id:
            return False
        if _key_made_from(tx, imported.record.ns, imported.sources):
            return True
        return imported.has_own_id and memories.namespace_of(tx, imported.record.id) is not None

    def _is_forgotten(self, tx: Transaction, imported: ImportedRecord) -> bool:
        if self._revive or not self._has_tombstones:
            return False
        record = imported.record
        if self._upsert and imported.has_own_id:
            return memories.by_id(tx, record.id) is None and forgotten.was_forgotten_by_id(tx, record.id)
        here = [source for name in imported.sources if (source := sources.find(tx, record.ns, name))]
        if any(source.key for source in here):
            return False
        if self._upsert:
            here = [source for source in here if source.stamp != sources.LAPSED]
        return bool(here) or forgotten.is_forgotten(tx, imported)

    # Inside the write

    def _store_batch(self, tx: Transaction, batch: _Batch) -> None:
        self._has_tombstones = sources.has_tombstones(tx)
        for where, item in batch:
            try:
                if isinstance(item, _Prepared):
                    self._store_record(tx, item.imported, item.draft)
                elif not self._dry_run:
                    writing.index_all(tx, self._unindexed)  # it may edit one of them
                    ns = self._validator.namespace("")
                    other_items.store(tx, item, ns, self._store.settings, revive=self._revive)
            except (InvalidInput, Forbidden) as error:
                self._fail(where, error)
        writing.index_all(tx, self._unindexed)

    def _store_record(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> None:
        if self._is_stored(tx, imported):  # another process may have been quicker
            self.outcome.skipped += 1
        elif self._is_forgotten(tx, imported):
            self.outcome.skipped += 1
            self.outcome.forgotten += 1
            if not self._dry_run:
                forgotten.extend_to_copies(tx, imported)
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
            self._count_added(record)
        self._seen_in_dry_run |= names

    def _store_memory(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> None:
        record = draft.record
        if old := self._earlier_state(tx, imported):
            key = self._edit(tx, old, _changes_since_last_import(old, imported))
        elif duplicate_key := self._duplicate_of(tx, imported):
            key = duplicate_key
            if imported.stand_in:
                sources.remove(tx, record.ns, imported.stand_in)
            self.outcome.skipped += 1
        elif self._upsert and (old := memories.by_id(tx, record.id)):
            key = self._edit(tx, old, _changes(old, record))
        else:
            key = self._insert(tx, imported, draft)
        for source, stamp in imported.sources.items():
            sources.put(tx, record.ns, source, stamp, key)

    def _edit(self, tx: Transaction, old: Record, changes: dict[str, Any]) -> int:
        writing.index_all(tx, self._unindexed)  # `old` may be among them
        writing.edit(tx, old, self._store.settings, **changes)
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
            for name in forgotten.unique_names(imported):
                sources.remove_tombstones(tx, name)
        self._count_added(draft.record)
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
        if imported.stand_in:
            return _key_made_from(tx, record.ns, [imported.stand_in])
        if imported.has_own_id or record.is_turn or record.is_activity:
            return None
        if imported.on_change:  # its file may have been moved
            key = _key_made_from(tx, record.ns, forgotten.unique_names(imported))
            if key:
                return key
        duplicate = memories.duplicate_of(tx, record)
        return duplicate.key if duplicate else None

    def _count_added(self, record: Record) -> None:
        self.outcome.added += 1
        self.outcome.namespaces[record.ns] += 1
        self.outcome.types[record.type] += 1


def _key_made_from(tx: Transaction, ns: str, names: Iterable[bytes]) -> int | None:
    """The key of the memory that was made from any of these sources."""
    found = (sources.find(tx, ns, name) for name in names)
    return next((source.key for source in found if source and source.key), None)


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


def _batches(items: Iterable[Located]) -> Iterator[list[Located]]:
    batch: list[Located] = []
    size = 0
    for where, item in items:
        batch.append((where, item))
        size += len(item.record.content) if isinstance(item, ImportedRecord) else 0
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch
