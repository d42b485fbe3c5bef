"""Erase memories for good."""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

from trinitas import times
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import checks, lookup, removal
from trinitas.memory.layers import LAYERS
from trinitas.memory.scope import EVERY
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION, Forgotten
from trinitas.store import links, memories, runs
from trinitas.store.filters import Filter
from trinitas.times import When

SAMPLE = 3
MOST_EARLIER = 20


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
    types, labels = checks.types(type), tuple(checks.labels(tags, "tags"))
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
        session_id=checks.optional_name(session_id, "session_id"),
        until=before - timedelta(milliseconds=1) if before else None,
    )


def preview(store: ScopedStore, wanted: Filter) -> Forgotten:
    """What `forget` would erase."""
    with store.read() as tx:
        keys = removal.with_all_derived(tx, memories.keys(tx, wanted)).keys
        sample = memories.by_keys(tx, list(dict.fromkeys(keys[: SAMPLE - 1] + keys[-1:])))
        earlier = memories.by_keys(tx, links.predecessors(tx, keys)[:MOST_EARLIER])
    return Forgotten(removed=0, matched=len(keys), sample=sample, earlier=earlier)


def forget(store: ScopedStore, wanted: Filter) -> Forgotten:
    """Erase the memories that pass a filter, with everything that was made from their text."""
    store.scope.check_writable()
    earlier = preview(store, wanted).earlier
    is_whole_session_or_namespace = not (wanted.ids or wanted.types or wanted.tags or wanted.until)
    if is_whole_session_or_namespace:
        with store.write() as tx:
            runs.delete_unfinished(tx, wanted.namespaces, wanted.session_id)
            tx.schedule_erasure()
    outcome = _erase_traces(store, removal.remove_matching(store, wanted, removal.with_all_derived))
    outcome.earlier = earlier
    return outcome


def delete(store: ScopedStore, id: str) -> Forgotten:
    """Erase one memory and what was distilled from it. Summaries and merges of it stay."""
    planner = removal.with_derived_of(*LAYERS, SESSION)
    with store.write() as tx:
        removed = removal.remove(tx, planner(tx, [lookup.find(tx, id).key]))
    return _erase_traces(store, removed)


def cleanup(store: ScopedStore, ns: str | None) -> Forgotten:
    """Erase the memories that have expired, and the turns that are past their retention."""
    store.scope.check_writable()
    namespaces = store.scope.to_list(ns)
    expired = Filter(namespaces=namespaces, archived=None, superseded=None, expired=True)
    removed = removal.remove_matching(store, expired, removal.with_derived_of(*LAYERS), lapsed=True)
    return _erase_traces(store, removed + removal.remove_old_turns(store, namespaces))


def _erase_traces(store: ScopedStore, removed: int) -> Forgotten:
    outcome = Forgotten(removed=removed, matched=removed)
    with contextlib.suppress(StoreError):  # the memories are gone, and a background job finishes the rest
        store.mirror_personas()
        outcome.erased = store.finish_erasure()
    return outcome
