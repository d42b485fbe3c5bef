"""Look back: the sessions and events of a period, a branch, a file or a session, or around one memory."""

import contextlib
import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from trinitas import times
from trinitas.memory import branch_names, lookup, mirror_checks, searching, validation
from trinitas.memory.digesting import digests
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMIT, PLAN, READ, SESSION, Ongoing, Page, Record
from trinitas.store import expiry, memories, sessions
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter


def events(
    store: ScopedStore, wanted: Filter, branch: str | None, file: str | None, around: str | None, limit: int
) -> Page:
    """Return the newest matching events, oldest first. `Memory.timeline` describes the arguments."""
    limit = validation.count(limit, "limit")
    wanted, note = branch_names.narrow(store, wanted, branch)
    is_overview = not (file or wanted.session_id or around)
    if file:
        wanted = replace(wanted, keys=searching.keys_about_file(store, file, wanted.namespaces))
    with store.read() as tx:
        checker = mirror_checks.Checker(store, tx)
        if around:
            nearby = _around(tx, wanted, lookup.find(tx, around, "around"), limit)
            return Page(filter(None, map(checker.current, nearby)), has_more=False, note=note)
        listed, depth = replace(wanted, turns=False) if is_overview else wanted, NO_LIMIT
        if is_overview and not wanted.branches:  # with no limit, the whole project would be sorted first
            listed, depth = replace(listed, activity=False), limit + 1
        with contextlib.closing(checker.stream_newest(listed, depth)) as records:
            found = list(itertools.islice(_worth_listing(records, wanted), limit + 1))
        if is_overview and (wanted.until or wanted.branches):
            found = _with_sessions_that_ran(tx, wanted, found, limit + 1)
        told = [
            digests.within(tx, one, wanted.since, wanted.until) if one.type == SESSION else one
            for one in reversed(found[:limit])
        ]
    return Page(told, has_more=len(found) > limit, note=note)


def _worth_listing(records: Iterator[Record], wanted: Filter) -> Iterator[Record]:
    """Leave out the small steps, unless the timeline is of one session or one file."""
    for record in records:
        if wanted.session_id:
            is_listed = record.type != SESSION or expiry.is_sealed(record)
        elif wanted.keys is not None:
            is_listed = record.type != READ
        else:  # a session's digest stands for its steps
            is_listed = not record.is_activity or (bool(wanted.branches) and record.type in (COMMIT, PLAN))
        if is_listed:
            yield record


def _with_sessions_that_ran(tx: Transaction, wanted: Filter, found: list[Record], limit: int) -> list[Record]:
    """Add the sessions that went on later, or on another branch. Each stands at its last step that counts."""
    last_steps = sessions.digests_of(tx, wanted, limit)
    by_key = {record.key: record for record in found}
    for digest in memories.by_keys(tx, [key for key in last_steps if key not in by_key]):
        then = replace(digest, created_at=times.from_ms(last_steps[digest.key]))
        by_key[digest.key] = Ongoing.of(then, ended_at=digest.created_at)
    return sorted(by_key.values(), key=memories.position_of, reverse=True)


def _around(tx: Transaction, wanted: Filter, centre: Record, limit: int) -> list[Record]:
    """Return a memory with its neighbours in time: in its session if it has one, or else in its namespace."""
    nearby = replace(wanted, namespaces=[centre.ns], session_id=centre.session_id)
    position = memories.position_of(centre)
    before = memories.newest(tx, nearby, limit if centre.type == SESSION else limit // 2, before=position)
    before = before[: limit - 1]
    after = memories.oldest_after(tx, nearby, position, limit - 1 - len(before))
    return [*before[::-1], centre, *after]
