"""The events by which a transcript takes back what the user has rewound. They hold no text.

`sessions/revisions.py` carries them out.
"""

from collections.abc import Iterable
from datetime import datetime

from trinitas import times
from trinitas.events.event import WITHDRAWAL, Event
from trinitas.store import sources


def of(event: Event, session_id: str) -> Event:
    """Return the event by which a session takes back another."""
    withdrawal = _withdrawal(event.source, session_id, event.origin, event.folder)
    withdrawal.former_source = event.former_source
    return withdrawal


def of_missing_prompts(
    entries: Iterable[datetime], session_id: str, origin: str, folder: str | None
) -> Event:
    """Return the event which says that a session has no prompt between the times of these entries.

    It is for hosts that delete what was rewound. It says nothing of later turns, which an old copy lacks.
    """
    event = _withdrawal(sources.foreign(WITHDRAWAL, session_id).hex(), session_id, origin, folder)
    event.details = {"entries": sorted(map(times.to_ms, entries))}
    return event


def _withdrawal(source: str, session_id: str, origin: str, folder: str | None) -> Event:
    now = times.iso(times.now())
    return Event(source, "", "", now, WITHDRAWAL, session_id=session_id, origin=origin, folder=folder)
