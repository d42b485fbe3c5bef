"""Find what repeats memories without being linked to them, so that it is forgotten with them.

Only an agent's work goes: replies, commands, summaries, reports and distilled items. How much of a memory it
must have depends on whether its session had that memory:

| The session | What is a repeat |
|---|---|
| Said it, or was told it, found it or wrote it | One rare word, phrase or identifier |
| Has no record of what it saw | An identifier or a phrase of a note, or three phrases of a turn |
| Is not known to have seen it | In the same project, a later identifier, twelve words or the whole text |

A clue proves nothing if it was in use before, or if a note or a prompt that stays has it too.
"""

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trinitas import authors
from trinitas.memory import removal
from trinitas.memory.forgetting import clues, quoting_runs
from trinitas.memory.forgetting.clues import Clue, is_kept_on_purpose
from trinitas.memory.scope import is_everywhere
from trinitas.records import CHECKED, COMMAND, COMMIT, EDIT, FIX, READ, SESSION, Record
from trinitas.store import expiry, forks, history, memories, namespaces, seen, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.runs import Run

LEAST_PHRASES = 3
"""Sessions on one subject share a phrase by chance, so another session must have so many of a turn's."""
LONG_QUOTATION = 12
MOST_CHARACTERS = 1_000_000
"""So much of the forgotten text is compared, the newest first."""
MOST_LOOKUPS = 10_000
"""If there are more clues, they are sampled evenly. A quotation of some length still has one."""
_PROVES_NOTHING = (SESSION, FIX, "handoff")
"""These quote whatever was at hand. The first two go with what they quote."""


class Quotes(NamedTuple):
    """What else holds the text of some memories."""

    keys: list[int]
    """The memories that go with them."""
    runs: list[Run]
    """The runs that go with them, finished or not."""
    staying: list[int]
    """The memories that share much with them, and stay."""
    proofs: list[tuple[Record, set[Clue]]]
    """Each forgotten text, with those of its clues that prove a repeat."""


def find(tx: Transaction, gone: Sequence[int], *, of_replies: bool) -> Quotes:
    """Return what repeats the memories with these keys. `of_replies` looks for an agent's words too."""
    texts = [(source, clues.of(source)) for source in _sources(tx, gone, of_replies)]
    search = _Search(tx, texts, gone)
    proofs = [(source, search.compare(source, its_clues)) for source, its_clues in texts]
    phrases = {clue.terms for _, proving in proofs for clue in proving if clue.kind != "word"}
    runs = quoting_runs.find(tx, [source for source, _ in texts], gone, phrases)
    return Quotes(list(dict.fromkeys(search.repeats)), runs, list(dict.fromkeys(search.staying)), proofs)


def _sources(tx: Transaction, keys: Sequence[int], with_replies: bool) -> list[Record]:
    """The versions of those memories whose text is worth looking for."""
    found: list[Record] = []
    left = MOST_CHARACTERS
    with contextlib.closing(memories.stream_newest(tx, Filter.in_any_state(keys=keys))) as records:
        for record in records:
            # Of an agent's many words, those in a digest are what later sessions were told.
            if not (with_replies or record.is_curated or record.role == "user" or record.type == SESSION):
                continue
            earlier = history.versions(tx, record.key, record.version) if record.version > 1 else []
            for version in (record, *earlier):
                version.key, version.content = record.key, version.content[:left]
                found.append(version)
                left -= len(version.content)
            if left <= 0:
                break
    return found


class _Search:
    """Compares forgotten texts with the rest of the store, and collects the keys of what it finds."""

    def __init__(self, tx: Transaction, texts: list[tuple[Record, list[Clue]]], gone: Sequence[int]) -> None:
        self.repeats: list[int] = []
        self.staying: list[int] = []
        self._tx = tx
        self._seen_by = functools.cache(functools.partial(seen.by_session, tx))
        self._lineage = functools.cache(functools.partial(forks.lineage, tx))
        self._typed = {
            clue for source, its_clues in texts if is_kept_on_purpose(source) for clue in its_clues
        }
        # A memory can be quoted in any namespace. Each costs a look-up, so a large text keeps to its own.
        count, within = sum(len(its_clues) for _, its_clues in texts), namespaces.every(tx)
        if count * len(within) > MOST_LOOKUPS:
            within = list({source.ns for source, _ in texts})
        self._index = clues.Index(tx, within, set(gone))
        self._step = count * len(within) // MOST_LOOKUPS + 1
        self._sampled = set([clue for _, its_clues in texts for clue in its_clues][:: self._step])

    def compare(self, source: Record, its_clues: list[Clue]) -> set[Clue]:
        """Collect what has the clues of one text, and return those that are not known from elsewhere."""
        proving, sampled = set(its_clues), [clue for clue in its_clues if clue in self._sampled]
        phrases = sum(clue.kind != "word" for clue in sampled)
        shared: Counter[int] = Counter()
        suspects: dict[int, Record] = {}
        evidence: dict[int, list[Clue]] = defaultdict(list)
        for clue in sampled:
            holders = self._index.holders(clue.terms)
            if clue.kind == "word":
                found = self._suspects_by_word(source, clue, holders)
            else:
                shared.update(one.key for one in holders if is_kept_on_purpose(one))
                found = _suspects_by_phrase(source, holders)
            if found is None:
                proving.remove(clue)
            for one in found or ():
                suspects[one.key] = one
                evidence[one.key].append(clue)
        self.staying += [key for key, count in shared.items() if 2 * count > phrases]

        # A session may have seen only a repeat, or the digest that quotes one.
        carriers = {sources.of_id(source.id)}
        while keys := [
            key
            for key, one in suspects.items()
            if self._repeats(one, evidence[key], source, carriers, phrases)
        ]:
            self.repeats += keys
            suspects = {key: one for key, one in suspects.items() if key not in keys}
            going = Filter.in_any_state(keys=removal.with_all_derived(self._tx, keys).keys)
            carriers.update(sources.of_id(id) for _, id in memories.keys_and_ids(self._tx, going))
        self.staying += [key for key in suspects if self._typed.intersection(evidence[key])]
        return proving

    def _suspects_by_word(self, source: Record, word: Clue, holders: list[Record]) -> list[Record] | None:
        """Those that may have a rare word from a source. None if the word is known from elsewhere."""
        handoffs = [one for one in holders if one.type == "handoff"]
        holders = _that_count(holders)
        if any(self._is_older(one, source) for one in holders):
            return None
        if word not in self._typed and any(one.type in (COMMAND, COMMIT, EDIT, READ) for one in holders):
            return None  # an agent's rare words are mostly names in the code
        others = [one for one in holders if not _is_from_an_agent(one)]
        if word in self._typed:
            self.staying += [one.key for one in others + handoffs]
        if any(one.role != "user" for one in others):
            return None

        def follows_a_prompt_with_it(one: Record) -> bool:
            if _is_learnt(one):  # it was made from many sessions
                return bool(others)
            return any(
                said.session_id == one.session_id and said.created_at <= one.created_at for said in others
            )

        return [one for one in holders if _is_from_an_agent(one) and not follows_a_prompt_with_it(one)]

    def _is_older(self, holder: Record, source: Record) -> bool:
        if _is_learnt(holder):  # it has the time of its first evidence
            return holder.key < source.key
        # The exchange in which a note was written is stored after it, and has what the note was made from.
        led_to_it = source.is_curated and holder.key > source.key and self._had(holder, source, set())
        if source.type == SESSION:  # it has the time of its last event
            return holder.created_at <= source.created_at
        return holder.created_at < source.created_at and not led_to_it

    def _had(self, holder: Record, source: Record, carriers: set[bytes]) -> bool:
        """Whether a memory's session had a source, or any of the `carriers` of its text."""
        if _is_learnt(holder):  # its batch may have shown the source, even if it quotes another message
            is_in_reach = holder.ns == source.ns or is_everywhere(holder.ns)
            return holder.key > source.key and is_in_reach and authors.is_own(source, holder)
        if not holder.session_id:
            return False
        if source.session_id and sources.of_part_of_session(source.session_id) in self._lineage(
            holder.session_id
        ):
            return True
        return not {sources.of_id(source.id), *carriers}.isdisjoint(self._seen_by(holder.session_id) or ())

    def _repeats(
        self, holder: Record, found: list[Clue], source: Record, carriers: set[bytes], of: int
    ) -> bool:
        """Apply the table above. The source has `of` clues that are more than a word."""
        if _is_learnt(holder):  # its other evidence may bear out a phrase, but not a name that it lacks
            return self._had(holder, source, carriers) and any(clue.kind != "phrase" for clue in found)
        if self._had(holder, source, carriers):
            return True
        if not holder.session_id or self._seen_by(holder.session_id) is None:
            needed = 1 if source.is_curated else LEAST_PHRASES
        elif (source.ns == holder.ns or is_everywhere(source.ns)) and (
            holder.key > source.key or holder.created_at > source.created_at
        ):
            needed = max(LONG_QUOTATION - clues.phrase_length(source) + 1, LEAST_PHRASES)
        else:
            return False
        kinds = Counter(clue.kind for clue in found)
        return kinds["identifier"] > 0 or kinds["phrase"] * self._step >= max(min(needed, of), 1)


def _suspects_by_phrase(source: Record, holders: list[Record]) -> list[Record] | None:
    """Those that may have a phrase from a source. None if the phrase is known from elsewhere."""
    holders = _that_count(holders)
    return None if any(_explains(one, source) for one in holders) else holders


def _that_count(holders: list[Record]) -> list[Record]:
    """Leave out those that only quote others. A digest or a fix stands for its events once they expire."""
    return [one for one in holders if one.type not in _PROVES_NOTHING or expiry.is_sealed(one)]


def _explains(holder: Record, source: Record) -> bool:
    """Whether a memory that has a phrase shows that others need not have it from `source`."""
    if holder.type in (EDIT, READ) or not _is_from_an_agent(holder):
        return True
    is_older = holder.created_at < source.created_at
    if not source.is_curated:
        return is_older
    # A note is often made from what was just said, but a command that was run before is not its quotation.
    return is_older and holder.key < source.key and holder.type in (COMMAND, COMMIT)


def _is_from_an_agent(record: Record) -> bool:
    is_by_a_model = record.type in (*clues.BY_A_MODEL, SESSION) or _is_learnt(record)
    return record.role == "assistant" or record.is_activity or is_by_a_model


def _is_learnt(record: Record) -> bool:
    """Whether a memory is a lesson that a model worded from the user's messages."""
    return record.author != "user" and CHECKED in record.details
