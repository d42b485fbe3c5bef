"""Remember what was forgotten, as digests, so that it does not come back by any route.

A memory is recognised by its id, and by each source that it was read from. A turn is also recognised by what
was said and when, since a fork may give it a new id. A session has a cut-off and some marks, by which
`arrivals.py` keeps out the turns that had not been stored yet when it was forgotten.
"""

from collections.abc import Iterable
from datetime import datetime

from trinitas import times
from trinitas.events.event import Event, name_of_saying
from trinitas.records import Record
from trinitas.store import forks, memories, namespaces, sessions, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

DELETED = "deleted"
"""The stamp of an id that was deleted and not forgotten. `export_import` may store it again."""
_CUT_OFF = "through "
"""Starts the stamp of a forgotten session, and of its turns. A time in milliseconds follows."""

READ = "read"
"""Marks a forgotten session whose events all have tombstones, so that their times do not matter.

It is its own stamp too, since it holds only for this machine's transcript.
"""
WHOLE = "whole"
"""Marks a session that was forgotten with no limit of time or type, for the user's other machines."""
AWAITS_ANSWER = "awaits answer"
"""Marks a session whose latest prompt is forgotten."""


def add(tx: Transaction, record: Record, stamp: str | None = None) -> None:
    """Leave the tombstones for a memory that is about to be erased, besides those of its sources."""
    sources.add_tombstone(tx, sources.of_id(record.id), stamp)
    if (record.is_turn or record.is_activity) and record.origin and stamp != DELETED:
        sources.add_tombstone(tx, of_turn(record), stamp)
    if (record.is_turn or record.is_activity) and record.session_id:
        add_part(tx, record.session_id)
        if (
            record.role == "user"
            and record.origin
            and not sessions.has_prompt(tx, record.session_id, record.key)
        ):
            set_mark(tx, record.session_id, AWAITS_ANSWER, True)


def add_part(tx: Transaction, session_id: str) -> None:
    """Note that something of a session was forgotten."""
    sources.add_tombstone(tx, sources.of_part_of_session(session_id))


def has_forgotten_part(tx: Transaction, session_id: str) -> bool:
    """Whether anything of a session, or of one that it was forked from, was forgotten or deleted.

    That is so in any namespace. Retention does not count.
    """
    names = [*forks.lineage(tx, session_id), sources.of_session(session_id, None)]
    return any(sources.tombstone(tx, name) for name in names)


def has_mark(tx: Transaction, session_id: str, mark: str) -> bool:
    """Whether a session has a mark."""
    return sources.tombstone(tx, sources.of_mark(session_id, mark)) is not None


def set_mark(tx: Transaction, session_id: str, mark: str, is_on: bool) -> None:
    """Give a session a mark, or take it away."""
    if is_on:
        sources.add_tombstone(tx, sources.of_mark(session_id, mark), READ if mark == READ else None)
    else:
        sources.remove_tombstones(tx, sources.of_mark(session_id, mark))


def awaits_answer(tx: Transaction, session_id: str, within: Iterable[str]) -> bool:
    """Whether what a session says next answers a forgotten prompt."""
    if has_mark(tx, session_id, AWAITS_ANSWER):
        return True
    # Format 2 left no such mark.
    return any(cut_off_if_unread(tx, session_id, ns) for ns in within) and not sessions.has_prompt(
        tx, session_id
    )


def of_turn(turn: Record) -> bytes:
    """The name of a turn by its role, time and text."""
    return name_of_saying(turn.role, turn.created_at, turn.content)


def cut_off_stamp(through: datetime) -> str:
    """The stamp which says that a session is forgotten up to this time."""
    return f"{_CUT_OFF}{times.to_ms(through)}"


def cut_off_in(stamp: str | None) -> datetime | None:
    """The time in a `cut_off_stamp`, or None for any other stamp."""
    digits = (stamp or "").removeprefix(_CUT_OFF)
    is_cut_off = digits != stamp and digits.isdecimal() and len(digits) < 15
    return times.from_ms(int(digits)) if is_cut_off else None


def cut_off(tx: Transaction, session_id: str, ns: str | None, *, is_unique: bool = True) -> datetime | None:
    """The time up to which a session is forgotten in a namespace, or with None, in all of them.

    If its id `is_unique`, as a host's are, it counts in every namespace once it was forgotten whole.
    """
    places: list[str | None] = [ns, *namespaces.assigned_to(tx, ns)] if ns else []
    names = [sources.of_session(session_id, one) for one in ([*places, None] if is_unique else places)]
    stamps = (one.stamp for name in names for one in sources.tombstones_of(tx, name))
    return max(filter(None, map(cut_off_in, stamps)), default=None)


def cut_off_if_unread(tx: Transaction, session_id: str, ns: str | None = None) -> datetime | None:
    """A session's cut-off, as long as that is the only way to tell which of its events were forgotten."""
    through = cut_off(tx, session_id, ns)
    return None if through is None or has_mark(tx, session_id, READ) else through


def add_session(tx: Transaction, ns: str, session_id: str, through: datetime, *, everywhere: bool) -> None:
    """Forget all that a session said up to a time, in one namespace or `everywhere`."""
    stamp = cut_off_stamp(max(through, cut_off(tx, session_id, ns) or through))
    sources.add_tombstone(tx, sources.of_session(session_id, ns), stamp)
    add_part(tx, session_id)
    if everywhere:
        sources.add_tombstone(tx, sources.of_session(session_id, None), stamp)


def add_copy(tx: Transaction, turn: Record, names: Iterable[bytes]) -> None:
    """Leave tombstones for a forgotten event that was offered, under those of its names that have none."""
    add_part(tx, str(turn.session_id))
    for name in names:
        if not sources.tombstone(tx, name):
            sources.add_tombstone(tx, name)


def names_of(event: Event, turn: Record) -> list[bytes]:
    """Return the names that stand for an event in every namespace."""
    return list(filter(None, [event.source_name, of_turn(turn), event.stand_in_name, *event.former_names()]))


def is_cut_off(tx: Transaction, turn: Record, *, is_unique: bool = True) -> bool:
    """Whether an imported turn is in the forgotten part of its session, or answers a prompt that is."""
    through = cut_off(tx, str(turn.session_id), turn.ns, is_unique=is_unique)
    if through is None:
        return False
    if turn.created_at <= through:
        return True
    if turn.role == "user" or not is_unique:
        return False
    earlier = Filter.in_any_state([turn.ns], session_id=turn.session_id, turns=True, until=turn.created_at)
    return not memories.newest(tx, earlier, 1)


def extend_to_copy(tx: Transaction, turn: Record, its_sources: Iterable[bytes], names: list[bytes]) -> None:
    """Leave tombstones for a forgotten turn that was offered again, and is known by these `names`.

    If it is a copy in a fork, the fork is forgotten as far as its original was.
    """
    session_id = str(turn.session_id)
    stamps = [one.stamp for name in names for one in sources.tombstones_of(tx, name)]
    if stamps:
        add_part(tx, session_id)
    through = max(filter(None, [cut_off(tx, session_id, turn.ns), *map(cut_off_in, stamps)]), default=None)
    if through is None:
        return
    add_session(tx, turn.ns, session_id, through, everywhere=tx.visible is None)
    for name in its_sources:
        sources.add_tombstone(tx, name, cut_off_stamp(through))


def covers_spooled(tx: Transaction, event: Event) -> bool:
    """Whether a spooled event has a tombstone."""
    return any(sources.tombstone(tx, name) for name in (event.source_name, event.stand_in_name) if name)
