"""Take memories out of the store, with what depends on them."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.memory import layers
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION
from trinitas.search import indexing
from trinitas.store import links, memories, namespaces, sources
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

BATCH = 2000
LONGEST_RETENTION_DAYS = 100_000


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
    return Plan(named, links.with_dependants(tx, named, (links.DERIVED_FROM, links.NOTE_ON))[len(named) :])


def with_derived_of(*types: str) -> Planner:
    """A planner that removes memories, their notes, and the memories of these types made from them."""

    def plan(tx: Transaction, keys: list[int]) -> Plan:
        named = links.with_dependants(tx, keys, (links.NOTE_ON,))
        reached = links.with_dependants(tx, named, (links.DERIVED_FROM,), Filter.in_any_state(types=types))
        return Plan(named, reached[len(named) :])

    return plan


def remove_matching(store: ScopedStore, wanted: Filter, planner: Planner, *, lapsed: bool = False) -> int:
    """Remove the memories that pass a filter, in short writes, and return how many were removed.

    Each write checks the filter again and finds the dependants itself. So a memory that was just changed to
    no longer match stays, and a summary that was just made goes with its source.
    """
    with store.read() as tx:
        keys = memories.keys(tx, wanted)
    return _remove_in_batches(store, keys, wanted, planner, lapsed)


def remove_all(store: ScopedStore, keys: list[int]) -> int:
    """Remove these memories and no others, in short writes."""
    return _remove_in_batches(store, keys, Filter.in_any_state(), alone, lapsed=False)


def _remove_in_batches(
    store: ScopedStore, keys: list[int], wanted: Filter, planner: Planner, lapsed: bool
) -> int:
    removed = 0
    for start in range(0, len(keys), BATCH):
        with store.write() as tx:
            still_matching = memories.keys(tx, replace(wanted, keys=keys[start : start + BATCH]))
            removed += remove(tx, planner(tx, still_matching), lapsed=lapsed)
        store.yield_to_writers()
    return removed


def remove(tx: Transaction, plan: Plan, *, lapsed: bool = False) -> int:
    """Carry out a plan. Memories that have `lapsed` by age are not withdrawn from a team."""
    if not plan.keys:
        return 0
    layers.reopen(tx, plan.dependants)
    if lapsed:
        sources.mark_lapsed(tx, plan.keys)
    indexing.remove(tx, plan.keys)
    removed = sum(memories.delete(tx, key) for key in plan.keys)
    namespaces.remove_unused(tx)
    tx.schedule_erasure()
    return removed


def remove_old_turns(store: ScopedStore, within: Namespaces) -> int:
    """Remove the turns and session summaries that are past their retention, unless they are pinned."""
    days = store.settings.turn_retention_days
    if not days:
        return 0
    until = times.now() - timedelta(min(days, LONGEST_RETENTION_DAYS))
    old = Filter.in_any_state(within, pinned=False, until=until)
    # Summaries first: they quote turns, and an interruption must not leave them behind.
    summaries = remove_matching(store, replace(old, types=(SESSION,)), alone, lapsed=True)
    return summaries + remove_matching(store, replace(old, turns=True), alone, lapsed=True)
