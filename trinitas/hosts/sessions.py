"""What hooks ask of a store, whether it is on this machine or on a team's server."""

from trinitas import times
from trinitas.memory import checks, recalling, writing
from trinitas.memory.capability import Capability
from trinitas.memory.spool import Turn, source_name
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
REMINDER_FIELDS = ("id", "type", "title", "content", "created_at", "origin", "length")
RECENT_TURNS = 30


class Sessions(Capability):
    """Briefs an agent at the start of a session, reminds it on each prompt, and records the turns."""

    def briefing(self, ns: str | None = None, place: str | None = None) -> list[Json]:
        """What an agent should know at the start. `place` stands for a folder outside any git project."""
        found = recalling.recall(
            self.store,
            None,
            ns=ns or self.store.scope.ns,
            limit=BRIEFING_ITEMS,
            max_tokens=BRIEFING_TOKENS,
            place=place,
        )
        return list(map(shapes.recalled, found))

    def reminders(self, prompt: str, seen: list[str], ns: str | None = None) -> list[Json]:
        """The few curated memories that are clearly about a prompt, except those whose ids are in `seen`."""
        from trinitas.search import reminders

        scope = self.store.scope
        with self.store.read() as tx:
            found = reminders.for_prompt(tx, prompt, scope.to_search(ns or scope.ns))
        unseen = [shapes.hit(hit) for hit in found[:REMINDERS] if hit.id not in seen]
        return [
            shrink({name: one[name] for name in REMINDER_FIELDS if name in one}, REMINDER_TOKENS)
            for one in unseen
        ]

    def record(
        self, session_id: str, turns: list[Turn], origin: str, ns: str | None = None, place: str | None = None
    ) -> int:
        """Store the turns that are new, update the session's summary, and return how many were new."""
        from trinitas.exchange.importing import Importer
        from trinitas.exchange.items import ImportedRecord

        ns, session_id = self.store.scope.to_write(ns), checks.name(session_id, "session_id")
        items = []
        for turn in turns:
            record = self.store.new_record(
                ns,
                created_at=times.parse(turn.created_at, "created_at"),
                type="turn",
                session_id=session_id,
                role=turn.role,
                content=writing.shortened(turn.content, self.store.settings.max_content_length),
                origin=origin,
            )
            if not record.content:  # it was all private
                continue
            record.branch = turn.branch or record.branch
            stand_in = source_name(turn.stand_in) if turn.stand_in else None
            items.append(
                ("turn", ImportedRecord(record, {source_name(turn.source): None}, stand_in=stand_in))
            )
        added = Importer(self.store).run(items).added
        if items:
            with self.store.write() as tx:
                self._update_summary(tx, ns, session_id, place)
        return added

    def _update_summary(self, tx: Transaction, ns: str, session_id: str, place: str | None) -> None:
        """Write the session's summary. It quotes three turns, and is forgotten with any of them."""
        name = sources.foreign(SESSION, session_id)
        known = sources.find(tx, ns, name)
        turns = Filter(namespaces=[ns], session_id=session_id, turns=True)
        recent = memories.newest(tx, turns, RECENT_TURNS)
        was_forgotten = known is not None and known.key is None
        if not recent or was_forgotten:
            return
        quotes = _quotes(memories.oldest(tx, turns), recent)
        summary = self.store.new_record(
            ns,
            created_at=recent[0].created_at,
            type=SESSION,
            session_id=session_id,
            content="\n".join(quotes.values()),
            details=shapes.without_empty({"place": place}),
        )
        summary.branch = recent[0].branch
        draft = writing.prepare(summary, self.store.settings)
        if known and known.key:
            (old,) = memories.by_keys(tx, [known.key])
            was_edited = old.version > 1
            if was_edited or old.content == draft.record.content:
                return
            key = writing.overwrite(tx, old, draft).key
        else:
            key = writing.insert(tx, draft).key
        sources.put(tx, ns, name, None, key)
        links.remove_from(tx, key)
        for quoted in quotes:
            links.add(tx, key, quoted, links.DERIVED_FROM)


def _quotes(first: Record, newest_first: list[Record]) -> dict[int, str]:
    """The lines of a session's summary, by the key of the turn that each quotes."""
    asked = next((turn for turn in newest_first if turn.role == "user"), first)
    answered = next((turn for turn in newest_first if turn.role == "assistant"), first)
    quotes: dict[int, str] = {}
    for label, turn, longest in (
        ("Began with", first, 200),
        ("Last asked", asked, 200),
        ("Ended with", answered, 400),
    ):
        quotes.setdefault(turn.key, f"{label}: {shapes.one_line(turn.content, longest)}")
    return quotes
