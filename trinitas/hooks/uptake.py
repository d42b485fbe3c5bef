"""See whether a session takes up the memories that it is told, for the tallies of `memory/unused.py`.

A memory's clues are its distinctive terms that the session did not have yet, and that other sessions do not
come by anyway, as they do the project's name. It is used if the agent then says or writes a clue, or its id.
Terms are kept as keyed digests, like those of `privacy/`.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from trinitas.errors import InvalidInput
from trinitas.events.event import Event
from trinitas.files.private_files import atomic_write
from trinitas.memory import unused
from trinitas.privacy.hidden_terms import LONGEST_OPEN_TEXT, keyed_digest
from trinitas.records import COMPACTION
from trinitas.results.budget import Json
from trinitas.settings import Settings
from trinitas.text import distinctive

MOST_EVENTS = 300
"""One hook looks only at this many of the latest events. A resumed session may bring all of its past."""
LATEST_SESSIONS, SESSIONS_OF_A_USUAL_TERM = 12, 3


class _Told(msgspec.Struct):
    moment: str
    time: float
    clues: set[str]


class _Watch(msgspec.Struct):
    project: str | None = None
    had: set[str] = set()
    given: set[str] = set()
    """All the clues that it was told. That it then had those does not make them usual."""
    usual: set[str] | None = None
    told: dict[str, _Told] = {}
    """The memories that it has not used yet."""


class Uptake:
    """Follows one session, in a file of its own, since most hooks need none of this."""

    def __init__(self, settings: Settings, path: Path) -> None:
        self._tallies, self._path, self._digest = unused.Tallies(settings), path, keyed_digest("uptake")

    def note_told(self, items: Iterable[Json], trigger: str, project: str | None, time: float) -> None:
        """Begin to watch for some memories. `trigger` is the prompt or the call at which they were told."""
        if items := list(filter(unused.may_go_quiet, items)):
            with self._watch() as watch:
                if watch.usual is None:
                    watch.project, watch.usual = project, self._usual_terms(project)
                had = watch.had | watch.usual | self._terms(trigger)
                for item in items:
                    if clues := self._terms(f"{item.get('title', '')}\n{item['content']}") - had:
                        watch.told.setdefault(item["id"], _Told(unused.moment_of(item), time, clues))
                        watch.given |= clues
                        self._tallies.start(item, project)

    def hear(self, events: list[Event]) -> None:
        """Count each memory that the agent has now used, and each that it has answered without."""
        if not events:
            return
        with self._watch() as watch:
            verdicts = [one for event in events[-MOST_EVENTS:] for one in self._verdicts(watch, event)]
            used = {id for id, is_used in verdicts if is_used}
            for id in dict(verdicts):
                tally = self._tallies.get(id)
                if tally is None or id in used:  # with no tally, it has been forgotten
                    watch.told.pop(id, None)
                if tally and id in used:
                    self._tallies.put(msgspec.structs.replace(tally, was_used=True))
                elif tally and not tally.was_used:
                    tally.unused_in.setdefault(watch.told[id].moment, set()).add(self._path.stem)
                    self._tallies.put(tally)

    def _verdicts(self, watch: _Watch, event: Event) -> Iterator[tuple[str, bool]]:
        """Yield the ids of some memories, each with whether an event uses it."""
        if event.type == COMPACTION:  # a summary may repeat what was told
            return
        inputs = "\n".join(one.input for one in event.unstored)
        yield from ((id, True) for id in re.findall(r"\b[a-z2-7]{12}\b", f"{event.content}\n{inputs}"))
        said = self._terms(event.content)
        done = said | self._terms(inputs) if watch.told else said
        met = self._terms("\n".join([inputs, *(one.output for one in event.unstored)]), phrase=0)
        watch.had |= said | met
        for id, told in watch.told.items():
            if event.role == "user" or not event.content or event.time.timestamp() < told.time:
                told.clues -= done | met
            elif told.clues:
                yield id, not told.clues.isdisjoint(done)

    def _usual_terms(self, project: str | None) -> set[str]:
        """Return the terms that several of a project's latest sessions had without being told."""
        paths = sorted(self._path.parent.glob(f"*{self._path.suffix}"), key=lambda one: one.stat().st_mtime)
        others = (one for one in map(_read, paths[-LATEST_SESSIONS:]) if one.project == project)
        counts = Counter(term for one in others for term in one.had - one.given)
        return {term for term, count in counts.items() if count >= SESSIONS_OF_A_USUAL_TERM}

    def _terms(self, text: str, phrase: int = 3) -> set[str]:
        return set(map(self._digest, distinctive.terms(text[:LONGEST_OPEN_TEXT], shortest=4, phrase=phrase)))

    @contextlib.contextmanager
    def _watch(self) -> Iterator[_Watch]:
        watch = _read(self._path)
        with contextlib.suppress(OSError, InvalidInput):  # a full disk or a bad date must not stop the hook
            yield watch
            with atomic_write(self._path, durable=False) as file:
                file.write(msgspec.json.encode(watch))


def _read(path: Path) -> _Watch:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=_Watch)
    return _Watch()
