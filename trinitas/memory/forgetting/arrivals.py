"""Tell which of the events that arrive at the store were forgotten, also in a fork of their session.

The evidence for what was forgotten, best first:

1. What existed. Forgetting a session reads its transcript and the spool, and gives each event tombstones.
2. Order. What follows a forgotten prompt is forgotten too, up to the next prompt.
3. Time. Only as long as a session's transcript has not been found does its cut-off decide.
"""

import contextlib
import itertools
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.events.event import ANY_MEMORY, Event
from trinitas.memory import transcripts
from trinitas.memory.forgetting import forgotten_sessions, later_quotes, tombstones
from trinitas.memory.forgetting.forgotten_sessions import as_stored
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMPACTION, Record
from trinitas.store import forks, meta, seen, sessions, sources
from trinitas.store.database import Transaction

Offered = Sequence[tuple[Event, Record | None]]
"""Events in the order of their transcript, each with the record that it would be stored as, if any."""


def prepare(store: ScopedStore, events: Sequence[Event]) -> None:
    """Note the forks among some events' sessions, and read forgotten transcripts that have come to light."""
    for id, run in itertools.groupby(events, lambda event: event.session_id):
        its_events = list(run)
        with store.read() as tx:
            new_forks = [one for one in _forks(tx, id, its_events) if forks.how_known(tx, *one[:2]) < one[2]]
            may_hold_forgotten = not store.scope.is_limited and sources.has_tombstones(tx)
        if new_forks:
            with store.write() as tx:
                for fork in new_forks:
                    forks.add(tx, *fork)
        if may_hold_forgotten and (transcript := transcripts.noted(store.settings, id)):
            _read_forgotten_transcripts(store, id, transcript)
            _read_parents(store, id, transcript, its_events[0])
            if any(event.type == COMPACTION for event in its_events):
                _look_for_forgotten_part(store, id, transcript)


def _forks(tx: Transaction, id: str, events: list[Event]) -> set[tuple[str, str, int]]:
    """The forks that one session's events tell of, each with its parent and how that is known."""
    found = {(id, event.forked_from, forks.STATED) for event in events if event.forked_from}
    found |= {(event.fork, id, forks.STATED) for event in events if event.fork}
    with contextlib.suppress(InvalidInput):  # a bad event is reported where it is stored
        for turn in (event for event in events if event.role):
            held = sources.holder(tx, turn.source_name)
            if not (held and held.session_id) or held.session_id == id:
                break
            if not forks.how_known(tx, held.session_id, id):
                found.add((id, held.session_id, forks.GUESSED))
    return found


def _read_forgotten_transcripts(store: ScopedStore, id: str, own: transcripts.Transcript) -> None:
    """Read a session that was forgotten unseen. One that is new may be a fork of such a one beside it."""
    with store.read() as tx:
        candidates = [(id, own), *([] if sessions.has_prompt(tx, id) else transcripts.beside(own))]
        unread = [
            (one, found, end) for one, found in candidates if (end := tombstones.cut_off_if_unread(tx, one))
        ]
    for session_id, transcript, through in unread:
        events = transcript.events(session_id)
        if not events:
            continue
        with contextlib.suppress(OSError):
            if transcript.source.path.stat().st_mtime_ns // 10**6 > times.to_ms(through):
                events = events[: _count_through(events, through)]
        with store.read() as tx:
            unstored = [event for event in events if not sources.holder(tx, event.source_name)]
        session = forgotten_sessions.Session(session_id, set(), is_whole=True, is_read=True, events=unstored)
        forgotten_sessions.keep_out(store, session, through)


def _count_through(events: Sequence[Event], through: datetime) -> int:
    """How many events there are up to the last that is dated no later than a time."""
    return max((number for number, event in enumerate(events, 1) if event.time <= through), default=0)


def _look_for_forgotten_part(store: ScopedStore, id: str, transcript: transcripts.Transcript) -> None:
    """Note if anything of a session was forgotten. Formats 1 and 2 kept no record of that."""
    with store.read() as tx:
        if tombstones.has_forgotten_part(tx, id):
            return
        events = transcript.events(id) or []
        has_some = any(sources.tombstone(tx, event.source_name) for event in events)
    if has_some:
        with store.write() as tx:
            tombstones.add_part(tx, id)


def _read_parents(store: ScopedStore, id: str, own: transcripts.Transcript, first: Event) -> None:
    """Complete the tombstones of the sessions that a new one may be a fork of."""
    with store.read() as tx:
        if sessions.has_prompt(tx, id) or not _has_old_tombstones(tx):
            return
    with contextlib.suppress(InvalidInput):  # a bad event is reported where it is stored
        for transcript in transcripts.with_the_same_start(own, first.time):
            _complete_tombstones(store, transcript)


def complete_old_tombstones(store: ScopedStore) -> None:
    """Read the hosts' histories once, so that what earlier releases forgot is known in any fork."""
    with store.read() as tx:
        if not _has_old_tombstones(tx):
            return
    for transcript in transcripts.in_histories():
        _complete_tombstones(store, transcript)
    with store.write() as tx:
        meta.put(tx, meta.HISTORIES_CHECKED, 1)


def _has_old_tombstones(tx: Transaction) -> bool:
    return not meta.get(tx, meta.HISTORIES_CHECKED) and sources.has_foreign_tombstones(tx)


def _complete_tombstones(store: ScopedStore, transcript: transcripts.Transcript) -> None:
    """Name a transcript's forgotten events by their text. Format 1 did not, and masks have changed."""
    events = transcript.events(None) or []
    with store.read() as tx:
        if not any(sources.tombstone(tx, event.source_name) for event in events if event.role):
            return
        held = {event.source for event in events if sources.holder(tx, event.source_name)}
    offered = [(one, None if one.source in held else as_stored(one, store.settings)) for one in events]
    with store.write() as tx:
        among(tx, offered, note=True)


class _Offer(NamedTuple):
    """An event, and what the store knows of it alone."""

    event: Event
    record: Record | None
    """None if it is stored already, or is not to be stored at all."""
    has_tombstone: bool = False
    is_from_format_1: bool = False
    """Whether it was forgotten when nothing but turns were stored, so that no more got tombstones."""
    cut_off: datetime | None = None
    """That of the unread session which it was forgotten with. It holds for a fork that has copied it."""
    has_lapsed: bool = False


def among(tx: Transaction, offered: Offered, *, note: bool) -> set[str]:
    """Return the sources of the events that were forgotten or have lapsed.

    `note` leaves tombstones for them, and records which memories their sessions have seen.
    """
    forgotten: set[str] = set()
    has_tombstones = sources.has_tombstones(tx)
    for id, run in itertools.groupby(offered, lambda pair: pair[0].session_id):
        pairs = list(run)
        if not any(record for _, record in pairs):
            continue
        memory_ids = {one for event, _ in pairs for one in event.draws_on} - {ANY_MEMORY}
        if note:
            seen.add(tx, id, memory_ids)
        if has_tombstones:
            forgotten |= _in_session(tx, id, pairs, memory_ids, note)
    return forgotten


def _in_session(tx: Transaction, id: str, offered: Offered, memory_ids: set[str], note: bool) -> set[str]:
    offers = [_offer(tx, event, record) for event, record in offered]
    lapsed = {one.event.source for one in offers if one.has_lapsed}
    new = [(one.event, one.record) for one in offers if one.record]
    if not new:
        return lapsed
    found, awaits_answer = _in_order(tx, id, offers)
    repeats = later_quotes.among(tx, id, [record for _, record in new], memory_ids)
    found += [(event, record) for event, record in new if record.id in repeats]
    if note:
        for event, record in found:
            tombstones.add_copy(tx, record, [event.source_name, tombstones.of_turn(record)])
        tombstones.set_mark(tx, id, tombstones.AWAITS_ANSWER, awaits_answer)
    return lapsed | {event.source for event, _ in found}


def _offer(tx: Transaction, event: Event, record: Record | None) -> _Offer:
    known = sources.find(tx, record.ns, event.source_name) if record else None
    if record is None or (known and (known.key or known.stamp == sources.LAPSED)):
        return _Offer(event, None, has_lapsed=bool(known and not known.key))
    of_source, of_saying, of_stand_in = (
        [one.stamp for one in sources.tombstones_of(tx, name)] if name else []
        for name in (event.source_name, tombstones.of_turn(record), event.stand_in_name)
    )
    of_saying += [one.stamp for name in event.former_names() for one in sources.tombstones_of(tx, name)]
    stamps = of_source + of_saying + of_stand_in
    is_from_format_1 = bool(event.role) and None in of_source and not of_saying
    cut_off = max(filter(None, map(tombstones.cut_off_in, stamps)), default=None)
    return _Offer(event, record, bool(stamps), is_from_format_1, cut_off)


def _in_order(tx: Transaction, id: str, offers: list[_Offer]) -> tuple[list[tuple[Event, Record]], bool]:
    """Return the forgotten events of one session, and whether the last prompt is one of them."""
    by_time = _before_cut_offs(tx, id, offers)
    is_answering = tombstones.awaits_answer(tx, id, {one.record.ns for one in offers if one.record})
    found = []
    for number, (offer, following) in enumerate(zip(offers, _next_known_turns(offers), strict=True)):
        event, record = offer.event, offer.record
        # Format 1 knew neither activity nor the prompts that are typed in the middle of an answer.
        led_to_forgotten = following is not None and following.is_from_format_1
        is_forgotten = offer.has_tombstone or number in by_time
        if event.role == "user":
            is_answering = bool(record) and (is_forgotten or (is_answering and led_to_forgotten))
        elif following and led_to_forgotten and following.event.role != "user":
            is_forgotten = True
        if record and (is_forgotten or is_answering):
            found.append((event, record))
    return found, is_answering


def _next_known_turns(offers: list[_Offer]) -> list[_Offer | None]:
    """For each event, the first turn after it that is stored or has a tombstone."""
    found: list[_Offer | None] = []
    following = None
    for offer in reversed(offers):
        found.append(following)
        if offer.event.role and (offer.has_tombstone or offer.record is None):
            following = offer
    return found[::-1]


def _before_cut_offs(tx: Transaction, id: str, offers: list[_Offer]) -> set[int]:
    """The places of the events that only the cut-off of an unread session, or of its parent, keeps out."""
    events = [one.event for one in offers]
    lineage = {id, *filter(None, (event.forked_from for event in events))}
    is_read = tombstones.has_mark(tx, id, tombstones.READ)
    inherited = [] if is_read else [one.cut_off for one in offers]
    places: set[int] = set()
    for ns in {one.record.ns for one in offers if one.record}:
        ends = [*inherited, *(tombstones.cut_off_if_unread(tx, one, ns) for one in lineage)]
        if through := max(filter(None, ends), default=None):
            before = enumerate(offers[: _count_through(events, through)])
            places.update(number for number, one in before if one.record and one.record.ns == ns)
    return places
