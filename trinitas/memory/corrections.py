"""Propose pairs of similar notes for a model to judge, and tell a correction before what it corrects.

A judgement changes neither note. It counts while both are current, and lapses when one is reworded.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.memory import later_notes, staleness
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES, STATE, Hit, Marked, Record
from trinitas.search import ranking
from trinitas.store import links, memories, pairs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_PAIRS, ALIKE = 6, 0.55
"""A note is paired with at most so many earlier ones, which need this likeness to it."""
MOST_PAIRS_OF_ATOM, ATOM_ALIKE = 2, 0.8
"""Atoms are many, and the model that wrote one has seen related ones, so they get fewer."""
COVERAGE_ALONE = 5
COMPARED_AT_ONCE = 200
_NOT_JUDGED = {*RULE_TYPES, "scenario"}


def propose(store: ScopedStore, ns: str) -> None:
    """Find the pairs of the newest notes that are new or reworded. It may wait for the embedding model."""
    with store.read() as tx:
        among = _candidates(tx, ns)
        notes = memories.by_keys(tx, pairs.not_compared(tx, among, COMPARED_AT_ONCE))
    batch, found = {note.key for note in notes}, []
    for note in notes:
        near = _near(store, note, among, wait=True)
        earlier = _closest(note, [hit for hit in near if ranking.when(hit) < ranking.when(note)])
        # History is read newest first, so later notes may have been compared before this one was there.
        later = [hit for hit in near if ranking.when(hit) > ranking.when(note) and hit.key not in batch]
        found += [(note, hit) for hit in earlier] + [(hit, note) for hit in _closest(note, later)]
    if notes:
        with store.write(durable=False) as tx:
            for new, old in found:
                if _may_correct(tx, new, old) and not pairs.state(tx, new.key, old.key):
                    pairs.put(tx, new.key, old.key, pairs.NEW)
            for note in notes:
                if _is_unchanged(tx, note):
                    pairs.mark_compared(tx, note.key)


def waiting(store: ScopedStore, tx: Transaction, ns: str, limit: int) -> list[tuple[Record, Record]]:
    """Return the later and the earlier note of the newest unjudged pairs. Each person judges their own."""
    found = pairs.find(tx, Filter(namespaces=[ns]), pairs.WAITING, Filter().own(store.scope), limit)
    notes = {one.key: one for one in memories.by_keys(tx, list({key for pair in found for key in pair}))}
    return [(notes[later], notes[earlier]) for later, earlier in found]


def reopen(store: ScopedStore, note: Record) -> list[Record]:
    """Make a note that was said again the later one of its pairs. Return those that it is at odds with."""
    with store.read() as tx:
        conflicts = memories.newest(tx, Filter(keys=list(pairs.judged_with(tx, note.key, [pairs.CORRECTS]))))
        paired = pairs.find(tx, Filter(keys=[note.key]), [*pairs.WAITING, pairs.CORRECTS])
        later = memories.by_keys(tx, [key for key, _ in paired])
        among = _candidates(tx, note.ns)
    later += _closest(
        note, [hit for hit in _near(store, note, among) if ranking.when(hit) > ranking.when(note)]
    )
    # What an agent repeats must not count as the user's word against a rule.
    later = [one for one in later if store.scope.author == "user" or not one.is_rule]
    if later:
        with store.write() as tx:
            for other in later:
                if _may_correct(tx, note, other):
                    pairs.put(tx, note.key, other.key, pairs.state(tx, note.key, other.key) or pairs.NEW)
    return conflicts


def put_first(store: ScopedStore, records: Sequence[Record], wanted: Filter | None = None) -> list[Record]:
    """Return marked memories, each after its correction. One that is not there is added if it is `wanted`."""
    if not any(isinstance(one, Marked) and one.newer for one in records):
        return list(records)
    at_hand = {one.id: one for one in reversed(records)}
    ordered: list[Record] = []
    seen: set[str] = set()

    def add(record: Record) -> None:
        seen.add(record.id)
        if isinstance(record, Marked) and record.newer and record.newer not in seen:
            correction = at_hand.get(record.newer) or _correction(store, record, wanted or Filter())
            if correction:
                add(correction)
        ordered.append(record)

    for record in records:
        if not any(record is one for one in ordered):
            add(record)
    return ordered


def _correction(store: ScopedStore, note: Marked, wanted: Filter) -> Marked | None:
    """Return what corrects a note, as a hit if the note is one."""
    with store.read() as tx:
        found = memories.newest(tx, replace(wanted, ids=[str(note.newer)]))
    if isinstance(note, Hit):
        why = f"corrects {note.id}"
        found = [Hit.of(one, score=note.score, why=why, passage=later_notes.opening(one)) for one in found]
    return next(iter(staleness.marked(store, found, staleness.HOOK_TIMEOUT_SECONDS)), None)


def _candidates(tx: Transaction, ns: str) -> Filter:
    """Return a filter for the memories that may be in a pair. A repository's words reach no prompt."""
    types = tuple(sorted({"note", *memories.types(tx)} - later_notes.NOT_NOTES - _NOT_JUDGED))
    return Filter(namespaces=[ns], types=types, turns=False, activity=False, by_repository=False)


def _near(store: ScopedStore, note: Record, among: Filter, *, wait: bool = False) -> list[Hit]:
    if not _is_judged(store, note):
        return []
    return [hit for hit in later_notes.near(store, note, among, wait=wait) if _is_judged(store, hit)]


def _closest(note: Record, hits: list[Hit]) -> list[Hit]:
    most, least = (MOST_PAIRS_OF_ATOM, ATOM_ALIKE) if note.type == "atom" else (MOST_PAIRS, ALIKE)
    return sorted((hit for hit in hits if _likeness(hit) >= least), key=_likeness)[-most:]


def _likeness(hit: Hit) -> float:
    """Words count for little where there is a model, since a correction often has other ones."""
    if hit.similarity is None:
        return COVERAGE_ALONE * hit.coverage
    return hit.similarity + ranking.COVERAGE_AS_SIMILARITY * hit.coverage


def _is_judged(store: ScopedStore, note: Record) -> bool:
    """Return whether a memory takes part. An atom that was made from a note only repeats it."""
    if note.type != "atom":
        return later_notes.is_note(note) and note.type not in _NOT_JUDGED
    with store.read() as tx:
        sources = links.targets_of(tx, [note.key], links.DERIVED_FROM)
        is_of_its_own = not sources or memories.keys(tx, Filter.in_any_state(keys=sources, turns=True))
    return bool(is_of_its_own) and STATE not in note.tags


def _may_correct(tx: Transaction, later: Record, earlier: Record) -> bool:
    return ranking.has_a_say(later, earlier) and _is_unchanged(tx, later) and _is_unchanged(tx, earlier)


def _is_unchanged(tx: Transaction, note: Record) -> bool:
    """Return whether a note still reads as it did in a search, which ran outside this write."""
    return [one.content for one in memories.by_keys(tx, [note.key])] == [note.content]
