"""Remember what was forgotten, as digests, so that it does not come back by any route.

A memory is recognised by its id, and by each source that it was read from. A turn is also recognised by what
was said and when, since a fork may give it a new id. A session has a cut-off, which covers the turns that had
not been stored yet when it was forgotten.
"""

from collections.abc import Iterable
from datetime import datetime

from trinitas import times
from trinitas.events.event import Event, name_of_saying
from trinitas.records import Record
from trinitas.store import memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

DELETED = "deleted"
"""The stamp of an id that was deleted and not forgotten. `export_import` may store it again."""
_CUT_OFF = "through "
"""Starts the stamp of a forgotten session, and of its turns. A time in milliseconds follows."""


def add(tx: Transaction, record: Record, stamp: str | None = None) -> None:
    """Leave the tombstones for a memory that is about to be erased, besides those of its sources."""
    sources.add_tombstone(tx, sources.of_id(record.id), stamp)
    if (record.is_turn or record.is_activity) and record.origin and stamp != DELETED:
        sources.add_tombstone(tx, of_turn(record), stamp)
    if (record.is_turn or record.is_activity) and record.session_id:
        sources.add_tombstone(tx, sources.of_part_of_session(record.session_id))


def has_forgotten_part(tx: Transaction, session_id: str) -> bool:
    """Whether anything of a session was forgotten or deleted, in any namespace. Retention does not count.

    It holds for a fork too, from the moment that its copy of a forgotten event has been offered to the store.
    """
    names = (sources.of_part_of_session(session_id), sources.of_session(session_id, None))
    return any(sources.tombstone(tx, name) for name in names)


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


def cut_off(tx: Transaction, session_id: str, ns: str, *, is_unique: bool = True) -> datetime | None:
    """The time up to which a session is forgotten.

    If its id `is_unique`, as a host's are, it does not matter in which namespace it was forgotten.
    """
    names = [sources.of_session(session_id, one) for one in ([ns, None] if is_unique else [ns])]
    stamps = (one.stamp for name in names for one in sources.tombstones_of(tx, name))
    return max(filter(None, map(cut_off_in, stamps)), default=None)


def add_session(tx: Transaction, ns: str, session_id: str, through: datetime) -> None:
    """Forget all that a session said up to a time. A limited token does so for its own namespace only."""
    stamp = cut_off_stamp(max(through, cut_off(tx, session_id, ns) or through))
    sources.add_tombstone(tx, sources.of_session(session_id, ns), stamp)
    sources.add_tombstone(tx, sources.of_part_of_session(session_id))
    if tx.visible is None:
        sources.add_tombstone(tx, sources.of_session(session_id, None), stamp)


def is_forgotten(tx: Transaction, event: Event, turn: Record) -> bool:
    """Return whether an event that the store does not hold was forgotten, or was removed for its age."""
    return (
        sources.find(tx, turn.ns, event.source_name) is not None
        or any(sources.tombstone(tx, name) for name in names_of(event, turn))
        or is_cut_off(tx, turn)
    )


def names_of(event: Event, turn: Record) -> list[bytes]:
    """Return the names that stand for an event in every namespace."""
    return list(filter(None, [event.source_name, of_turn(turn), event.stand_in_name]))


def is_cut_off(tx: Transaction, turn: Record, *, is_unique: bool = True) -> bool:
    """Whether a turn is in the forgotten part of its session, or answers a prompt that is."""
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
        sources.add_tombstone(tx, sources.of_part_of_session(session_id))
    through = max(filter(None, [cut_off(tx, session_id, turn.ns), *map(cut_off_in, stamps)]), default=None)
    if through is None:
        return
    add_session(tx, turn.ns, session_id, through)
    for name in its_sources:
        sources.add_tombstone(tx, name, cut_off_stamp(through))


def cover_spooled(tx: Transaction, ns: str, event: Event) -> bool:
    """Whether a spooled event was forgotten. If only its session was, it gets tombstones of its own."""
    if any(sources.tombstone(tx, name) for name in (event.source_name, event.stand_in_name) if name):
        return True
    through = cut_off(tx, event.session_id, ns)
    if through is None or event.time > through:
        return False
    for name in (event.source_name, name_of_saying(event.role, event.time, event.content)):
        sources.add_tombstone(tx, name, cut_off_stamp(through))
    return True
