"""Take memories out of the store."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from trinitas import times
from trinitas.records import SESSION
from trinitas.search import indexing
from trinitas.store import erasure, memories, namespaces, sources
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

BATCH = 2000
LONGEST_RETENTION_DAYS = 100_000


def remove(database: Database, keys: Sequence[int], *, lapsed: bool = False) -> int:
    """The last keys go first. What was derived from others comes last, so an interruption strands none.

    Memories that have `lapsed` by age are not withdrawn from a team, as forgotten ones are.
    """
    removed = 0
    for end in range(len(keys), 0, -BATCH):
        with database.write() as tx:
            some = keys[max(end - BATCH, 0) : end]
            sources.mark_lapsed(tx, some if lapsed else ())
            removed += remove_within(tx, some)
        database.give_way()
    return removed


def remove_within(tx: Transaction, keys: Sequence[int]) -> int:
    removed = 0
    for key in keys:
        indexing.remove(tx, key)
        removed += memories.delete(tx, key)
    namespaces.drop_unused(tx)
    erasure.owe(tx)
    return removed


def past_retention(tx: Transaction, within: Sequence[str] | None, days: float | None) -> list[int]:
    """Old turns and the summaries that quote them, but for those that are pinned."""
    if not days:
        return []
    until = times.now() - timedelta(min(days, LONGEST_RETENTION_DAYS))
    old = Filter.in_any_state(within, pinned=False, until=until)
    return memories.keys(tx, replace(old, turns=True)) + memories.keys(tx, replace(old, types=(SESSION,)))
