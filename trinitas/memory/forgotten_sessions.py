"""Keep out the events of a forgotten session that the store has not seen yet, also in its forks.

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
from trinitas.events.event import Event
from trinitas.events.spool import Spool
from trinitas.git import project
from trinitas.memory import quotes, tombstones, transcripts
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMPACTION, Record
from trinitas.redaction import masking
from trinitas.settings import Settings
from trinitas.store import forks, memories, meta, sessions, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.namespaces import of_session

MOST_READ = 20
"""Of many sessions, only the latest are read at once. The others are when a hook next meets them."""

Offered = Sequence[tuple[Event, Record | None]]
"""Events in the order of their transcript, each with the record that it would be stored as, if any."""

# When the user forgets


class Session(NamedTuple):
    """What is known of a session that is about to be forgotten."""

    id: str
    namespaces: set[str]
    is_whole: bool
    """False if its work in other namespaces stays."""
    is_read: bool = False
    """Whether its transcript was found, or it has none."""
    events: Sequence[Event] = ()
    """Those that need tombstones: what is not stored, and its prompts, since masking may have changed."""
    held_by_forks: Sequence[int] = ()
    """The keys of its events that were stored under a fork, which was read first."""
    awaits_answer: bool = False
    """Whether its latest prompt is among what is forgotten."""


def find(store: ScopedStore, wanted: Filter) -> list[Session]:
    """Return the sessions that a filter selects, whether they are stored, spooled or only on the disk."""
    with store.read() as tx:
        spooled = _spooled(store, wanted.within(tx.visible))
        found = {*sessions.matching(tx, wanted), *((one.ns or DEFAULT, one.session_id) for one in spooled)}
        latest = {
            *sessions.latest(tx, wanted, MOST_READ),
            *(one.session_id for one in spooled),
            wanted.session_id,
        }
    if wanted.session_id and not found:
        named = wanted.namespaces or ()
        found.add((named[0] if len(named) == 1 else store.scope.ns, wanted.session_id))
    by_id: dict[str, set[str]] = {}
    for ns, id in sorted(found):
        by_id.setdefault(id, set()).add(ns)

    finder, described = transcripts.Finder(store.settings), []
    for id, namespaces in by_id.items():
        # A limited token has no say over this machine's transcripts.
        events = finder.events(id) if id in latest and not store.scope.is_limited else None
        with store.read() as tx:
            is_split = not namespaces.issuperset(of_session(tx, id))
            is_whole = not (is_split or store.scope.is_limited)
            session = Session(id, namespaces, is_whole, awaits_answer=is_whole and not wanted.until)
            if events is not None:
                session = _with_events(tx, session, events, wanted)
        its_spooled = [event for event in spooled if event.session_id == id]
        described.append(session._replace(events=[*session.events, *its_spooled]))
    return described


def _spooled(store: ScopedStore, wanted: Filter) -> list[Event]:
    """The events in the local spool that a filter selects."""
    return [
        event
        for event in Spool(store.settings).events()
        if (wanted.namespaces is None or (event.ns or DEFAULT) in wanted.namespaces)
        and wanted.session_id in (None, event.session_id)
        and (not wanted.until or event.time <= wanted.until)
    ]


def _with_events(tx: Transaction, session: Session, events: list[Event], wanted: Filter) -> Session:
    """Add what its transcript says to a session."""
    holders = {event.source: sources.holder(tx, event.source_name) for event in events}
    chosen = [event for event in events if not wanted.until or event.time <= wanted.until]
    is_by_project = not wanted.session_id or len(wanted.namespaces or ()) == 1
    if is_by_project:  # it may have worked in others too
        here = [one for one in events if (held := holders[one.source]) and held.ns in session.namespaces]
        roots = {folder: _root_of(folder) for folder in {event.folder for event in events}}
        wanted_roots = {roots[event.folder] for event in here} or set(roots.values())
        chosen = [event for event in chosen if roots[event.folder] in wanted_roots]
        session = session._replace(is_whole=session.is_whole and wanted_roots == set(roots.values()))

    others = {held.session_id for held in holders.values() if held and held.session_id != session.id}
    its_forks = {other for other in others if other and _is_fork(tx, other, session.id, events, holders)}
    held_events = filter(None, (holders[event.source] for event in chosen))
    last_prompt = next((event for event in reversed(events) if event.role == "user"), None)
    return session._replace(
        is_read=True,
        events=[event for event in chosen if _needs_tombstones(event, holders[event.source], session)],
        held_by_forks=[
            held.key
            for held in held_events
            if held.session_id in its_forks and (held.ns in session.namespaces or not is_by_project)
        ],
        awaits_answer=last_prompt in chosen if last_prompt else session.awaits_answer,
    )


def _needs_tombstones(event: Event, held: sources.Holder | None, session: Session) -> bool:
    if held is None:
        return True
    return event.role == "user" and held.session_id == session.id and held.ns in session.namespaces


def _root_of(folder: str | None) -> str | None:
    return str(project.root_around(folder) or folder) if folder else None


def _is_fork(
    tx: Transaction, other: str, id: str, events: list[Event], holders: dict[str, sources.Holder | None]
) -> bool:
    """Whether a session that has some of this one's events is its fork, and not its parent."""
    if forks.how_known(tx, other, id) == forks.STATED:
        return True
    if forks.how_known(tx, id, other) or any(event.forked_from for event in events):
        return False
    turns = [holders[event.source] for event in events if event.role]
    has_them_all = all(held and held.session_id == other for held in turns)
    return has_them_all and len(memories.keys(tx, Filter(session_id=other, turns=True))) > len(turns)


def copies_in_forks(tx: Transaction, keys: Sequence[int], *, also_originals: bool) -> list[int]:
    """Return the keys of the copies that forks have of these events, under other ids.

    Forgetting a fork leaves its parent alone, unless `also_originals`. If no transcript has said which is
    which, the one that was stored first is the parent.
    """
    gone = set(keys)
    by_saying: dict[bytes, list[tuple[int, str]]] = {}
    for key in sessions.keys_at_the_same_times(tx, keys):
        for record in memories.by_keys(tx, [key]):
            if record.is_turn or record.is_activity:
                by_saying.setdefault(tombstones.of_turn(record), []).append((key, str(record.session_id)))

    def is_copy(key: int, id: str, original_key: int, original_id: str) -> bool:
        if also_originals or forks.how_known(tx, id, original_id):
            return True
        return key > original_key and not forks.how_known(tx, original_id, id)

    found = []
    for holders in by_saying.values():
        original = min((one for one in holders if one[0] in gone), default=None)
        if original:
            found += [
                key
                for key, id in holders
                if key not in gone and id != original[1] and is_copy(key, id, *original)
            ]
    return found


def keep_out(store: ScopedStore, session: Session, through: datetime) -> None:
    """Leave the tombstones for all of a session that is not stored."""
    names = _names_of(session.events, store.settings)
    with store.write() as tx:
        for name in names:
            sources.add_tombstone(tx, name)
        for ns in session.namespaces:
            tombstones.add_session(tx, ns, session.id, through, everywhere=session.is_whole)
        tombstones.set_mark(tx, session.id, tombstones.READ, session.is_read)
        if session.awaits_answer:
            tombstones.set_mark(tx, session.id, tombstones.AWAITS_ANSWER, True)


def _names_of(events: Sequence[Event], settings: Settings) -> list[bytes]:
    """The names by which these events of a transcript are known, there and in a fork."""
    turns = (_as_stored(event, settings) for event in events if event.role)
    return [*(event.source_name for event in events), *map(tombstones.of_turn, turns)]


def _as_stored(event: Event, settings: Settings) -> Record:
    """As much of the record that an event would become as its tombstones are made from."""
    longest, time = settings.max_content_length, event.time
    text = masking.masked(masking.shortened(event.content, longest), settings)[:longest]
    record = Record(
        id=event.source, ns=DEFAULT, type=event.type, content=text, created_at=time, updated_at=time
    )
    record.role, record.session_id = event.role or None, event.session_id
    return record


def complete_old_tombstones(store: ScopedStore) -> None:
    """Read the hosts' histories once, so that what format 1 forgot is known in a fork that is read first."""
    with store.read() as tx:
        if meta.get(tx, meta.HISTORIES_CHECKED) or not sources.has_foreign_tombstones(tx):
            return
    for transcript in transcripts.in_histories():
        events = transcript.events(None) or []
        with store.read() as tx:
            if not any(sources.tombstone(tx, event.source_name) for event in events if event.role):
                continue
            held = {event.source for event in events if sources.holder(tx, event.source_name)}
        offered = [(one, None if one.source in held else _as_stored(one, store.settings)) for one in events]
        with store.write() as tx:
            among(tx, offered, note=True)
    with store.write() as tx:
        meta.put(tx, meta.HISTORIES_CHECKED, 1)


# When events arrive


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
        keep_out(store, Session(session_id, set(), True, True, unstored), through)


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
    """Return the sources of the events that were forgotten or have lapsed. `note` leaves tombstones."""
    forgotten: set[str] = set()
    if not sources.has_tombstones(tx):
        return forgotten
    repeats = {one.id for one in quotes.later_repeats(tx, [record for _, record in offered if record])}
    for id, run in itertools.groupby(offered, lambda pair: pair[0].session_id):
        offers = [_offer(tx, event, record) for event, record in run]
        forgotten.update(one.event.source for one in offers if one.has_lapsed)
        if not any(one.record for one in offers):
            continue
        found, awaits_answer = _in_order(tx, id, offers)
        found += [(event, record) for event, record, *_ in offers if record and record.id in repeats]
        forgotten.update(event.source for event, _ in found)
        if note:
            for event, record in found:
                tombstones.add_copy(tx, record, [event.source_name, tombstones.of_turn(record)])
            tombstones.set_mark(tx, id, tombstones.AWAITS_ANSWER, awaits_answer)
    return forgotten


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
