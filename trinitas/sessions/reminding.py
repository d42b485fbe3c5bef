"""What hooks ask of a store, whether it is on this machine or on a team's server."""

from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.memory import (
    corrections,
    later_notes,
    mirror_checks,
    mirroring,
    parts,
    recalling,
    searching,
    staleness,
    tidying,
)
from trinitas.memory.capability import Capability
from trinitas.memory.lessons import listing
from trinitas.memory.staleness import HOOK_TIMEOUT_SECONDS
from trinitas.records import SESSION, Hit, Record
from trinitas.results import brief, shapes
from trinitas.results.budget import Json
from trinitas.search import ranking
from trinitas.sessions import known_lessons, moments, relevance
from trinitas.sessions.known_lessons import IsWanted, KnownLesson
from trinitas.sessions.relevance import Prompt
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter

BRIEFING_ITEMS = 15
LONGEST_ITEM = 900
SHORTEST_LINE = 60
BY_WORDS = "prompt, by words"
POINTER = "prompt, maybe"
"""The `why` of a memory of which only the start is told, so that the agent can look it up."""
LATER_NOTE = "later note"
"""The `why` of a note that is told only because an earlier one on its subject is."""


class Sessions(Capability):
    """Briefs an agent at the start of a session, and reminds it as it works.

    Each reminder has `why`, which says how it was found and holds none of the prompt's words.
    `by_meaning` lets a method use the embedding model too, if it is loaded already.
    """

    def briefing(self, ns: str | None = None, *, by_meaning: bool = False) -> list[Json]:
        """What an agent should know at the start."""
        found = recalling.briefing(self.store, ns or self.store.scope.ns, BRIEFING_ITEMS)
        found = corrections.put_first(self.store, found)
        return self._with_later_notes(found, [_item(record, "briefing") for record in found], ns, by_meaning)

    def lessons(self, is_wanted: IsWanted = lambda lesson: True, ns: str | None = None) -> list[KnownLesson]:
        """The wanted lessons of a project and of `global`, the most repeated first."""
        scope = self.store.scope
        with self.store.read() as tx:
            found = listing.find(tx, Filter(namespaces=scope.to_search(ns or scope.ns)))
        known = {one.record.id: known_lessons.of(one, scope) for one in found}
        wanted = [one.record for one in found if is_wanted(known[one.record.id])]
        records = self._checked(mirror_checks.current(self.store, wanted)) if wanted else []
        return [replace(known[one.id], wording=one.content, item=_item(one, "lesson")) for one in records]

    def waiting(self, ns: str | None = None) -> int:
        """How many notes need a look, since they are stale or repeat each other."""
        return tidying.count_waiting(self.store, ns)

    def reminders(
        self, prompt: Prompt, seen: Sequence[str], ns: str | None = None, *, by_meaning: bool = False
    ) -> list[Json]:
        """The notes and the past work that are clearly about a prompt, except those that are in `seen`."""
        within = self._namespaces(ns)
        found = relevance.for_prompt(self.store, prompt, within, by_meaning=by_meaning)
        items = [
            _item(hit, _why(hit)) | shapes.without_empty({"later": later})
            for hit, later in relevance.to_tell(self.store, found, set(seen))
        ]
        if found.pointer and found.pointer.id not in seen and not items:
            items = [_item(hit, POINTER) for hit in self._checked([found.pointer])[:1]]
        return items

    def about_file(
        self, path: str, ns: str | None = None, *, seen: Sequence[str] = (), by_meaning: bool = False
    ) -> list[Json]:
        """The decisions, traps and other notes that name a file. Those in `seen` leave room for others."""
        within = self._namespaces(ns)
        mirroring.follow(self.store, within)
        with self.store.read() as tx:
            checker = mirror_checks.Checker(self.store, tx)
            found = moments.about_file(tx, checker, within, path, seen)
            found += [one for one in parts.decisions_at(checker, within, path) if one not in found]
        found = self._checked(found)
        items = [_item(record, f"file {path}", longest=400) for record in found]
        return self._with_later_notes(found, items, ns, by_meaning)

    def about_failure(
        self, lines: list[str], ns: str | None = None, *, by_meaning: bool = False
    ) -> list[Json]:
        """What fixed a failure with these error lines before."""
        within = self._namespaces(ns)
        with self.store.read() as tx:
            found = moments.about_failure(tx, within, lines)
        found = self._checked(mirror_checks.current(self.store, found))
        return self._with_later_notes(found, [_item(one, "same error") for one in found], ns, by_meaning)

    def _with_later_notes(
        self, records: Sequence[Record], items: list[Json], ns: str | None, by_meaning: bool
    ) -> list[Json]:
        """Name in each note's item the later notes on its subject, and add those that are not there."""
        known = {record.id for record in records}
        added: dict[str, Record] = {}
        for record, item in zip(records, items, strict=True):
            if later_notes.states_a_fact(record):
                found = later_notes.of(self.store, record, self._namespaces(ns), by_meaning=by_meaning)
                later = found[-later_notes.MOST :]
                item |= shapes.without_empty({"later": [hit.id for hit in later]})
                added |= {hit.id: hit for hit in later if hit.id not in known}
        return items + [_item(note, LATER_NOTE) for note in self._checked(list(added.values()))]

    def _namespaces(self, ns: str | None) -> Namespaces:
        return searching.namespaces_to_search(self.store, ns or self.store.scope.ns)

    def _checked(self, records: Sequence[Record]) -> list[Record]:
        marked = staleness.marked(self.store, records, HOOK_TIMEOUT_SECONDS)
        return corrections.put_first(self.store, ranking.demoted(marked, lambda record: record.is_doubtful))


def _why(hit: Hit) -> str:
    if hit.why == ranking.NAMED:
        return "prompt, by an id"
    return BY_WORDS if hit.similarity is None else "prompt, by meaning"


def _item(record: Record, why: str, longest: int = LONGEST_ITEM) -> Json:
    """Return a memory as a hook is given it: a hit's passages, or the start of any other."""
    text = record.content
    if isinstance(record, Hit) and not (len(text) <= longest and record.is_curated):
        pieces = brief.joined(record.pieces)
        text = pieces if len(pieces) <= longest else record.text
    if record.type == SESSION:
        text = _with_every_line(text, longest)
    item = shapes.recalled(record) | {"content": text[:longest], "why": why}
    item.pop("metadata", None)
    if len(item["content"]) < len(record.content):
        item["length"] = len(record.content)
    return item | shapes.without_empty({"branch": record.branch})


def _with_every_line(digest: str, longest: int) -> str:
    """Fit a digest by shortening its longest lines, since the last ones say what was left open."""
    lines = digest.splitlines()
    width = min(max(map(len, lines), default=0), longest)
    while width > SHORTEST_LINE and sum(min(len(line), width) + len(" | ") for line in lines) > longest:
        width -= 10
    return "\n".join(shapes.one_line(line, width) for line in lines)
