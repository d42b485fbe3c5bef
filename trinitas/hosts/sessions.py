"""What hooks ask of a store, whether it is on this machine or a team's server."""

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import checks, writing
from trinitas.memory.recalling import MOST_SESSIONS, Recalling
from trinitas.records import SESSION, Record
from trinitas.results import shapes
from trinitas.results.budget import Json, shrink
from trinitas.store import links, memories, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

BRIEFING_TOKENS = 2000
BRIEFING_ITEMS = 15
REMINDERS = 3
REMINDER_TOKENS = 300
SESSIONS_SEARCHED = 100
RECENT_TURNS = 30
QUOTED = {"Began with": 200, "Last asked": 200, "Ended with": 400}


class Turn(msgspec.Struct, omit_defaults=True):
    source: str
    """A digest, in hex, of what tells it from every other."""
    role: str
    content: str
    created_at: str
    branch: str | None = None
    stand_in: str | None = None


class Sessions(Recalling):
    _place: str | None = None

    def briefing(self, ns: str | None = None, place: str | None = None) -> list[Json]:
        """Folders outside any project share a namespace. With `place`, only that folder's sessions are
        told."""
        here = self.scoped()
        here._place = place
        found = here.recall(ns=ns or self.ns, limit=BRIEFING_ITEMS, max_tokens=BRIEFING_TOKENS)
        return list(map(shapes.recalled, found))

    def _last_sessions(self, tx: Transaction, wanted: Filter) -> list[Record]:
        recent = list(memories.newest(tx, wanted, SESSIONS_SEARCHED if self._place else MOST_SESSIONS))
        return [one for one in recent if one.details.get("place") == self._place][:MOST_SESSIONS]

    def reminders(self, prompt: str, seen: list[str], ns: str | None = None) -> list[Json]:
        """The few curated memories that clearly bear on a prompt, but for those that were `seen`."""
        from trinitas.search import reminders

        with self._read() as tx:
            found = reminders.bearing_on(tx, prompt, self.scope.to_search(ns or self.ns))
        unseen = (shapes.hit(hit) for hit in found[:REMINDERS] if hit.id not in seen)
        wanted = ("id", "type", "title", "content", "created_at", "origin", "length")
        return [
            shrink({name: one[name] for name in wanted if name in one}, REMINDER_TOKENS) for one in unseen
        ]

    def record(
        self, session_id: str, turns: list[Turn], origin: str, ns: str | None = None, place: str | None = None
    ) -> int:
        """Store the turns that are new, and bring the session's summary up to date."""
        from trinitas.exchange.importing import Importer
        from trinitas.exchange.items import ImportedRecord

        ns, session_id = self.scope.to_write(ns), checks.name(session_id, "session_id")
        arrivals = []
        for turn in turns:
            said = times.parse(turn.created_at, "created_at") or times.now()
            content = turn.content[: self.settings.max_content_length]
            record = self._record(
                ns, created_at=said, type="turn", session_id=session_id, role=turn.role, content=content
            )
            record.origin, record.branch = origin, turn.branch or record.branch
            stand_in = _source(turn.stand_in) if turn.stand_in else None
            arrivals.append(("turn", ImportedRecord(record, {_source(turn.source): None}, stand_in=stand_in)))
        added = Importer(self).run(arrivals).added
        if turns:
            with self._write() as tx:
                self._summarise(tx, ns, session_id, place)
        return added

    def _summarise(self, tx: Transaction, ns: str, session_id: str, place: str | None) -> None:
        """It quotes three turns, and is forgotten with any of them. One that was forgotten is not made
        again."""
        name = sources.name(sources.FOREIGN, SESSION, session_id)
        known = sources.find(tx, ns, name)
        wanted = Filter(namespaces=[ns], session_id=session_id, turns=True)
        recent = list(memories.newest(tx, wanted, RECENT_TURNS))
        if not recent or (known and known.key is None):
            return
        first = memories.oldest(tx, wanted)
        asked, answered = (
            next((one for one in recent if one.role == role), first) for role in ("user", "assistant")
        )
        quoted: dict[int, str] = {}
        for (label, longest), turn in zip(QUOTED.items(), (first, asked, answered), strict=True):
            quoted.setdefault(turn.key, f"{label}: {shapes.one_line(turn.content, longest)}")
        content = "\n".join(quoted.values())
        summary = self._record(
            ns, created_at=recent[0].created_at, type=SESSION, session_id=session_id, content=content
        )
        summary.details, summary.branch = shapes.without_empty({"place": place}), recent[0].branch
        draft = writing.prepare(summary, self.settings)
        old = memories.by_keys(tx, [known.key]) if known and known.key else []
        if old and (old[0].version > 1 or old[0].content == draft.record.content):  # somebody's edit stays
            return
        key = (writing.rewrite(tx, old[0], draft) if old else writing.insert(tx, draft)).key
        sources.put(tx, ns, name, None, key)
        links.drop_from(tx, key)
        for source in quoted:
            links.add(tx, key, source, links.DERIVED_FROM)


def _source(digest: str) -> bytes:
    try:
        return sources.FOREIGN + bytes.fromhex(digest)[1:16]
    except ValueError:
        raise InvalidInput("A turn's source must be a digest in hex.") from None
