"""Take memories out of the store, with what depends on them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.memory import layers
from trinitas.memory.forgetting import tombstones
from trinitas.memory.lessons import support
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import QUOTATION, SESSION, Record
from trinitas.search import indexing
from trinitas.store import links, memories, namespaces, runs, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

BATCH = 2000


class Plan(NamedTuple):
    """The keys of the memories that are removed together."""

    named: Sequence[int]
    dependants: Sequence[int] = ()
    """Those that go only because they were made from the others."""

    @property
    def keys(self) -> list[int]:
        return [*self.named, *self.dependants]


Planner = Callable[[Transaction, list[int]], Plan]


def alone(tx: Transaction, keys: list[int]) -> Plan:
    """Plan to remove these memories and no others."""
    return Plan(keys)


def with_all_derived(tx: Transaction, keys: list[int]) -> Plan:
    """Plan to remove these memories, their notes and everything that was made from their text."""
    # A handoff's earlier states are in effect its history.
    named = keys + links.predecessors(tx, keys, Filter.in_any_state(types=("handoff",)))
    return _with_dependants(tx, named, (links.DERIVED_FROM, links.NOTE_ON), Filter.in_any_state())


def as_dependants(tx: Transaction, keys: list[int]) -> Plan:
    """As `with_all_derived`, for memories that nobody named. A digest among them may be written again."""
    return Plan((), with_all_derived(tx, keys).keys)


def with_derived_of(*types: str) -> Planner:
    """A planner that removes memories, their notes, and the memories of these types made from them."""

    def plan(tx: Transaction, keys: list[int]) -> Plan:
        named = links.with_dependants(tx, keys, (links.NOTE_ON,))
        return _with_dependants(
            tx, named, (links.DERIVED_FROM,), Filter.in_any_state(types=(*types, QUOTATION))
        )

    return plan


def _with_dependants(tx: Transaction, named: list[int], relations: tuple[str, ...], wanted: Filter) -> Plan:
    """Plan to remove these memories, what points at them, and the lessons that rest on all that alone."""
    reached = links.with_dependants(tx, named, (*relations, links.SUPPORTS), wanted)
    if unsupported := support.resting_only_on(tx, reached):
        reached = links.with_dependants(tx, reached + unsupported, (*relations, links.SUPPORTS), wanted)
    return Plan(named, reached[len(named) :])


def remove_matching(store: ScopedStore, wanted: Filter, planner: Planner, stamp: str | None) -> list[str]:
    """Remove the memories that pass a filter, in short writes, and return their ids.

    Each write checks the filter again and finds the dependants itself. So a memory that was just changed to
    no longer match stays, and a summary that was just made goes with its source.
    """
    with store.read() as tx:
        keys = memories.keys(tx, wanted)
    return _remove_in_batches(store, keys, wanted, planner, stamp)


def remove_all(store: ScopedStore, keys: list[int]) -> int:
    """Remove these copies of files and nothing else, in short writes, and return how many were removed."""
    return len(_remove_in_batches(store, keys, Filter.in_any_state(), alone, sources.LAPSED))


def remove_repeats(store: ScopedStore, keys: list[int]) -> list[str]:
    """Remove memories that go only because they repeat others, in short writes, and return their ids."""
    return _remove_in_batches(store, keys, Filter.in_any_state(), as_dependants, None)


def remove_runs(tx: Transaction, ids: Sequence[str]) -> None:
    """Forget some unfinished runs."""
    for id in ids:
        runs.delete(tx, id)
        sources.add_tombstone(tx, sources.of_id(id))
    tx.schedule_erasure()


def _remove_in_batches(
    store: ScopedStore, keys: list[int], wanted: Filter, planner: Planner, stamp: str | None
) -> list[str]:
    removed = []
    for start in range(0, len(keys), BATCH):
        with store.write() as tx:
            still_matching = memories.keys(tx, replace(wanted, keys=keys[start : start + BATCH]))
            removed += remove(tx, planner(tx, still_matching), stamp)
        store.yield_to_writers()
    return removed


def remove_with_sources(tx: Transaction, records: list[Record]) -> None:
    """Remove memories and leave no tombstone, so that the same text may be stored again."""
    sync_tables.note_reason(tx, [record.key for record in records], sync_tables.WITHDRAWN)
    for record in records:
        for name in sources.of_memory(tx, record.key):
            sources.remove(tx, record.ns, name)
    remove(tx, Plan([record.key for record in records]), sources.LAPSED)


def remove(tx: Transaction, plan: Plan, stamp: str | None = None) -> list[str]:
    """Carry out a plan, and return the ids of the memories that it removed.

    `stamp` goes on their tombstones. With `sources.LAPSED` they do not count as forgotten: they are not
    withdrawn from a team, and an export can bring them back.
    """
    if not plan.keys:
        return []
    layers.reopen(tx, plan.dependants)
    support.reopen(tx, plan.dependants)
    if stamp != sources.LAPSED:
        support.spend(tx, plan.named)
    indexing.remove(tx, plan.keys)
    removed, dependants = [], set(plan.dependants)
    for key in plan.keys:
        for record in memories.by_keys(tx, [key]):  # one at a time, since each may be large
            if record.type == SESSION and key in dependants:
                sources.set_stamp(tx, key, sources.REWRITABLE)
            _leave_tombstones(tx, record, stamp)
            memories.delete(tx, key)
            removed.append(record.id)
    namespaces.remove_unused(tx)
    tx.schedule_erasure()
    return removed


def _leave_tombstones(tx: Transaction, record: Record, stamp: str | None) -> None:
    """Stamp the sources of a memory that is about to go, and unless it only lapsed, leave its tombstones."""
    if stamp == sources.LAPSED:
        sources.set_stamp(tx, record.key, stamp)
        return
    if stamp and (record.is_turn or record.is_activity):
        sources.set_stamp(tx, record.key, stamp)
    elif stamp == tombstones.DELETED:  # or another machine would take its source for a forgotten one
        for name, old in sources.of_memory(tx, record.key).items():
            is_imported = name[:1] in (sources.FOREIGN, sources.EXPORT)
            if is_imported and old not in (sources.MIRRORED, sources.REWRITABLE):
                sources.put(tx, record.ns, name, stamp, record.key)
    if record.type in ("review", "conclusion") and stamp != tombstones.DELETED:
        for id in runs.ending_in(tx, record.key):  # a backup may have the run from before it ended
            sources.add_tombstone(tx, sources.of_id(id))
    tombstones.add(tx, record, stamp)
