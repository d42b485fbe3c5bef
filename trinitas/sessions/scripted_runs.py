"""Mark what an earlier release stored of a one-shot run, when its transcript is read again."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from trinitas.events.event import Event
from trinitas.memory import writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SCRIPTED, SESSION
from trinitas.store import memories
from trinitas.store.filters import Filter


class ScriptedRuns:
    """Notes which of some sessions are one-shot runs, and which a person took part in."""

    def __init__(self) -> None:
        self._is_scripted: dict[str, bool] = {}

    def noting(self, events: Iterable[Event]) -> Iterator[Event]:
        """Yield the events as they are."""
        for event in events:
            if event.role == "user":
                so_far = self._is_scripted.get(event.session_id, True)
                self._is_scripted[event.session_id] = so_far and event.is_scripted
            yield event

    def mark_stored(self, store: ScopedStore, ns: str, session_id: str) -> None:
        """Mark a session's stored events, if all its prompts were a script's."""
        if not self._is_scripted.get(session_id):
            return
        with store.read() as tx:
            wanted = Filter(namespaces=[ns], session_id=session_id, scripted=False, is_of_older_format=True)
            keys = memories.keys(tx, wanted)
        if not keys:
            return
        with store.write(within=ns) as tx:
            for old in memories.by_keys(tx, keys):
                if old.is_turn or old.is_activity or old.type == SESSION:
                    author = "tool" if old.role == "user" else old.author
                    new = replace(old, author=author, details=old.details | {SCRIPTED: True})
                    writing.overwrite(tx, old, writing.analysed(new))
