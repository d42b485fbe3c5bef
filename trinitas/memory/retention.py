"""Let old talk and activity expire, and keep all that was made from them.

Expiry is not forgetting. It bars no words and reaches no other machine. It leaves three marks:

- Each session has a time through which it has expired, so that no door lets those events in again.
- Their sources stay as `LAPSED`, which does the same for the copies in a fork.
- The digests and fixes that quote them are `SEALED`. A session that goes on gets a further digest.
"""

import contextlib
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.errors import Forbidden
from trinitas.memory import removal, unused
from trinitas.memory.digesting import digests
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import FIX, SESSION
from trinitas.store import distilled, expiry, links, memories, meta, sources, totals
from trinitas.store.database import NO_LIMIT, Namespaces, Transaction
from trinitas.store.filters import Filter

LONGEST_DAYS = 100_000


class Due(msgspec.Struct):
    """What would expire."""

    types: dict[str, int]
    namespaces: dict[str, int]
    sessions: int
    unread_messages: int
    """How many of the user's messages among them have not been read for lessons."""


def preview(store: ScopedStore, within: Namespaces, others: list[int]) -> Due:
    """Count what `remove_old` would remove, together with some other memories."""
    with store.read() as tx:
        rows = _due(store, tx, within)
        going = Filter.in_any_state(keys=[*others, *(key for key, *_ in rows)])
        return Due(
            types=totals.by(tx, "type", going),
            namespaces=totals.by(tx, "ns", going),
            sessions=len({session_id for *_, session_id in rows}),
            unread_messages=len(distilled.unread_prompts(tx, replace(going, by_user=True), NO_LIMIT)),
        )


def remove_old(store: ScopedStore, within: Namespaces) -> int:
    """Remove the talk and steps that are past their retention, in short writes, and return how many."""
    with store.read() as tx:
        rows = _due(store, tx, within)
    for ns, session_id in dict.fromkeys((ns, session_id) for *_, ns, session_id in rows if session_id):
        _complete_digest(store, ns, session_id)
    if rows:
        _note_if_nothing_was_forgotten(store)
    removed = 0
    for start in range(0, len(rows), removal.BATCH):
        batch = Filter.in_any_state(keys=[key for key, *_ in rows[start : start + removal.BATCH]])
        with store.write(bulk=True) as tx:
            keys = [key for key, *_ in expiry.due(tx, batch)]  # one may just have been pinned
            expiry.note(tx, replace(batch, keys=keys))
            _seal(tx, keys)
            removed += len(removal.remove(tx, removal.Plan(keys), sources.LAPSED))
        store.yield_to_writers()
    return removed


def _due(store: ScopedStore, tx: Transaction, within: Namespaces) -> list[tuple[int, str, str, str]]:
    days = store.settings.turn_retention_days
    if not days:
        return []
    old = Filter.in_any_state(within, until=times.now() - timedelta(min(days, LONGEST_DAYS)))
    brought_back = {one.id for one in unused.Tallies(store.settings).every() if one.is_kept}
    return [row for row in expiry.due(tx, old) if row[1] not in brought_back]


def _complete_digest(store: ScopedStore, ns: str, session_id: str) -> None:
    """Write a session's digest if it is behind. `learn` does that last, and may not have got so far."""
    session = Filter(namespaces=[ns], session_id=session_id)
    with store.read() as tx:
        last = next(iter(memories.newest(tx, replace(session, turns=True), 1)), None)
        if last is None or memories.keys(tx, replace(session, types=(SESSION,), since=last.created_at)):
            return
    if digests.is_from_a_host(last):
        with contextlib.suppress(Forbidden):
            digests.refresh_for(store, last)


def _note_if_nothing_was_forgotten(store: ScopedStore) -> None:
    """Note if format 1 left no tombstones here. Hooks would look for those among all that has lapsed."""
    with store.write(durable=False) as tx:
        if not (meta.get(tx, meta.HISTORIES_CHECKED) or sources.has_foreign_tombstones(tx)):
            meta.put(tx, meta.HISTORIES_CHECKED, 1)


def _seal(tx: Transaction, keys: list[int]) -> None:
    """Mark the digests and fixes that quote some events."""
    quoting = links.with_dependants(
        tx, keys, (links.DERIVED_FROM,), Filter.in_any_state(types=(SESSION, FIX))
    )
    for made in memories.by_keys(tx, quoting[len(keys) :]):
        if not expiry.is_sealed(made):  # no index has the mark, and indexing it again would be slow
            memories.update(tx, replace(made, details=made.details | {expiry.SEALED: True}))
