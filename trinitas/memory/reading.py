"""Read one memory and what surrounds it, or a page of memories."""

import contextlib
from collections.abc import Iterator, Sequence

from trinitas import times
from trinitas.memory import lookup, mirror_checks, mirroring, old_secrets, validation
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Link, Page, Record, Stats
from trinitas.store import history, links, memories, sessions, totals
from trinitas.store.filters import Filter
from trinitas.times import When


def get(store: ScopedStore, id: str) -> Record:
    """A memory in any state."""
    with store.read() as tx:
        record = old_secrets.current(tx, lookup.find(tx, id), store.settings)
        lookup.hide_successors(tx, [record])
        return mirror_checks.Checker(store, tx).check(record)[0]


def links_of(store: ScopedStore, id: str) -> list[Link]:
    """A memory's links, in both directions."""
    with store.read() as tx:
        keys = [key for key, variant in tx.shown.items() if variant is None]
        hidden = {one.id for one in memories.by_keys(tx, keys)} if keys else set()
        return [link for link in links.of(tx, lookup.find(tx, id).key) if link.id not in hidden]


def history_of(store: ScopedStore, id: str, through: int | None, limit: int) -> list[Record]:
    """A memory's former versions, newest first."""
    with store.read() as tx:
        record = lookup.find(tx, id)
        versions = history.versions(tx, record.key, min(through or record.version, record.version), limit)
        stored = memories.as_stored(tx, record.key)
        if stored.version < record.version and stored.version <= (through or record.version):
            versions = [stored, *versions][:limit]  # the checkout's files have changed it since
        lookup.hide_successors(tx, versions)
        return [old_secrets.shown(tx, one, store.settings) for one in versions]


def context_of(store: ScopedStore, id: str, turns: int) -> list[Record]:
    """The turns on each side of a turn or another step of a session, oldest first."""
    with store.read() as tx:
        step = lookup.find(tx, id)
        keys = sessions.around(tx, step, validation.count(turns, "context")) if step.session_id else []
        return memories.by_keys(tx, keys)


def list_filter(
    store: ScopedStore,
    *,
    ns: str | None,
    types: Sequence[str] | None,
    tags: Sequence[str] | None,
    agent_id: str | None,
    pinned: bool | None,
    archived: bool,
    include_superseded: bool,
    include_expired: bool,
    before: When | None,
    after: When | None,
) -> Filter:
    """The filter that the arguments of `Memory.page` stand for."""
    start, end = times.parse(after, "after"), times.parse(before, "before")
    return Filter(
        namespaces=store.scope.to_list(ns),
        types=validation.types(types),
        tags=tuple(validation.labels(tags, "tags")),
        agent_id=validation.optional_name(agent_id, "agent_id"),
        pinned=pinned,
        archived=archived,
        superseded=None if include_superseded else False,
        expired=None if include_expired else False,
        since=start + times.MILLISECOND if start else None,
        until=end - times.MILLISECOND if end else None,
    )


def page(store: ScopedStore, wanted: Filter, limit: int, cursor: str | None) -> Page:
    """A page of memories, newest first."""
    limit = validation.count(limit, "limit")
    with streamed(store, wanted, limit + 1, cursor=cursor) as records:
        found = list(records)
    return Page(found[:limit], has_more=len(found) > limit)


@contextlib.contextmanager
def streamed(
    store: ScopedStore, wanted: Filter, limit: int, *, offset: int = 0, cursor: str | None = None
) -> Iterator[Iterator[Record]]:
    """The memories that pass a filter, newest first. Each is loaded only when it is asked for."""

    def as_visible(record: Record) -> Record:
        lookup.hide_successors(tx, [record])
        return record

    if not wanted.session_id:
        mirroring.follow(store, wanted.namespaces)
    with store.read() as tx:
        checker = mirror_checks.Checker(store, tx)
        records = checker.stream_newest(wanted, limit, offset=offset, before=Page.position(cursor))
        with contextlib.closing(records):
            yield map(as_visible, records)


def stats(store: ScopedStore, ns: str | None) -> Stats:
    """The totals of one namespace, or of all."""
    with store.read() as tx:
        found = totals.stats(tx, Filter.in_any_state(store.scope.to_list(ns), is_shown=True))
        if not store.scope.is_limited:
            found.file_bytes = tx.database_bytes()
    return found
