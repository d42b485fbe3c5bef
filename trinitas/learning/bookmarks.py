"""Pass over the transcripts that the store has whole, so that `learn` spends its time on what is new.

A transcript gets a bookmark only if every one of its events is stored, under one session in one namespace.
One with anything left out, rewound or unreadable is read each time, so no marker, setting or revival has to
be watched. A bookmark is a digest of the file's state, the program and the session's memories, and holds
until any of them changes. It lies in the store, so it is restored and deleted with what it describes.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas import __version__
from trinitas.errors import InvalidInput
from trinitas.events import commits
from trinitas.events.event import Event
from trinitas.exchange.items import Located
from trinitas.files.json_values import Problem
from trinitas.files.text_files import path_digest
from trinitas.learning import history
from trinitas.learning.history import Session
from trinitas.memory.scoped_store import ScopedStore
from trinitas.privacy import plans
from trinitas.records import COMMIT, COMPACTION
from trinitas.sessions import store_screen
from trinitas.store import memories, meta, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


class _Read(NamedTuple):
    """A transcript that may get a bookmark once it is stored."""

    session: Session
    file_state: object
    """As it was before the file was read."""
    events: list[bytes]
    commits: set[str]


class Bookmarks:
    """Reads some transcripts for a namespace, but for those that need no reading."""

    def __init__(self, store: ScopedStore, ns: str) -> None:
        self._store, self._ns = store, ns
        self._read: list[_Read] = []
        self.passed_over: dict[Session, int] = {}
        """Each transcript that was not read, with the number of its events."""

    def look_up(self, transcripts: list[Session]) -> None:
        """Find the transcripts whose bookmarks hold."""
        with self._store.read() as tx:
            for one in transcripts:
                bookmark, state = meta.get(tx, self._name_of(one)), _file_state(one)
                if bookmark and state and bookmark == self._digest(state, *self._stored(tx, one)):
                    self.passed_over[one] = meta.get(tx, f"{self._name_of(one)} events")

    def items(self, session: Session) -> Iterator[Located]:
        """Yield what a transcript holds, after any that were passed over and that its screening needs."""
        state, items = _file_state(session), list(history.items(session))
        events = [item for _, item in items if isinstance(item, Event)]
        needed = self._needed_for(events)
        for other in needed:
            del self.passed_over[other]
        for other in needed:
            yield from self.items(other)
        has_problems = any(isinstance(item, Problem) for _, item in items)
        if state and not (has_problems or any(one.is_withdrawal for one in events)):
            made = {commits.name_of(one) for one in events if one.type == COMMIT}
            with contextlib.suppress(InvalidInput):  # it is reported when the event is stored
                names = [store_screen.with_former_source(self._store, one).source_name for one in events]
                self._read.append(_Read(session, state, names, made))
        yield from items

    def save(self) -> None:
        """Give a bookmark to each transcript that was read and is now whole in the store."""
        numbers = {}
        with self._store.read() as tx:
            for read in self._read:
                keys, made = self._stored(tx, read.session)
                held = {found.key if (found := sources.find(tx, self._ns, one)) else 0 for one in read.events}
                if held and held.issubset(keys) and read.commits.issubset(made):
                    name = self._name_of(read.session)
                    numbers[name] = self._digest(read.file_state, keys, made)
                    numbers[f"{name} events"] = len(read.events)
        if numbers:
            with self._store.write(durable=False, within=self._ns) as tx:
                for name, number in numbers.items():
                    meta.put(tx, name, number)

    def _needed_for(self, events: list[Event]) -> list[Session]:
        """Return the transcripts that some events may go on from. A marker may have come to cover those."""
        first = next((one for one in events if not one.is_withdrawal), None)
        if first and (first.type == COMPACTION or (plans.is_plan(first) and not plans.source_of(first))):
            return list(self.passed_over)  # nothing says which session it is made from
        ids = {id for one in events for id in (one.session_id, one.forked_from, one.fork)}
        plan_sources = filter(None, map(plans.source_of, events))  # the screen reads those that it can find
        ids.update(source.stem for source in plan_sources if not os.path.isfile(source))  # noqa: PTH113
        return [one for one in self.passed_over if one.id in ids]

    def _stored(self, tx: Transaction, session: Session) -> tuple[list[int], list[str]]:
        """Return a session's keys, and its commits as git's log is checked against them.

        A pinned memory counts as missing, since `learn` may have to erase it once the pin is gone.
        """
        keys = memories.keys(tx, Filter.in_any_state([self._ns], session_id=session.id, pinned=False))
        made = memories.newest(tx, Filter.in_any_state([self._ns], session_id=session.id, types=(COMMIT,)))
        return sorted(keys), sorted(map(commits.name_of, made))

    def _digest(self, *parts: object) -> int:
        return int(path_digest(ascii((self._store.settings.capture, *parts)), 15), 16)

    def _name_of(self, session: Session) -> str:
        return f"learnt {path_digest(f'{self._ns} {session.source.path}', 32)}"


def _file_state(session: Session) -> object:
    """Return what changes when a transcript or its reading does, or None if it is no file of its own."""
    if session.source.id or session.source.results or not session.id:
        return None
    try:
        file, program = session.source.path.stat(), Path(__file__).stat()
    except OSError:
        return None
    written = file.st_size, file.st_mtime_ns, file.st_ctime_ns
    return *written, session.folder, __version__, program.st_mtime_ns
