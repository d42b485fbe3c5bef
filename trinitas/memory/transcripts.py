"""Find a session's transcript on this machine, to learn what the session holds when it is forgotten.

Hooks note where each transcript is. A session that no hook has seen is looked for in the hosts' histories.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.readers.base import REWOUND, Read
from trinitas.events.report import LeftOut
from trinitas.files import compressed, json_values
from trinitas.files.private_files import atomic_write
from trinitas.hosts.base import Host, PastSession
from trinitas.settings import Settings
from trinitas.store import sources

ID_IN_A_NAME = 8
"""Every host puts at least so much of a session's id into the name of its file or folder."""
UUID_LENGTH = 36
FIRST_ENTRIES = 30
CLOCK_ERROR_SECONDS = 600
_READ_ERRORS = (OSError, EOFError, ValueError, compressed.Damaged, InvalidInput)


class _Note(msgspec.Struct):
    """What hooks have seen of a session's transcript."""

    host: str
    path: str | None
    """None if the hooks' own input is all that there is of the session."""


class Transcript(NamedTuple):
    """Where a host keeps a session."""

    host: Host
    source: PastSession

    def events(self, session_id: str | None, *, with_rewound: bool = False) -> list[Event] | None:
        """Return the events of one session, or of any, in order. None if there are none that can be read."""
        items = self._read(session_id, one_by_one=False)
        events = _events_among(items, session_id)
        if with_rewound and any(isinstance(item, LeftOut) and item.reason == REWOUND for item in items):
            kept = {event.source for event in events}
            # A reader that has one entry at a time gives each turn before it learns that it was undone.
            singly = _events_among(self._read(session_id, one_by_one=True), session_id)
            events = [event for event in singly if event.role and event.source not in kept] + events
        return events or None

    def first_events(self) -> list[Event]:
        """Return the events of its first few entries."""
        return _events_among(self._read(None, one_by_one=False, most=FIRST_ENTRIES), None)

    def _read(self, session_id: str | None, *, one_by_one: bool, most: int | None = None) -> list[Read]:
        if self.host.history_reader is None:
            return []
        reader = self.host.history_reader(session_id or self.source.id, self.source.folder)
        try:
            entries = itertools.islice(self.host.numbered_entries(self.source), most)
            parts: Iterable[Iterable[json_values.Value]] = (
                ([one] for one in entries) if one_by_one else [entries]
            )
            return [item for part in parts for _, item in reader.read(part)]
        except _READ_ERRORS:
            return []


def _events_among(items: list[Read], session_id: str | None) -> list[Event]:
    events = (item for item in items if isinstance(item, Event) and not item.is_withdrawal)
    return [event for event in events if session_id in (None, event.session_id)]


def note(settings: Settings, host: Host, session_id: str, path: Path | None) -> None:
    """Keep the place of a session's transcript, or the fact that it has none."""
    known, new = _read_note(settings, session_id), _Note(host.id, str(path) if path else None)
    if known is None or (path and known != new):
        target = _path_of_note(settings, session_id)
        with contextlib.suppress(OSError, UnicodeError), atomic_write(target, durable=False) as file:
            file.write(msgspec.json.encode(new))


def noted(settings: Settings, session_id: str) -> Transcript | None:
    """Return the transcript that hooks have been given for a session."""
    known = _read_note(settings, session_id)
    return Transcript(hosts.get(known.host), PastSession(Path(known.path))) if known and known.path else None


def was_seen_by_hooks(settings: Settings, session_id: str) -> bool:
    """Return whether a hook has lately run in a session."""
    return _read_note(settings, session_id) is not None


def beside(transcript: Transcript) -> Iterator[tuple[str, Transcript]]:
    """Yield the other transcripts in the same folder, each with the session id that its name ends in."""
    own = transcript.source.path
    with contextlib.suppress(OSError):
        for path in own.parent.iterdir():
            if path != own and path.suffix == own.suffix:
                yield path.stem[-UUID_LENGTH:], Transcript(transcript.host, PastSession(path))


def with_the_same_start(transcript: Transcript, start: datetime) -> Iterator[Transcript]:
    """Yield the other transcripts in the same folder that begin at this time, as a fork's parent does."""
    for _, other in beside(transcript):
        with contextlib.suppress(*_READ_ERRORS):
            was_written_since = other.source.path.stat().st_mtime + CLOCK_ERROR_SECONDS >= start.timestamp()
            if was_written_since and any(event.time == start for event in other.first_events()):
                yield other


def in_histories() -> list[Transcript]:
    """Return every transcript that the hosts have kept."""
    found = []
    for host in hosts.with_histories():
        with contextlib.suppress(*_READ_ERRORS):
            found += [Transcript(host, source) for source in host.past_sessions()]
    return found


class Finder:
    """Looks for sessions' transcripts. It lists the hosts' histories once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._histories: list[Transcript] | None = None

    def events(self, session_id: str) -> list[Event] | None:
        """Return all that a session's transcript holds, or None if that cannot be known."""
        of_hooks = noted(self._settings, session_id)
        for transcript in itertools.chain([of_hooks] if of_hooks else [], self._named_for(session_id)):
            if events := transcript.events(session_id, with_rewound=True):
                return events
        has_none = of_hooks is None and _read_note(self._settings, session_id) is not None
        return [] if has_none else None

    def _named_for(self, session_id: str) -> Iterator[Transcript]:
        if self._histories is None:
            self._histories = in_histories()
        yield from (one for one in self._histories if _is_named_for(one.source, session_id))


def _is_named_for(source: PastSession, session_id: str) -> bool:
    if source.id:
        return source.id == session_id
    names = (source.path.stem, source.path.parent.name)
    if len(session_id) < ID_IN_A_NAME:
        return any(f"-{name}".endswith(f"-{session_id}") for name in names)
    return any(session_id[:ID_IN_A_NAME] in name for name in names)


def _path_of_note(settings: Settings, session_id: str) -> Path:
    return settings.hooks_folder / f"{sources.of_session(session_id, None).hex()}.transcript"


def _read_note(settings: Settings, session_id: str) -> _Note | None:
    try:
        return msgspec.json.decode(_path_of_note(settings, session_id).read_bytes(), type=_Note)
    except (OSError, msgspec.DecodeError):
        return None
