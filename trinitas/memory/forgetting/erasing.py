"""Erase memories for good."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from trinitas import authors, times
from trinitas.errors import Forbidden, InvalidInput, StoreError
from trinitas.events import spool
from trinitas.files import private_files
from trinitas.memory import lookup, personas, removal, retention, unused, validation, writing
from trinitas.memory.forgetting import forgotten_sessions, later_quotes, quotes, tombstones
from trinitas.memory.forgetting.clues import Clue
from trinitas.memory.layers import LAYERS
from trinitas.memory.scope import DEFAULT, EVERY
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMPACTION, FIX, RULE_TYPES, SESSION, Forgotten, Record
from trinitas.store import backups, forks, links, memories, runs, sessions, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.times import When

UNKNOWN_BACKUPS = (
    "A backup that was moved, or that Trinitas 0.1 made in a named folder, is not found and keeps the text. "
    "`trinitas forget --purge-backups --backups-in DIR` purges it."
)
SAMPLE_SIZE = 3
MOST_NAMED = 20
"""The longest that `Forgotten.sample`, and its other lists of memories, may be."""


class Reach(NamedTuple):
    """All that forgetting some memories erases."""

    keys: list[int]
    """Those memories, and what is linked to them as made from their text."""
    repeats: list[int]
    """The memories that hold their text without such a link, or may do so."""
    runs: list[str]
    """The ids of the unfinished runs that do."""
    staying: list[int]
    """The memories that share much with them, and stay."""
    proofs: list[tuple[Record, set[Clue]]]
    """The forgotten texts, with the clues by which later repeats are known."""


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
        with store.as_stored().read() as tx:  # even one that this branch hides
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
    its_sessions = forgotten_sessions.find(store, wanted) if _takes_whole_conversations(wanted) else []
    with store.read() as tx:
        return _described(tx, reach(tx, wanted, its_sessions))


def reach(
    tx: Transaction,
    wanted: Filter,
    its_sessions: Sequence[forgotten_sessions.Session] = (),
    as_elsewhere: str | None = None,
) -> Reach:
    """Work out all that goes with the memories that pass a filter."""
    keys = removal.with_all_derived(tx, memories.keys(tx, wanted)).keys
    is_by_name = _is_by_name(wanted) and as_elsewhere != sync_tables.MATCHED
    copies = [key for session in its_sessions for key in session.held_by_forks]
    copies += forgotten_sessions.copies_in_forks(tx, keys, also_originals=is_by_name)
    gone = list(dict.fromkeys(keys + copies))

    found = quotes.find(tx, gone, of_replies=is_by_name)
    run_ids, outcomes = _split(tx, found.runs)
    repeats = copies + found.keys + outcomes
    while outcomes:  # a conclusion may have been shown to a later run
        more_ids, outcomes = _split(tx, quotes.find(tx, outcomes, of_replies=False).runs)
        outcomes = [key for key in outcomes if key not in repeats and key not in gone]
        run_ids, repeats = run_ids + more_ids, repeats + outcomes
    repeats += _summaries_after(tx, keys + repeats, its_sessions)
    if _takes_whole_conversations(wanted) and not (wanted.types or wanted.until):
        run_ids += runs.unfinished(tx, wanted.namespaces, wanted.session_id)

    if as_elsewhere:  # each machine judges what it wrote, which it may have said again on purpose
        spared = sync_tables.written_elsewhere(tx, repeats)
        repeats = [key for key in repeats if key not in spared]

    named = set(keys)
    repeats = [
        key for key in removal.with_all_derived(tx, list(dict.fromkeys(repeats))).keys if key not in named
    ]
    staying = [key for key in found.staying if key not in repeats]
    return Reach(keys, repeats, list(dict.fromkeys(run_ids)), staying, found.proofs)


def _split(tx: Transaction, some: list[runs.Run]) -> tuple[list[str], list[int]]:
    """The ids of the unfinished runs, and the keys of the memories that the others ended in."""
    outcomes = memories.keys(tx, Filter.in_any_state(ids=[run.outcome for run in some if run.outcome]))
    return [run.id for run in some if not run.outcome], outcomes


def _summaries_after(
    tx: Transaction, keys: list[int], its_sessions: Sequence[forgotten_sessions.Session]
) -> list[int]:
    """The keys of the summaries that hosts made after any of these events, in their sessions or in forks."""
    starts = {sources.of_part_of_session(id): start for id, start in sessions.starts(tx, keys).items()}
    for session in its_sessions:
        if session.is_whole:  # it may have nothing stored
            starts.setdefault(sources.of_part_of_session(session.id), (0, 0))
    found = []
    for key, time, session_id in sessions.events_of_type(tx, COMPACTION) if starts else ():
        reached = (starts[name] for name in forks.lineage(tx, session_id) if name in starts)
        if any(time >= first_time or key > first_key for first_time, first_key in reached):
            found.append(key)
    return found


def _described(tx: Transaction, found: Reach) -> Forgotten:
    keys = found.keys + found.repeats
    first_and_last = list(dict.fromkeys(keys[: SAMPLE_SIZE - 1] + keys[-1:]))
    return Forgotten(
        removed=0,
        matched=len(keys),
        sample=memories.by_keys(tx, first_and_last),
        earlier=memories.by_keys(tx, links.predecessors(tx, keys)[:MOST_NAMED]),
        repeats=memories.by_keys(tx, found.repeats[:MOST_NAMED]),
        runs=found.runs,
        also_in=memories.by_keys(tx, found.staying[:MOST_NAMED]),
    )


def forget(store: ScopedStore, wanted: Filter, purge: bool, as_elsewhere: str | None = None) -> Forgotten:
    """Erase the memories that pass a filter, with everything that was made from their text.

    `as_elsewhere` is `NAMED` or `MATCHED`, of `sync_tables`, if another machine has forgotten them so.
    """
    from trinitas.memory.forgetting import backup_purging

    store.scope.check_writable()
    if purge:
        _check_may_purge(store)
    with store.read() as tx:
        _check_may_erase(store, tx, wanted)
    through = min(wanted.until, times.now()) if wanted.until else times.now()
    its_sessions = forgotten_sessions.find(store, wanted) if _takes_whole_conversations(wanted) else []
    for session in its_sessions:  # first, so that no hook adds to them meanwhile
        forgotten_sessions.keep_out(store, session, through)
    by_name = _is_by_name(wanted) and as_elsewhere != sync_tables.MATCHED
    _note_for_other_machines(store, wanted, by_name, its_sessions, through)
    with store.read() as tx:
        found = reach(tx, wanted, its_sessions, as_elsewhere)
        described = _described(tx, found)
        digests = Filter.in_any_state(keys=found.keys + found.repeats, types=(SESSION,))
        lost_digests = sessions.matching(tx, digests)
    # These before their sources: after an interruption, the sources are the only way to find them.
    if found.runs:
        with store.write() as tx:
            removal.remove_runs(tx, found.runs)
    ids = removal.remove_repeats(store, found.repeats)
    is_by_time = not all(session.is_read for session in its_sessions)
    stamp = tombstones.cut_off_stamp(through) if is_by_time else None
    ids += removal.remove_matching(store, wanted, removal.with_all_derived, stamp)

    if ids:
        _silence(store, later_quotes.tombstones_for(found.proofs, of_turns=by_name))

    erased = _erase_traces(store, ids)
    outcome = replace(erased, earlier=described.earlier, runs=found.runs, also_in=described.also_in)
    outcome.lost_digests = lost_digests
    if store.scope.is_limited:  # it learns nothing of the server's files, and cannot take away the way back
        backup_purging.note_tombstones(store, [])
        return outcome
    settings = store.settings
    holders = backup_purging.holding(settings, ids, found.runs)
    chosen = backups.databases(settings) if purge else backup_purging.to_purge_now(settings, holders)
    return _with_purged(store, outcome, chosen, [file for file in holders if file not in chosen])


def _note_for_other_machines(
    store: ScopedStore,
    wanted: Filter,
    by_name: bool,
    its_sessions: Sequence[forgotten_sessions.Session],
    through: datetime,
) -> None:
    """In a store that is synced, note how memories are forgotten, so that as much goes everywhere."""
    with store.read() as tx:
        if not sync_tables.exists(tx):
            return
    with store.write() as tx:
        sync_tables.note_reason(
            tx, memories.keys(tx, wanted), sync_tables.NAMED if by_name else sync_tables.MATCHED
        )
        for session in () if wanted.until or wanted.types else its_sessions:
            mark = sources.of_mark(session.id, tombstones.WHOLE)
            sources.add_tombstone(tx, mark, tombstones.cut_off_stamp(through))


def _silence(store: ScopedStore, of_clues: list[sources.Tombstone]) -> None:
    """Leave the tombstones of some words and phrases."""
    if not of_clues:
        return
    with store.write() as tx:
        for ns, name, stamp in of_clues:
            if store.scope.is_limited:  # it may not silence them for everybody
                sources.put(tx, ns, name, stamp, None)
            else:
                sources.add_tombstone(tx, name, stamp)


def erase_repeats(store: ScopedStore, keys: list[int]) -> None:
    """Erase memories that should never have been stored, and what was made from them, but nothing alike."""
    erase_former_copies(store, removal.remove_repeats(store, keys))


def erase_former_copies(store: ScopedStore, ids: list[str]) -> None:
    """Wipe what files and automatic backups keep of memories that are gone, or have lost private sections."""
    from trinitas.memory.forgetting import backup_purging

    outcome = _erase_traces(store, ids)
    holders = [] if store.scope.is_limited else backup_purging.holding(store.settings, ids, [])
    chosen = backup_purging.to_purge_now(store.settings, holders) if holders else []
    _with_purged(store, outcome, chosen, [file for file in holders if file not in chosen])


def purge_backups(store: ScopedStore) -> Forgotten:
    """Erase what was forgotten from the backups, and list those that changed and those that could not."""
    _check_may_purge(store)
    # PostgreSQL's backups are out of our reach.
    outcome = Forgotten(removed=0, matched=0, erased=not store.settings.uses_postgres)
    return _with_purged(store, outcome, backups.databases(store.settings), [])


def _with_purged(store: ScopedStore, outcome: Forgotten, chosen: list[Path], spared: list[Path]) -> Forgotten:
    """Purge some backups, and add to an outcome which ones changed and which still hold the text."""
    from trinitas.memory.forgetting import backup_purging

    backup_purging.note_tombstones(store, [])  # first, since a purge takes time
    purged, failed = backup_purging.purge(store, chosen)
    if spared or failed:
        backup_purging.note_tombstones(store, spared + failed)
    outcome.purged = [str(backups.name_of(file)) for file in purged]
    outcome.backups = [str(backups.name_of(file)) for file in sorted(spared + failed)]
    return outcome


def delete(store: ScopedStore, id: str) -> Forgotten:
    """Erase one memory and what was distilled from it. Summaries and merges of it stay."""
    from trinitas.memory.forgetting import backup_purging

    planner = removal.with_derived_of(*LAYERS, SESSION, FIX)
    with store.write() as tx:
        record = lookup.find(tx, id)
        writing.check_may_change(record, store.scope)
        ids = removal.remove(tx, planner(tx, [record.key]), tombstones.DELETED)
    backup_purging.note_tombstones(store, [])
    return _erase_traces(store, ids)


def cleanup(store: ScopedStore, ns: str | None) -> Forgotten:
    """Erase the memories that have expired, and the turns that are past their retention."""
    store.scope.check_writable()
    planner = removal.with_derived_of(*LAYERS)
    ids = removal.remove_matching(store.as_stored(), _expired(store, ns), planner, sources.LAPSED)
    return _erase_traces(store, ids, retention.remove_old(store, store.scope.to_list(ns)))


def preview_cleanup(store: ScopedStore, ns: str | None) -> retention.Due:
    """What `cleanup` would erase."""
    expired = _expired(store, ns)
    with store.as_stored().read() as tx:
        keys = removal.with_derived_of(*LAYERS)(tx, memories.keys(tx, expired)).keys
    return retention.preview(store, store.scope.to_list(ns), keys)


def _expired(store: ScopedStore, ns: str | None) -> Filter:
    expired = Filter(namespaces=store.scope.to_list(ns), archived=None, superseded=None, expired=True)
    with store.read() as tx:  # both the row and the checkout must say so: a branch alone erases nothing
        return replace(expired, keys=memories.keys(tx, expired)) if tx.shown else expired


def _check_may_erase(store: ScopedStore, tx: Transaction, wanted: Filter) -> None:
    """Raise if a filter takes a teammate's rule, or if an agent has picked out one of the user's checks."""
    for rule in memories.newest(tx, replace(wanted, types=RULE_TYPES)):
        is_taken = not wanted.types or rule.type in wanted.types
        if is_taken and (_is_by_name(wanted) or not authors.is_own(rule, store.scope)):
            writing.check_may_change(rule, store.scope)


def _check_may_purge(store: ScopedStore) -> None:
    store.scope.check_writable()
    if store.scope.is_limited:
        raise Forbidden("Backups hold every namespace, so a token that is limited to some cannot purge them.")


def _is_by_name(wanted: Filter) -> bool:
    return wanted.ids is not None or wanted.keys is not None


def _takes_whole_conversations(wanted: Filter) -> bool:
    """Whether a filter picks turns only by their session, namespace and time."""
    return not _is_by_name(wanted) and not wanted.tags and (not wanted.types or "turn" in wanted.types)


def _remove_from_spool(store: ScopedStore) -> None:
    """Take the forgotten events out of the local spool."""
    local = spool.Spool(store.settings)
    if not local.is_empty():
        with store.write() as tx:
            local.remove(lambda event: tx.sees(event.ns or DEFAULT) and tombstones.covers_spooled(tx, event))


def _erase_traces(store: ScopedStore, ids: list[str], old_turns: int = 0) -> Forgotten:
    """Wipe the copies of erased text that are outside the tables, and report whether any remain."""
    outcome = Forgotten(removed=len(ids) + old_turns, matched=len(ids) + old_turns)
    unused.Tallies(store.settings).remove(ids)
    try:
        _remove_from_spool(store)
        for folder in (personas.folder(store.settings), *spool.folders(store.settings)):
            private_files.remove_abandoned(folder)
        store.mirror_personas()
        store.finish_erasure()
        outcome.erased = True
    except (StoreError, OSError) as error:  # the memories are gone, and a background job finishes the rest
        outcome.obstacle = str(error)
    return outcome
