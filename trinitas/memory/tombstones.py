"""Remember what was forgotten, as digests, so that it does not come back by any route.

A memory is recognised by its id, and by each source that it was read from. A turn is also recognised by what
was said and when, since a fork may give it a new id. A session has a cut-off, which covers the turns that had
not been stored yet when it was forgotten.
"""

from datetime import datetime

from trinitas import times
from trinitas.records import Record
from trinitas.store import sources
from trinitas.store.database import Transaction

DELETED = "deleted"
"""The stamp of an id that was deleted and not forgotten. `export_import` may store it again."""
_CUT_OFF = "through "
"""Starts the stamp of a forgotten session, and of its turns. A time in milliseconds follows."""


def add(tx: Transaction, record: Record, stamp: str | None = None) -> None:
    """Leave the tombstones for a memory that is about to be erased, besides those of its sources."""
    sources.add_tombstone(tx, sources.of_id(record.id), stamp)
    if (record.is_turn or record.is_activity) and record.origin and stamp != DELETED:
        sources.add_tombstone(tx, of_turn(record), stamp)


def of_turn(turn: Record) -> bytes:
    """The name of a turn by its role, time and text."""
    return of_saying(turn.role, turn.created_at, turn.content)


def of_saying(role: str | None, time: datetime, text: str) -> bytes:
    """As `of_turn`, for a turn that is not a record yet."""
    return sources.foreign("turn", f"{role} {times.to_ms(time)} {text}")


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
    if tx.visible is None:
        sources.add_tombstone(tx, sources.of_session(session_id, None), stamp)
