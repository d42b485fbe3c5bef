"""Propose pairs of similar notes for a model to judge, and tell a correction before what it corrects.

A judgement changes neither note. It counts while both are current, and goes when one is reworded.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.memory import later_notes, staleness
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import RULE_TYPES, Hit, Marked, Record
from trinitas.search import ranking
from trinitas.store import memories, pairs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_PAIRS = 6
"""A note is paired with at most so many earlier ones."""
ALIKE, SHARE_OF_BEST = 0.5, 0.5
"""Each needs this likeness to the note, and this share of the closest one's."""
COVERAGE_ALONE = 5
COMPARED_AT_ONCE = 300
_NOT_JUDGED = {*RULE_TYPES, "scenario"}
_ATOM_TAGS = {"decision", "rejected", "deferred"}
"""Any other atom repeats a note, or is the state of a branch."""


def candidates(tx: Transaction, ns: str) -> Filter:
    """Return a filter for the types of memory that may be in a pair."""
    types = set(memories.types(tx)) - later_notes.NOT_NOTES - _NOT_JUDGED
    return Filter(namespaces=[ns], types=tuple(sorted(types | {"note"})), turns=False, activity=False)


def propose(store: ScopedStore, ns: str) -> bool:
    """Find the pairs of the newest notes that are new or reworded. Return whether there were such notes."""
    with store.read() as tx:
        among = candidates(tx, ns)
        notes = memories.by_keys(tx, pairs.not_compared(tx, among, COMPARED_AT_ONCE))
    batch, found = {note.key for note in notes}, []
    for note in notes:
        near = _near(store, note, among, wait=True)
        earlier = _closest([hit for hit in near if ranking.when(hit) < ranking.when(note)])
        # History is read newest first, so later notes may have been compared before this one was there.
        later = [hit for hit in near if ranking.when(hit) > ranking.when(note) and hit.key not in batch]
        found += [(note, hit) for hit in earlier] + [(hit, note) for hit in _closest(later)]
    if notes:
        with store.write(durable=False) as tx:
            for new, old in found:
                if _may_correct(tx, new, old) and not pairs.state(tx, new.key, old.key):
                    pairs.put(tx, new.key, old.key, pairs.NEW)
            for note in notes:
                if _is_unchanged(tx, note):
                    pairs.mark_compared(tx, note.key)
    return bool(notes)


def reopen(store: ScopedStore, note: Record) -> list[Record]:
    """Make a note that was said again the later one of its pairs. Return those that it conflicts with."""
    with store.read() as tx:
        among = candidates(tx, note.ns)
        conflicts = memories.newest(
            tx, Filter(keys=list(pairs.judged_with(tx, note.key, [pairs.CONFLICTING])))
        )
        paired = pairs.find(tx, Filter(keys=[note.key]), [*pairs.WAITING, pairs.CONFLICTING])
        others = memories.by_keys(tx, [later for later, _ in paired])
    near = _closest([hit for hit in _near(store, note, among) if ranking.when(hit) > ranking.when(note)])
    if others or near:
        with store.write() as tx:
            for other in [*others, *near]:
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


def _near(store: ScopedStore, note: Record, among: Filter, *, wait: bool = False) -> list[Hit]:
    if not _is_judged(note):
        return []
    return list(filter(_is_judged, later_notes.near(store, note, among, wait=wait)))


def _closest(hits: list[Hit]) -> list[Hit]:
    least = max([ALIKE, *(SHARE_OF_BEST * _likeness(hit) for hit in hits)])
    return sorted((hit for hit in hits if _likeness(hit) >= least), key=_likeness)[-MOST_PAIRS:]


def _likeness(hit: Hit) -> float:
    """Words count for little where there is a model, since a correction often has other ones."""
    if hit.similarity is None:
        return COVERAGE_ALONE * hit.coverage
    return hit.similarity + ranking.COVERAGE_AS_SIMILARITY * hit.coverage


def _is_judged(note: Record) -> bool:
    is_of_its_own = note.type != "atom" or not _ATOM_TAGS.isdisjoint(note.tags)
    return later_notes.is_note(note) and note.type not in _NOT_JUDGED and is_of_its_own


def _may_correct(tx: Transaction, later: Record, earlier: Record) -> bool:
    return ranking.has_a_say(later, earlier) and _is_unchanged(tx, later) and _is_unchanged(tx, earlier)


def _is_unchanged(tx: Transaction, note: Record) -> bool:
    """Return whether a note still reads as it did in a search, which ran outside this write."""
    return [one.content for one in memories.by_keys(tx, [note.key])] == [note.content]
