"""Look back: the sessions and events of a period, a branch, a file or a session, or around one memory."""

import contextlib
import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from trinitas.memory import lookup, mirror_checks, searching, validation
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMAND, EDIT, READ, SESSION, Page, Record
from trinitas.store import memories
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter

_SMALL_STEPS = (READ, EDIT, COMMAND)


def events(store: ScopedStore, wanted: Filter, file: str | None, around: str | None, limit: int) -> Page:
    """Return the newest matching events, oldest first. `Memory.timeline` describes the arguments."""
    limit = validation.count(limit, "limit")
    if file:
        wanted = replace(wanted, keys=searching.keys_about_file(store, file, wanted.namespaces))
    elif not (wanted.session_id or around):
        wanted = replace(wanted, turns=False)
    with store.read() as tx:
        checker = mirror_checks.Checker(store, tx)
        if around:
            nearby = _around(tx, wanted, lookup.find(tx, around, "around"), limit)
            return Page(filter(None, map(checker.current, nearby)), has_more=False)
        with contextlib.closing(checker.stream_newest(wanted, NO_LIMIT)) as records:
            found = list(itertools.islice(_worth_listing(records, wanted), limit + 1))
    return Page(found[:limit][::-1], has_more=len(found) > limit)


def _worth_listing(records: Iterator[Record], wanted: Filter) -> Iterator[Record]:
    """Leave out the small steps, unless the timeline is of one session or one file."""
    for record in records:
        if wanted.session_id:
            is_listed = record.type != SESSION
        elif wanted.keys is not None:
            is_listed = record.type != READ
        else:
            is_listed = not (record.is_activity and record.type in _SMALL_STEPS)
        if is_listed:
            yield record


def _around(tx: Transaction, wanted: Filter, centre: Record, limit: int) -> list[Record]:
    """Return a memory with its neighbours in time: in its session if it has one, or else in its namespace."""
    nearby = replace(wanted, namespaces=[centre.ns], session_id=centre.session_id)
    position = memories.position_of(centre)
    before = memories.newest(tx, nearby, limit if centre.type == SESSION else limit // 2, before=position)
    before = before[: limit - 1]
    after = memories.oldest_after(tx, nearby, position, limit - 1 - len(before))
    return [*before[::-1], centre, *after]
