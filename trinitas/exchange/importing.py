"""Store what the readers give, once each, in short writes that other writers can come between."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange.admission import ID, PROVENANCE, Admission
from trinitas.exchange.items import Companion, ImportedRecord, Item, Located, PendingLink, Tombstone
from trinitas.memory import redaction, writing
from trinitas.memory.core import ELSEWHERE, Core
from trinitas.records import Record
from trinitas.store import distilled, history, links, memories, minds, runs, sources
from trinitas.store.database import Transaction
from trinitas.store.minds import Mind

BATCH = 2000
BATCH_CHARACTERS = 1_000_000
MOST_FAILURES_KEPT = 10_000
_NOT_UPSERTED = ("key", "id", "version", "updated_at", *PROVENANCE)


class Imported(msgspec.Struct):
    added: int = 0
    updated: int = 0
    skipped: int = 0
    forgotten: int = 0
    """Of the skipped, those that were imported once and then forgotten."""
    failed: int = 0
    failures: list[str] = []
    namespaces: Counter[str] = msgspec.field(default_factory=Counter)
    """Where the added ones went."""


class _Ready(NamedTuple):
    arrival: ImportedRecord
    draft: writing.Draft


class Importer:
    def __init__(
        self,
        memory: Core,
        *,
        into: str | None = None,
        dry_run: bool = False,
        upsert: bool = False,
        revive: bool = False,
    ) -> None:
        """`into` overrides the records' namespaces. `upsert` edits a memory whose id is known, and `revive`
        lets forgotten records come back."""
        self.outcome = Imported()
        self._memory, self._scope = memory, memory.scope
        self._admission = Admission(memory, into)
        self._dry_run, self._upsert, self._revive = dry_run, upsert, revive or upsert
        self._expects_known = True
        """Looking a record up before it is prepared pays only while many turn out to be known."""
        self._unindexed: list[writing.Draft] = []
        self._rehearsed: set[tuple[str, bytes]] = set()

    def run(self, items: Iterable[Located]) -> Imported:
        self._scope.check_writable()
        engine = self._memory.engine
        for batch in _batches(items):
            skipped_before = self.outcome.skipped
            with engine.database.read() as tx:
                checked = [(where, one) for where, item in batch if (one := self._prepared(tx, where, item))]
            # One stage at a time for the whole batch, which the processor's caches reward.
            ready = [
                (where, _Ready(one, writing.analysed(one.record)) if isinstance(one, ImportedRecord) else one)
                for where, one in checked
            ]
            if ready:
                with engine.database.read() if self._dry_run else engine.database.write(roomy=True) as tx:
                    for place, thing in ready:
                        self._store(tx, place, thing)
                    writing.index_all(tx, self._unindexed)
            self._expects_known = self.outcome.skipped > skipped_before
        if engine.backlog is not None:
            engine.backlog.nudge()
        return self.outcome

    def _fail(self, where: str, cause: object) -> None:
        self.outcome.failed += 1
        if len(self.outcome.failures) < MOST_FAILURES_KEPT:
            self.outcome.failures.append(f"{where}: {redaction.redact(str(cause)[:500])}")

    def _prepared(self, tx: Transaction, where: str, item: Item) -> ImportedRecord | Companion | None:
        """The slow work, which is done before the write begins. None if there is nothing to store."""
        try:
            placed = self._admission.placed(item)
            if not isinstance(placed, ImportedRecord):
                return placed
            if self._expects_known and self._is_known(tx, placed):
                return None
            return self._admission.made_safe(tx, placed)
        except (InvalidInput, Forbidden) as error:
            self._fail(where, error)
            return None

    def _is_known(self, tx: Transaction, arrival: ImportedRecord) -> bool:
        """If so, it is counted as skipped."""
        record = arrival.record
        if self._upsert and arrival.has_own_id:
            return False
        found = [one for source in arrival.sources if (one := sources.find(tx, record.ns, source))]
        if arrival.grows and found and found[0].key and found[0].stamp not in arrival.sources.values():
            return False
        is_there = any(one.key for one in found) or (arrival.has_own_id and memories.has_id(tx, record.id))
        if not (is_there or (found and not self._revive)):
            return False
        self.outcome.skipped += 1
        self.outcome.forgotten += not is_there
        return True

    def _store(self, tx: Transaction, where: str, one: _Ready | Companion) -> None:
        try:
            if not isinstance(one, _Ready):
                if not self._dry_run:
                    self._store_companion(tx, one)
            elif not self._is_known(tx, one.arrival):  # another process may have been quicker
                (self._rehearse if self._dry_run else self._store_memory)(tx, *one)
        except (InvalidInput, Forbidden) as error:
            self._fail(where, error)

    def _rehearse(self, tx: Transaction, arrival: ImportedRecord, draft: writing.Draft) -> None:
        writing.check_open(tx, draft.record.ns)
        names = {(draft.record.ns, source) for source in arrival.sources}
        if self._equal_of(tx, arrival, draft.record) or not self._rehearsed.isdisjoint(names):
            self.outcome.skipped += 1
        elif self._earlier_state(tx, arrival):
            self.outcome.updated += 1
        elif self._upsert and (old := memories.by_id(tx, draft.record.id)) and _changes(old, draft.record):
            writing.check_editable(tx, old)
        else:
            self._count_added(draft.record)
        self._rehearsed |= names

    def _store_memory(self, tx: Transaction, arrival: ImportedRecord, draft: writing.Draft) -> None:
        record = draft.record
        key: int | None
        if old := self._earlier_state(tx, arrival):
            writing.index_all(tx, self._unindexed)
            lines = dict.fromkeys([*old.content.splitlines(), *record.content.splitlines()])
            key = writing.edit(tx, old, self._memory.settings, content="\n".join(lines)).key
            self.outcome.updated += 1
        elif equal := self._equal_of(tx, arrival, record):
            key = equal.key
            if arrival.stand_in:
                sources.drop(tx, record.ns, arrival.stand_in)
            self.outcome.skipped += 1
        elif self._upsert and (old := memories.by_id(tx, record.id)):
            writing.index_all(tx, self._unindexed)
            key = writing.edit(tx, old, self._memory.settings, **_changes(old, record)).key
            self.outcome.updated += 1
        else:
            if record.origin == minds.VAULT:  # only the vault itself may write past this
                writing.check_open(tx, record.ns)
            key = writing.insert(tx, draft, self._unindexed).key
            for former in {one.version: one for one in arrival.history}.values():
                history.keep(tx, replace(former, key=key))
            if arrival.is_distilled:
                distilled.mark(tx, [key])
            self._count_added(record)
        for source, stamp in arrival.sources.items():
            sources.put(tx, record.ns, source, stamp, key)

    def _earlier_state(self, tx: Transaction, arrival: ImportedRecord) -> Record | None:
        source = sources.find(tx, arrival.record.ns, next(iter(arrival.sources))) if arrival.grows else None
        return memories.by_keys(tx, [source.key])[0] if source and source.key else None

    def _equal_of(self, tx: Transaction, arrival: ImportedRecord, record: Record) -> sources.Source | None:
        """What the store has already of a record that has no id to be known by."""
        if arrival.stand_in:
            return sources.find(tx, record.ns, arrival.stand_in)
        twin = None if arrival.has_own_id or record.is_turn else memories.twin(tx, record)
        return sources.Source(None, twin.key) if twin else None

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
                sources.put(tx, *item, None)
        elif isinstance(item, Mind):
            if minds.find(tx, item.ns) is None:  # no file gets to choose a folder to be read
                minds.put(tx, Mind(item.ns, read_only=item.read_only and self._scope.allowed is None))
        elif not runs.is_taken(tx, item.id) and (not item.outcome or self._key_of(tx, item.outcome)):
            runs.put(tx, item)

    def _key_of(self, tx: Transaction, name: str | bytes) -> int | None:
        if isinstance(name, bytes):
            source = sources.find(tx, self._admission.ns(""), name)
            return source.key if source else None
        record = memories.by_id(tx, name) if ID.fullmatch(name) else None
        return record.key if record and self._scope.sees(record.ns) else None


def _changes(old: Record, new: Record) -> dict[str, Any]:
    if old.origin == minds.VAULT and old.content == new.content:  # the rest is made from the file
        return {}
    had = asdict(old)
    new = replace(new, superseded_by=old.superseded_by) if new.superseded_by == ELSEWHERE else new
    return {
        name: value for name, value in asdict(new).items() if name not in _NOT_UPSERTED and value != had[name]
    }


def _batches(items: Iterable[Located]) -> Iterator[list[Located]]:
    batch: list[Located] = []
    size = 0
    for located in items:
        batch.append(located)
        size += len(located[1].record.content) if isinstance(located[1], ImportedRecord) else 0
        if len(batch) == BATCH or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch
