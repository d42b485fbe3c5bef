"""Store what the readers give, once each, in short writes that other writers can come between."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange.items import Companion, ImportedRecord, Item, Located, PendingLink, Tombstone
from trinitas.exchange.validation import ID, PROVENANCE, Validator
from trinitas.memory import redaction, writing
from trinitas.memory.lookup import ELSEWHERE
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.store import distilled, history, links, memories, minds, runs, sources
from trinitas.store.database import Transaction
from trinitas.store.minds import Mind

BATCH = 2000
BATCH_CHARACTERS = 1_000_000
MOST_FAILURES_KEPT = 10_000
_NOT_UPSERTED = ("key", "id", "version", "updated_at", *PROVENANCE)


class Imported(msgspec.Struct):
    """What an import did."""

    added: int = 0
    updated: int = 0
    skipped: int = 0
    forgotten: int = 0
    """How many of the skipped records were skipped because they had been forgotten."""
    failed: int = 0
    failures: list[str] = []
    namespaces: Counter[str] = msgspec.field(default_factory=Counter)
    """Where the added ones went."""


class _Prepared(NamedTuple):
    imported: ImportedRecord
    draft: writing.Draft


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
    ) -> None:
        """Prepare to import into `store`.

        `into` overrides the records' namespaces. `dry_run` only counts. `upsert` edits a memory whose id is
        known, and `revive` lets forgotten records come back.
        """
        self.outcome = Imported()
        self._store = store
        self._validator = Validator(store, into)
        self._dry_run, self._upsert, self._revive = dry_run, upsert, revive or upsert
        self._expects_known = True
        """Looking a record up before it is prepared pays only while many turn out to be known."""
        self._unindexed: list[writing.Draft] = []
        self._seen_in_dry_run: set[tuple[str, bytes]] = set()

    def run(self, items: Iterable[Located]) -> Imported:
        """Import the items. One that is wrong is counted as failed, and the others are still stored."""
        self._store.scope.check_writable()
        for batch in _batches(items):
            skipped_before = self.outcome.skipped
            if prepared := self._prepare(batch):
                with self._store.read() if self._dry_run else self._store.write(bulk=True) as tx:
                    for where, item in prepared:
                        self._store_item(tx, where, item)
                    writing.index_all(tx, self._unindexed)
            self._expects_known = self.outcome.skipped > skipped_before
        return self.outcome

    def _prepare(self, batch: list[Located]) -> list[tuple[str, _Prepared | Companion]]:
        """Do the slow work before the write begins. Each stage takes the whole batch, which is faster."""
        with self._store.read() as tx:
            checked = [(where, self._check(tx, where, item)) for where, item in batch]
        return [
            (
                where,
                _Prepared(item, writing.analysed(item.record)) if isinstance(item, ImportedRecord) else item,
            )
            for where, item in checked
            if item is not None
        ]

    def _check(self, tx: Transaction, where: str, item: Item) -> ImportedRecord | Companion | None:
        """The item as it may be stored, or None if it is wrong or known already."""
        try:
            placed = self._validator.placed(item)
            if not isinstance(placed, ImportedRecord):
                return placed
            if self._expects_known and self._skip_if_known(tx, placed):
                return None
            return self._validator.sanitized(tx, placed)
        except (InvalidInput, Forbidden) as error:
            self._fail(where, error)
            return None

    def _fail(self, where: str, cause: object) -> None:
        self.outcome.failed += 1
        if len(self.outcome.failures) < MOST_FAILURES_KEPT:
            self.outcome.failures.append(f"{where}: {redaction.redact(str(cause)[:500])}")

    def _skip_if_known(self, tx: Transaction, imported: ImportedRecord) -> bool:
        """Count a record as skipped, and return True, if the store has it or has forgotten it."""
        record = imported.record
        if self._upsert and imported.has_own_id:
            return False
        found = [one for source in imported.sources if (one := sources.find(tx, record.ns, source))]
        has_grown = (
            imported.grows and found and found[0].key and found[0].stamp not in imported.sources.values()
        )
        if has_grown:
            return False
        is_stored = any(one.key for one in found)
        if imported.has_own_id and not is_stored:
            is_stored = memories.namespace_of(tx, record.id) is not None
        is_forgotten = bool(found) and not is_stored and not self._revive
        self.outcome.skipped += is_stored or is_forgotten
        self.outcome.forgotten += is_forgotten
        return is_stored or is_forgotten

    def _store_item(self, tx: Transaction, where: str, item: _Prepared | Companion) -> None:
        try:
            if not isinstance(item, _Prepared):
                if not self._dry_run:
                    self._store_companion(tx, item)
            elif self._skip_if_known(tx, item.imported):  # another process may have been quicker
                return
            elif self._dry_run:
                self._count_memory(tx, item.imported, item.draft.record)
            else:
                self._store_memory(tx, item.imported, item.draft)
        except (InvalidInput, Forbidden) as error:
            self._fail(where, error)

    def _count_memory(self, tx: Transaction, imported: ImportedRecord, record: Record) -> None:
        """Count what `_store_memory` would do, and raise what it would raise."""
        writing.check_open(tx, record.ns)
        names = {(record.ns, source) for source in imported.sources}
        if self._duplicate_of(tx, imported, record) or not self._seen_in_dry_run.isdisjoint(names):
            self.outcome.skipped += 1
        elif self._earlier_state(tx, imported):
            self.outcome.updated += 1
        elif self._upsert and (old := memories.by_id(tx, record.id)) and _changes(old, record):
            writing.check_editable(tx, old)
        else:
            self._count_added(record)
        self._seen_in_dry_run |= names

    def _store_memory(self, tx: Transaction, imported: ImportedRecord, draft: writing.Draft) -> None:
        record = draft.record
        key: int | None
        if old := self._earlier_state(tx, imported):
            lines = dict.fromkeys([*old.content.splitlines(), *record.content.splitlines()])
            key = self._edit(tx, old, {"content": "\n".join(lines)})
        elif duplicate := self._duplicate_of(tx, imported, record):
            key = duplicate.key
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
        self._count_added(draft.record)
        return key

    def _earlier_state(self, tx: Transaction, imported: ImportedRecord) -> Record | None:
        """The memory that an earlier import made of a record that grows."""
        if not imported.grows:
            return None
        source = sources.find(tx, imported.record.ns, next(iter(imported.sources)))
        return memories.by_keys(tx, [source.key])[0] if source and source.key else None

    def _duplicate_of(
        self, tx: Transaction, imported: ImportedRecord, record: Record
    ) -> sources.Source | None:
        """What the store has already of a record that has no id to be known by."""
        if imported.stand_in:
            return sources.find(tx, record.ns, imported.stand_in)
        if imported.has_own_id or record.is_turn:
            return None
        duplicate = memories.duplicate_of(tx, record)
        return sources.Source(None, duplicate.key) if duplicate else None

    def _count_added(self, record: Record) -> None:
        self.outcome.added += 1
        self.outcome.namespaces[record.ns] += 1

    def _store_companion(self, tx: Transaction, item: Companion) -> None:
        if isinstance(item, PendingLink):
            source, target = self._key_of(tx, item.source), self._key_of(tx, item.target)
            if source and target and source != target:
                links.add(tx, source, target, item.relation)
        elif isinstance(item, Tombstone):
            if sources.find(tx, item.ns, item.source) is None:
                sources.put(tx, item.ns, item.source, item.stamp, None)
        elif isinstance(item, Mind):
            if minds.find(tx, item.ns) is None:  # with no folder: a file must not choose one to be read
                minds.put(tx, Mind(item.ns, read_only=item.read_only and tx.visible is None))
        elif not runs.is_taken(tx, item.id) and (not item.outcome or self._key_of(tx, item.outcome)):
            runs.put(tx, item)

    def _key_of(self, tx: Transaction, name: str | bytes) -> int | None:
        """The key of the memory with this id, or from this source."""
        found: sources.Source | Record | None = None
        if isinstance(name, bytes):
            found = sources.find(tx, self._validator.namespace(""), name)
        elif ID.fullmatch(name):
            found = memories.by_id(tx, name)
        return found.key if found else None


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
