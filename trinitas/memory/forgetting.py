"""Erase memories for good."""

from collections.abc import Sequence

from trinitas import times
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.events.event import Event
from trinitas.events.spool import Spool
from trinitas.memory import lookup, removal, tombstones, validation
from trinitas.memory.layers import LAYERS
from trinitas.memory.scope import DEFAULT, EVERY
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import FIX, SESSION, Forgotten
from trinitas.store import links, memories, runs, sessions, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.times import When

SAMPLE_SIZE = 3
MOST_EARLIER = 20
"""The longest that `Forgotten.sample` and `Forgotten.earlier` may be."""


def selection(
    store: ScopedStore,
    id: str | None,
    type: str | None,
    tags: Sequence[str] | None,
    date_before: When | None,
    session_id: str | None,
    ns: str | None,
) -> Filter:
    """The filter that the arguments of `Memory.forget` stand for."""
    before = times.parse(date_before, "date_before")
    types, labels = validation.types(type), tuple(validation.labels(tags, "tags"))
    is_filtered = bool(types or labels or before or session_id or (ns and ns != EVERY))
    if bool(id) == is_filtered:
        raise InvalidInput(
            "Give either id, or a filter with at least one of type, tags, date_before, session_id and ns."
        )
    if id:
        with store.read() as tx:
            return Filter.in_any_state(ids=[lookup.find(tx, id).id])
    return Filter.in_any_state(
        store.scope.to_list(ns) if ns or session_id else (store.scope.ns,),
        types=types,
        tags=labels,
        session_id=validation.optional_name(session_id, "session_id"),
        until=before - times.MILLISECOND if before else None,
    )


def preview(store: ScopedStore, wanted: Filter) -> Forgotten:
    """What `forget` would erase."""
    with store.read() as tx:
        keys = removal.with_all_derived(tx, memories.keys(tx, wanted)).keys
        first_and_last = list(dict.fromkeys(keys[: SAMPLE_SIZE - 1] + keys[-1:]))
        sample = memories.by_keys(tx, first_and_last)
        earlier = memories.by_keys(tx, links.predecessors(tx, keys)[:MOST_EARLIER])
    return Forgotten(removed=0, matched=len(keys), sample=sample, earlier=earlier)


def forget(store: ScopedStore, wanted: Filter, purge: bool) -> Forgotten:
    """Erase the memories that pass a filter, with everything that was made from their text."""
    from trinitas.memory import backup_purging

    store.scope.check_writable()
    if purge:
        _check_may_purge(store)
    earlier = preview(store, wanted).earlier
    stamp = None
    if _takes_whole_conversations(wanted):
        with store.write() as tx:
            stamp = _cut_off_sessions(store, tx, wanted)
    ids = removal.remove_matching(store, wanted, removal.with_all_derived, stamp)
    outcome = _erase_traces(store, len(ids))
    outcome.earlier = earlier
    if purge:
        of_backups = purge_backups(store)
        outcome.purged, outcome.backups = of_backups.purged, of_backups.backups
    elif not store.scope.is_limited:  # a limited token learns nothing of the server's files
        outcome.backups = list(map(str, backup_purging.holding(store.settings, ids)))
    return outcome


def purge_backups(store: ScopedStore) -> Forgotten:
    """Erase what was forgotten from the backups, and list those that changed and those that could not."""
    from trinitas.memory import backup_purging

    _check_may_purge(store)
    purged, failed = backup_purging.purge(store)
    return Forgotten(
        removed=0,
        matched=0,
        erased=not store.settings.uses_postgres,  # its backups are out of our reach
        purged=list(map(str, purged)),
        backups=list(map(str, failed)),
    )


def delete(store: ScopedStore, id: str) -> Forgotten:
    """Erase one memory and what was distilled from it. Summaries and merges of it stay."""
    planner = removal.with_derived_of(*LAYERS, SESSION, FIX)
    with store.write() as tx:
        ids = removal.remove(tx, planner(tx, [lookup.find(tx, id).key]), tombstones.DELETED)
    return _erase_traces(store, len(ids))


def cleanup(store: ScopedStore, ns: str | None) -> Forgotten:
    """Erase the memories that have expired, and the turns that are past their retention."""
    store.scope.check_writable()
    namespaces = store.scope.to_list(ns)
    expired = Filter(namespaces=namespaces, archived=None, superseded=None, expired=True)
    ids = removal.remove_matching(store, expired, removal.with_derived_of(*LAYERS), sources.LAPSED)
    return _erase_traces(store, len(ids) + removal.remove_old_turns(store, namespaces))


def _check_may_purge(store: ScopedStore) -> None:
    store.scope.check_writable()
    if store.scope.is_limited:
        raise Forbidden("Backups hold every namespace, so a token that is limited to some cannot purge them.")


def _takes_whole_conversations(wanted: Filter) -> bool:
    """Whether a filter picks turns only by their session, namespace and time."""
    return not (wanted.ids or wanted.tags) and (not wanted.types or "turn" in wanted.types)


def _cut_off_sessions(store: ScopedStore, tx: Transaction, wanted: Filter) -> str:
    """Keep out the matching turns that are not stored yet, and return the stamp for those that are."""
    through = min(wanted.until, times.now()) if wanted.until else times.now()
    found = set(sessions.matching(tx, wanted)) | _spooled_sessions(store, wanted.within(tx.visible))
    if wanted.session_id and not found:
        named = wanted.namespaces or ()
        found.add((named[0] if len(named) == 1 else store.scope.ns, wanted.session_id))
    for ns, session_id in found:
        tombstones.add_session(tx, ns, session_id, through)
    if not (wanted.types or wanted.until):
        for id in runs.unfinished(tx, wanted.namespaces, wanted.session_id):
            runs.delete(tx, id)
            sources.add_tombstone(tx, sources.of_id(id))
        tx.schedule_erasure()
    return tombstones.cut_off_stamp(through)


def _spooled_sessions(store: ScopedStore, wanted: Filter) -> set[tuple[str, str]]:
    """The namespace and id of each session in the local spool that a filter selects."""
    spooled = {(event.ns or DEFAULT, event.session_id) for event in Spool(store.settings).events()}
    return {
        (ns, session_id)
        for ns, session_id in spooled
        if (wanted.namespaces is None or ns in wanted.namespaces) and wanted.session_id in (None, session_id)
    }


def _remove_from_spool(store: ScopedStore) -> None:
    """Take the forgotten events out of the local spool, and leave their tombstones."""
    spool = Spool(store.settings)
    if spool.is_empty():
        return
    with store.write() as tx:

        def is_forgotten(event: Event) -> bool:
            ns = event.ns or DEFAULT
            return tx.sees(ns) and tombstones.cover_spooled(tx, ns, event)

        spool.remove(is_forgotten)


def _erase_traces(store: ScopedStore, removed: int) -> Forgotten:
    """Wipe the copies of erased text that are outside the tables, and report whether any remain."""
    outcome = Forgotten(removed=removed, matched=removed)
    try:
        _remove_from_spool(store)
        store.mirror_personas()
        store.finish_erasure()
        outcome.erased = True
    except (StoreError, OSError) as error:  # the memories are gone, and a background job finishes the rest
        outcome.obstacle = str(error)
    return outcome
