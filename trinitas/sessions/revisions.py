"""Revise a session's stored events by what its transcript says now.

What the user has rewound is removed, with the fixes and the digest that quote it. That is not forgetting, and
leaves no tombstone. An event that several forks share is stored once, under one of them. The others each get
a further source on it, so that it passes to one of them if its own session takes it back.

Commands that an older release stored get the outcome that their output shows.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from trinitas.errors import Forbidden, InvalidInput
from trinitas.events.event import Event
from trinitas.memory import old_fixes, removal, writing
from trinitas.memory.digesting import digests
from trinitas.memory.forgetting import tombstones
from trinitas.memory.layers import LAYERS
from trinitas.memory.lessons import support
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMAND, EDIT, FIX, READ, SESSION, Record
from trinitas.search import indexing
from trinitas.store import links, memories, sessions, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.sessions import StoredEvent

_SHARED_BY = "shared by "
"""Starts the stamp of a fork's source. The fork's id follows."""


class _Transcript(msgspec.Struct):
    """What one session's transcript has said of its events, by their sources."""

    origin: str
    kept: dict[bytes, str] = {}
    """Each with its namespace."""
    withdrawn: dict[bytes, str] = {}
    outcomes: dict[bytes, tuple[str | None, dict[str, Any]]] = {}
    entries: set[int] = set()
    """The times of all its entries, if it deletes those that were rewound."""


class Revisions:
    """Watches the events that are being recorded, and revises the store once they are in it."""

    def __init__(self, store: ScopedStore) -> None:
        self._store = store
        self._transcripts: dict[str, _Transcript] = {}

    def without_withdrawals(self, events: Iterable[Event]) -> Iterator[Event]:
        """Note each event, and pass on those that are to be stored."""
        for event in events:
            with contextlib.suppress(InvalidInput, Forbidden, msgspec.ValidationError):
                self._note(event)
            if not event.is_withdrawal:
                yield event

    def apply(self) -> None:
        """Revise the store. Call it before the digests are brought up to date."""
        for session_id, transcript in self._transcripts.items():
            self._update(session_id, transcript)
        for session_id, transcript in self._transcripts.items():  # now that each fork has said what it shares
            if transcript.withdrawn or transcript.entries:
                self._withdraw(session_id, transcript)

    def _note(self, event: Event) -> None:
        session_id = writing.checked_session(event.fork or event.session_id)
        source, ns = event.source_name, self._store.scope.to_write(event.ns)
        if session_id is None:
            return
        transcript = self._transcripts.setdefault(session_id, _Transcript(event.origin))
        if not event.is_withdrawal:
            transcript.kept[source] = ns
            transcript.withdrawn.pop(source, None)
            if event.type == COMMAND and "folders" in event.details:
                transcript.outcomes[source] = event.status, event.details
        elif event.details:
            transcript.entries = msgspec.convert(event.details.get("entries"), set[int])
        else:
            transcript.withdrawn[source] = ns
            transcript.kept.pop(source, None)

    def _own_events(self, tx: Transaction, session_id: str) -> list[StoredEvent]:
        """Return what this caller has stored of a session, in the order in which it was stored."""
        return sessions.stored_events(tx, session_id, self._store.scope.token_name)

    def _update(self, session_id: str, transcript: _Transcript) -> None:
        """Note which events a session shares with another, and give its old commands their outcomes."""
        with self._store.read() as tx:
            own = self._own_events(tx, session_id)
            others = transcript.kept.keys() - {event.source for event in own}
            shared = [
                one for one in others if self._is_newly_shared(tx, transcript.kept[one], one, session_id)
            ]
        old = [event for event in own if event.is_old_command and event.source in transcript.outcomes]
        if not (shared or old):
            return
        with self._store.write(durable=False) as tx:
            for source in shared:
                ns = transcript.kept[source]
                if (known := sources.find(tx, ns, source)) and known.key:
                    sources.put(tx, ns, _shared_name(source, session_id), _SHARED_BY + session_id, known.key)
            outcomes = {event.key: transcript.outcomes[event.source] for event in old}
            old_fixes.set_outcomes(tx, outcomes, self._store.settings)

    def _is_newly_shared(self, tx: Transaction, ns: str, source: bytes, fork: str) -> bool:
        known = sources.find(tx, ns, source)
        if known is None or known.key is None or sources.find(tx, ns, _shared_name(source, fork)):
            return False
        return any(
            one.token_name == self._store.scope.token_name for one in memories.by_keys(tx, [known.key])
        )

    def _withdraw(self, session_id: str, transcript: _Transcript) -> None:
        with self._store.read() as tx:
            keys = _rewound(self._own_events(tx, session_id), transcript)
            names = [(ns, _shared_name(source, session_id)) for source, ns in transcript.withdrawn.items()]
            shares = [(ns, name) for ns, name in names if sources.find(tx, ns, name)]
        if not (keys or shares):
            return
        with self._store.write() as tx:
            for ns, name in shares:
                sources.remove(tx, ns, name)
            changed = _take_out(tx, [one for one in memories.by_keys(tx, keys) if not one.pinned])
        for ns, id, client in changed:
            digests.refresh(self._store.scoped(client=client), ns, id)


def _rewound(own: list[StoredEvent], transcript: _Transcript) -> list[int]:
    """Return the keys of a session's events that its transcript has taken back."""
    last_entry = max(transcript.entries, default=0)
    kept = {event.key for event in own if event.source in transcript.kept}
    found: dict[int, None] = {}
    follows_withdrawn = follows_missing = False
    for event in own:
        if event.role == "user":
            is_checked = event.origin == transcript.origin and 0 < event.time < last_entry
            follows_missing = is_checked and event.time not in transcript.entries
        # A hook stores a reply before the transcript has it, and a list of files before it is complete.
        has_other_source = event.role == "assistant" or event.type in (READ, EDIT)
        follows_withdrawn = event.source in transcript.withdrawn or (follows_withdrawn and has_other_source)
        if (follows_withdrawn or follows_missing) and event.key not in kept:
            found[event.key] = None
    return list(found)


def _take_out(tx: Transaction, events: list[Record]) -> set[tuple[str, str, str | None]]:
    """Remove events or hand them to forks. Return the namespace, id and client of each changed session."""
    keys, quoting = [event.key for event in events], Filter.in_any_state(types=(FIX, SESSION))
    derived = links.with_dependants(tx, keys, (links.DERIVED_FROM,), quoting)[len(keys) :]
    changed = {(event.ns, str(event.session_id), event.client) for event in events}
    doomed = []
    for event in events:
        fork = _pass_to_a_fork(tx, event)
        if fork:
            changed.add((event.ns, fork, event.client))
        else:
            doomed.append(event.key)
    plan = removal.with_derived_of(*LAYERS)(tx, doomed)
    support.reopen(tx, plan.dependants)
    removal.remove_with_sources(tx, memories.by_keys(tx, list(dict.fromkeys([*derived, *plan.keys]))))
    return changed


def _pass_to_a_fork(tx: Transaction, event: Record) -> str | None:
    """Make an event the own of a fork that shares it, and return that fork's id. None if there is none."""
    for name, stamp in sources.of_memory(tx, event.key).items():
        fork = stamp.removeprefix(_SHARED_BY) if stamp and stamp.startswith(_SHARED_BY) else None
        if fork and not tombstones.cut_off(tx, fork, event.ns):
            moved = replace(event, session_id=fork)
            sources.remove(tx, event.ns, name)
            memories.update(tx, moved)
            indexing.refresh(tx, [moved])
            return fork
    return None


def _shared_name(source: bytes, fork: str) -> bytes:
    return sources.foreign("shared", f"{fork} {source.hex()}")
