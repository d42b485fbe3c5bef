"""Find the later notes on a note's subject.

Until a model has judged whether one of them corrects it, whatever tells a note tells those too, and the
agent sees the dates. A correction often has few of a prompt's words, so the query is the note itself.
"""

import functools
from collections.abc import Sequence

from trinitas import times
from trinitas.memory import mirror_checks
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import statuses
from trinitas.records import (
    COMMAND,
    COMMIT,
    COMPACTION,
    EDIT,
    INSTRUCTION,
    READ,
    SESSION,
    Hit,
    Marked,
    Record,
)
from trinitas.results import brief
from trinitas.search import ranking
from trinitas.store import minds, pairs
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
NEAR, NEAR_BY_WORDS = 0.35, 0.2
"""With none on the subject, the closest is told if it has this closeness, with a model and without."""
FEW, STANDS_OUT = 3, 1.0
"""If more than so few are near, the closest needs this similarity."""
FEW_IN_ALL, FAINT = 8, 0.25
"""If none is near and no more than so many are found at all, the closest needs only this similarity."""
FIRST_HITS = 3
AMPLE_LIMIT = 10
"""A search by meaning for so many hits has the later notes among them."""
_RECORDS_OF_WORK = {"turn", "conversation", SESSION, READ, EDIT, COMMAND, COMMIT, COMPACTION, INSTRUCTION}
NOT_NOTES = _RECORDS_OF_WORK | {"task", "task_note", "handoff", "review", "summary", "persona"}


def is_note(record: Record) -> bool:
    """Return whether a memory states something lasting, and is no copy of a file."""
    return (
        record.is_curated
        and record.type not in NOT_NOTES
        and record.origin not in (minds.VAULT, "repository")
    )


def near(
    store: ScopedStore,
    note: Record,
    among: Filter,
    *,
    only_later: bool = False,
    by_meaning: bool = True,
    wait: bool = False,
) -> list[Hit]:
    """Return the notes that are most like one, however faintly. `wait` is for the model to load."""
    subject = parse_subject(_passage(note), times.now())
    if not subject.terms:
        return []
    return store.notes_near(note, subject, among, only_later=only_later, by_meaning=by_meaning, wait=wait)


def not_judged(store: ScopedStore, hits: list[Hit], note: Record) -> list[Hit]:
    """Return the hits, but for those that were judged to correct a note, or to hold beside it."""
    if not hits:
        return hits
    with store.read() as tx:
        holding, correcting = (
            pairs.judged_with(tx, note.key, [verdict]) for verdict in (pairs.COMPATIBLE, pairs.CORRECTS)
        )
    settled = holding | {hit.key for hit in hits if hit.key in correcting and ranking.may_demote(hit, note)}
    return [hit for hit in hits if hit.key not in settled]


def of(store: ScopedStore, note: Record, within: Namespaces, *, by_meaning: bool) -> list[Hit]:
    """Return the unjudged later notes on a note's subject, oldest first."""
    found = near(store, note, Filter(namespaces=within), only_later=True, by_meaning=by_meaning)
    return not_judged(store, _on_its_subject(store, note, found), note)


def _on_its_subject(store: ScopedStore, note: Record, found: list[Hit]) -> list[Hit]:
    """Return the later hits that are on a note's subject. If none clearly is, the closest may do."""
    later = [hit for hit in found if ranking.when(hit) > ranking.when(note) and states_a_fact(hit)]
    later = [hit for hit in later if ranking.has_a_say(hit, note)]
    on_subject = _in_force(store, [hit for hit in later if _is_on_subject(hit, note)])
    if on_subject:
        return sorted(on_subject, key=ranking.when)
    close = _in_force(store, [hit for hit in later if _is_near(hit, note)])
    if not close and len(later) <= FEW_IN_ALL:  # the model may not know that two names mean one thing
        faint = _in_force(store, [hit for hit in later if (hit.similarity or 0) >= FAINT])
        return sorted(faint, key=lambda hit: hit.similarity or 0)[-1:]
    best = max(close, key=lambda hit: hit.similarity or hit.coverage, default=None)
    may_be_by_chance = len(close) > FEW and best is not None and (best.similarity or 0) < STANDS_OUT
    return [best] if best and not may_be_by_chance else []


def attach(store: ScopedStore, records: Sequence[Record], within: Namespaces, *, by_meaning: bool) -> None:
    """Give each note in a result the later notes on its subject, but for those that stand before it."""
    for place, record in enumerate(records):
        if isinstance(record, Marked) and states_a_fact(record):
            found = of(store, record, within, by_meaning=by_meaning)
            shown = {one.id for one in records[:place]}
            record.later_notes = [brief.item(hit) for hit in found[-MOST:] if hit.id not in shown]


def attach_to_best(
    store: ScopedStore, hits: Sequence[Record], within: Namespaces, *, by_meaning: bool
) -> None:
    """As `attach`, for the best note among a search's first hits. Each further one would cost a search."""
    attach(store, [hit for hit in hits[:FIRST_HITS] if states_a_fact(hit)][:1], within, by_meaning=by_meaning)


def states_a_fact(record: Record) -> bool:
    """Return whether a memory is a note that another may correct, and not work to do or a file's copy."""
    return record.is_curated and record.type not in ("handoff", "task", "persona", INSTRUCTION)


def _in_force(store: ScopedStore, hits: list[Hit]) -> list[Hit]:
    return statuses.in_force(mirror_checks.current(store, hits))


def _is_near(hit: Hit, note: Record) -> bool:
    if hit.similarity is not None:
        return ranking.closeness(hit) >= NEAR
    return ranking.closeness(hit) >= NEAR_BY_WORDS and bool(_terms(_passage(hit)) & _terms(_passage(note)))


def _is_on_subject(hit: Hit, note: Record) -> bool:
    if hit.similarity is not None:
        return ranking.closeness(hit) >= SAME_SUBJECT
    # Not by coverage: in a small store, the words that two notes share count as common ones.
    ours, theirs = _terms(_passage(hit)), _terms(_passage(note))
    return len(ours & theirs) >= max(2, SAME_SUBJECT_BY_WORDS * min(len(ours), len(theirs)))


@functools.lru_cache(maxsize=64)  # each is compared several times
def _terms(passage: str) -> set[str]:
    return words.significant_terms(passage)


def opening(record: Record) -> tuple[int, int]:
    """Return the start and end of the text that stands for a note which no query has matched."""
    return 0, min(len(record.content), passages.PASSAGE_BYTES)


def _passage(record: Record) -> str:
    start, end = record.passage if isinstance(record, Hit) else opening(record)
    return record.content[start:end]
