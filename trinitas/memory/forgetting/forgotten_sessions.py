"""Find all that a session holds when it is forgotten: in the store, the spool, its transcript and its forks.

What is not stored yet gets tombstones, by which `arrivals.py` keeps it out.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trinitas.events.event import Event
from trinitas.events.spool import Spool
from trinitas.git import project
from trinitas.memory import transcripts
from trinitas.memory.forgetting import tombstones
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.redaction import masking
from trinitas.settings import Settings
from trinitas.store import forks, memories, sessions, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.namespaces import of_session

MOST_READ = 20
"""Of many sessions, only the latest are read at once. The others are when a hook next meets them."""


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
    turns = (as_stored(event, settings) for event in events if event.role)
    return [*(event.source_name for event in events), *map(tombstones.of_turn, turns)]


def as_stored(event: Event, settings: Settings) -> Record:
    """As much of the record that an event would become as its tombstones are made from."""
    longest, time = settings.max_content_length, event.time
    text = masking.masked(masking.shortened(event.content, longest), settings)[:longest]
    record = Record(
        id=event.source, ns=DEFAULT, type=event.type, content=text, created_at=time, updated_at=time
    )
    record.role, record.session_id = event.role or None, event.session_id
    return record
