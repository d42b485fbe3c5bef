"""Correct the turns that were stored before, when their transcript is read again.

Earlier releases did not mark one-shot runs, and took some text of tools and hosts for the user's words. An
import could not tell that a transcript was the user's own.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from trinitas import authors
from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.events.readers import prompts
from trinitas.memory import writing
from trinitas.memory.forgetting import erasing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import IMPORTED, SCRIPTED, SESSION, Record
from trinitas.redaction import private_sections
from trinitas.store import memories, sources
from trinitas.store.filters import Filter


class _Transcript(msgspec.Struct):
    """What has been read of one session."""

    prompts: set[str] = set()
    typed: set[bytes] = set()
    """The sources of those prompts that are known to be the user's."""
    is_scripted: bool = True
    """Whether all prompts were a script's."""
    origin: str = ""
    first: float = float("inf")
    last: float = 0


class OldTurns:
    """Notes what some transcripts say that the user typed, and makes the store agree."""

    def __init__(self, store: ScopedStore) -> None:
        self._store = store
        self._transcripts: dict[str, _Transcript] = defaultdict(_Transcript)
        self._authors: dict[bytes, authors.Author] = {}
        """The author of each prompt, even of one that is kept out, by its source."""

    def noting_all(self, events: Iterable[Event]) -> Iterator[Event]:
        """Note transcripts as they were read, before anything is left out. Yield the events as they are."""
        for event in events:
            with contextlib.suppress(InvalidInput):  # it is reported when the event is stored
                time, source = event.time.timestamp(), event.source_name
                if not event.is_withdrawal:
                    read = self._transcripts[event.session_id]
                    read.origin = event.origin
                    read.first, read.last = min(read.first, time), max(read.last, time)
                if event.role == "user":
                    self._authors[source] = "user" if IMPORTED in event.details else event.author or "user"
            yield event

    def noting(self, events: Iterable[Event]) -> Iterator[Event]:
        """Note the prompts that may be stored. Yield the events as they are."""
        for event in events:
            if event.role == "user":
                read = self._transcripts[event.session_id]
                read.prompts.add(event.content)
                read.is_scripted &= event.is_scripted
                with contextlib.suppress(InvalidInput):
                    read.typed.update([event.source_name] if event.author in (None, "user") else [])
            yield event

    def claim(self, ns: str, session_id: str) -> None:
        """Give the user those prompts of a session that an import has stored as anybody's."""
        typed = self._transcripts[session_id].typed
        wanted = Filter.in_any_state([ns], session_id=session_id, turns=True, by_user=False)
        with self._store.read() as tx:
            keys = [
                one.key
                for one in (memories.newest(tx, wanted) if typed else ())
                if IMPORTED in one.details and one.version == 1 and authors.is_own(one, self._store.scope)
                if not typed.isdisjoint(sources.of_memory(tx, one.key))
            ]
        if keys:
            with self._store.write(within=ns) as tx:
                for old in memories.by_keys(tx, keys):
                    details = {name: value for name, value in old.details.items() if name != IMPORTED}
                    writing.overwrite(tx, old, writing.analysed(replace(old, author="user", details=details)))

    def correct(self, ns: str, session_id: str) -> None:
        """Correct what an earlier release stored of a session in a namespace."""
        read = self._transcripts[session_id]
        is_scripted = bool(read.prompts) and read.is_scripted
        if not (is_scripted or read.origin):
            return
        wanted = Filter(namespaces=[ns], session_id=session_id, scripted=False, is_of_older_format=True)
        changes = []
        with self._store.read() as tx:
            for old in memories.newest(tx, wanted):
                new = old
                if old.role == "user" and old.version == 1 and old.origin == read.origin:
                    new = self._as_read(old, set(sources.of_memory(tx, old.key)), read)
                if is_scripted and (old.is_turn or old.is_activity or old.type == SESSION):
                    author = "tool" if old.role == "user" else old.author
                    new = replace(new, author=author, details=old.details | {SCRIPTED: True})
                if new != old:
                    changes.append((old, writing.analysed(new)))
        if changes:
            self._save(ns, changes)

    def _save(self, ns: str, changes: list[tuple[Record, writing.Draft]]) -> None:
        """Overwrite some memories, and leave no copy of their private sections."""
        with_private = [old.id for old, _ in changes if private_sections.hidden(old.content)]
        with self._store.write(within=ns) as tx:
            for old, draft in changes:
                if memories.by_keys(tx, [old.key]) == [old]:  # or else it was just changed or forgotten
                    writing.overwrite(tx, old, draft)
            if with_private:
                tx.schedule_erasure()
        if with_private:
            erasing.erase_former_copies(self._store, with_private)

    def _as_read(self, old: Record, names: set[bytes], read: _Transcript) -> Record:
        """Return a stored prompt with the text and the author that its transcript gives."""
        if not names or not authors.is_own(old, self._store.scope):
            return old
        if names & self._authors.keys():
            author = next(self._authors[name] for name in names if name in self._authors)
            typed = prompts.unwrapped(prompts.without_output(old.content))  # that text is masked already
            typed = private_sections.strip(typed)  # version 0.1 did not know the tags
            return replace(old, author=authors.least(old.author, author), content=typed or old.content)
        if old.content in read.prompts:  # a hook stored it at once, under another source
            return old
        was_passed_over = read.first <= old.created_at.timestamp() <= read.last
        return (
            replace(old, author="tool") if was_passed_over or not prompts.in_hook_input(old.content) else old
        )
