"""Find the later notes on a note's subject.

Nobody has judged whether one of them corrects it. So a hook that tells a note tells those too, and the agent
sees the dates. A correction often has few of a prompt's words, so the query is the note itself.
"""

from trinitas import times
from trinitas.memory import mirror_checks
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import statuses
from trinitas.records import Hit, Record
from trinitas.search import ranking
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter
from trinitas.text import passages, words
from trinitas.text.query import parse_subject

MOST = 2
"""Only the newest are told."""
SAME_SUBJECT = 0.8
"""The least closeness to the note."""
SAME_SUBJECT_BY_WORDS = 0.3
"""With no model, the two must have this share of the shorter one's words in common."""


def of(store: ScopedStore, note: Record, within: Namespaces, *, by_meaning: bool) -> list[Hit]:
    """Return the later notes on a note's subject, oldest first."""
    subject = parse_subject(_passage(note), times.now())
    if not subject.terms:
        return []
    found = store.notes_since(note, subject, Filter(namespaces=within), by_meaning=by_meaning)
    found = statuses.in_force(mirror_checks.current(store, found))
    later = [hit for hit in found if ranking.when(hit) > ranking.when(note) and _is_on_subject(hit, note)]
    return sorted((hit for hit in later if ranking.has_a_say(hit, note)), key=ranking.when)


def _is_on_subject(hit: Hit, note: Record) -> bool:
    if hit.similarity is not None:
        return ranking.closeness(hit) >= SAME_SUBJECT
    # Not by coverage: in a small store, the words that two notes share count as common ones.
    ours, theirs = (words.significant_terms(_passage(one)) for one in (hit, note))
    return len(ours & theirs) >= max(2, SAME_SUBJECT_BY_WORDS * min(len(ours), len(theirs)))


def _passage(record: Record) -> str:
    start, end = record.passage if isinstance(record, Hit) else (0, passages.PASSAGE_BYTES)
    return record.content[start:end]
