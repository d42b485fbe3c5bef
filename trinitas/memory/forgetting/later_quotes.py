"""Keep out what an agent repeats of a memory after it was forgotten, as when it confirms that.

A few of the memory's phrases get tombstones. They hardly overlap, since a chain of digests could be guessed a
word at a time. A single word could be guessed at once, so the digests of its rare words are made with a key
that is not in the data folder.

A session that saw something forgotten may have none of them. Another one loses only a long quotation, and
only if it is in the same project and began before the memory was forgotten.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from trinitas import times
from trinitas.memory.forgetting import clues
from trinitas.memory.forgetting.clues import Clue, Terms
from trinitas.memory.scope import GLOBAL, is_everywhere
from trinitas.privacy.hidden_terms import Digest, keyed_digest
from trinitas.records import COMPACTION, PLAN, REPORT, SESSION, Record
from trinitas.store import memories, namespaces, seen, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.sources import PHRASE, Tombstone

MOST_TOMBSTONES = 200
"""Forgetting more phrases than that, or more words, is clearing out and leaves none of them."""
SHORTEST_PHRASE = 4
PHRASES_IN_A_QUOTATION = 2
_KEY_NAME = "forgotten words"


def tombstones_for(proofs: Iterable[tuple[Record, set[Clue]]], *, of_turns: bool) -> list[Tombstone]:
    """Return the tombstones for the clues of forgotten notes and digests, and if wanted, of turns."""
    digest = keyed_digest(_KEY_NAME)
    of_words: set[Tombstone] = set()
    of_phrases: list[Tombstone] = []
    for source, proving in proofs:
        if of_turns or source.is_curated or source.type == SESSION:
            names = (_name_of_word(clue.terms, digest) for clue in proving if clue.kind == "word")
            of_words.update(Tombstone(source.ns, name, None) for name in names)
        if source.is_curated:
            rows = [row for row in clues.phrases(source) if len(row) >= SHORTEST_PHRASE]
            chosen = set(map(clues.joined, rows[:: clues.PHRASE_WORDS] + rows[-1:]))
            stamp = f"{_place(source.ns)} {times.now_ms()} {min(len(chosen), PHRASES_IN_A_QUOTATION)}"
            names = (sources.name(PHRASE, *terms) for terms in chosen if Clue("phrase", terms) in proving)
            of_phrases += [Tombstone(source.ns, name, stamp) for name in names]
    return [one for some in (list(of_words), of_phrases) if len(some) <= MOST_TOMBSTONES for one in some]


def among(tx: Transaction, session_id: str, new: Sequence[Record], just_seen: Collection[str]) -> set[str]:
    """Return the ids of a session's new events that repeat something forgotten, which nobody said again."""
    stamps = sources.tombstones_of_kind(tx, PHRASE, list({record.ns for record in new}))
    if not (stamps and new):
        return set()
    its_memories = {*(seen.by_session(tx, session_id) or ()), *map(sources.of_id, just_seen)}
    saw_forgotten = any(sources.tombstone(tx, name) for name in its_memories)
    digest = keyed_digest(_KEY_NAME) if saw_forgotten else None
    found = [
        (record, {terms: stamps[name] for terms, name in _names_in(record, digest) if name in stamps})
        for record in new
    ]
    said_again = _said_again(tx, {terms for _, its_clues in found for terms in its_clues})
    said_again.update(terms for record, its_clues in found if record.role == "user" for terms in its_clues)

    repeats = set()
    for record, its_clues in found:
        counts = Counter(stamp for terms, stamp in its_clues.items() if terms not in said_again)
        if any(saw_forgotten or _is_quotation(tx, record, new[0], *one) for one in counts.items()):
            repeats.add(record.id)
    return repeats


def _names_in(record: Record, digest: Digest | None) -> Iterator[tuple[Terms, bytes]]:
    """Yield an event's phrases and rare words with their names. Without a `digest`, only phrases of prose."""
    if digest:
        yield from ((terms, _name_of_word(terms, digest)) for terms in clues.rare_words(record.content))
    if digest or record.role or record.type in (PLAN, REPORT, COMPACTION):
        its_words = clues.words_of(record.content)
        for length in range(SHORTEST_PHRASE, clues.PHRASE_WORDS + 1):
            phrases = map(clues.joined, clues.rows(its_words, length))
            yield from ((terms, sources.name(PHRASE, *terms)) for terms in phrases)


def _said_again(tx: Transaction, forgotten: set[Terms]) -> set[Terms]:
    """Those of some words and phrases that a stored note or prompt has."""
    if not forgotten:
        return set()
    index = clues.Index(tx, namespaces.every(tx))
    return {terms for terms in forgotten if any(map(clues.is_kept_on_purpose, index.holders(terms)))}


def _is_quotation(tx: Transaction, record: Record, first: Record, stamp: str | None, count: int) -> bool:
    """Whether `count` phrases with one stamp quote their note. `first` is the session's first new event."""
    try:
        place, milliseconds, needed = (stamp or "").split()
        forgotten_at, is_long = times.from_ms(int(milliseconds)), count >= int(needed)
    except (ValueError, OverflowError):  # an export can hold any stamp
        return False
    if not is_long or place not in (_place(record.ns), _place(GLOBAL)):
        return False
    before = Filter.in_any_state(session_id=record.session_id, until=forgotten_at)
    return first.created_at <= forgotten_at or bool(memories.newest(tx, before, 1))


def _place(ns: str) -> str:
    return sources.name(PHRASE, GLOBAL if is_everywhere(ns) else ns).hex()[:12]


def _name_of_word(terms: Terms, digest: Digest) -> bytes:
    return sources.name(PHRASE, digest(" ".join(terms)))
