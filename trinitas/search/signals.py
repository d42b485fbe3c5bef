"""Measure the signals that `ranking.py` lists and weighs.

Each function gives a value from 0 to about 1, either to each memory or to each passage, or returns None if it
has nothing to say about this query.
"""

from collections.abc import Callable

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Mask, highest_in_group, relative, top
from trinitas.search import ranking
from trinitas.search.evidence import Evidence
from trinitas.search.indexing import DISTILLER
from trinitas.search.postings import Counts
from trinitas.store.indexes import Flag

DAYS_TOLD_LATER = 7
SHARE_OF_NEARBY_WORDS = 0.3
MATCHES_WELL = 0.8
"""As a share of the best turn's match."""
SETTLING_NOTES = 2
SETTLING_MARGIN = 0.4
"""A note is surely relevant if it is so much closer than it must be to count as related."""
RECENCY_HALF_LIFE_DAYS = 30

Values = Floats | Mask | None
Measure = Callable[[Evidence], Values]

MEASURES: dict[str, Measure] = {}


def signal(measure: Measure) -> Measure:
    """Register a function under its own name."""
    MEASURES[measure.__name__] = measure
    return measure


@signal
def names(evidence: Evidence) -> Values:
    """The passage's share of the query's quoted phrases and names from code."""
    is_exact = [term.exact for term in evidence.query.terms]
    if not (any(is_exact) and evidence.uses_keywords):
        return None
    uniqueness = evidence.keywords.uniqueness * is_exact
    # A name that is all over the store, such as the project's own, singles nothing out.
    return evidence.keywords.held(uniqueness**3 / max(uniqueness.sum(), 1e-9))


@signal
def all_words(evidence: Evidence) -> Values:
    """Whether the passage has every term of the query."""
    return evidence.coverage > 0.99


@signal
def period(evidence: Evidence) -> Values:
    """1 inside a period that the query names. It fades over the days after, when people tell of things."""
    if not evidence.query.periods:
        return None
    days = evidence.candidates.days
    starts, ends = np.array(evidence.query.periods).T[:, :, None]
    fading_after, fading_before = 1 - (days - ends) / DAYS_TOLD_LATER, 1 - 2 * (starts - days)
    return np.minimum(fading_after, fading_before).max(axis=0).clip(0, 1)


@signal
def speaker(evidence: Evidence) -> Values:
    """Whether the query names the turn's speaker and no other."""
    named = evidence.candidates.speakers.intersection(evidence.query.speakers)
    return evidence.candidates.fact("speaker") == min(named) if len(named) == 1 else None


@signal
def session(evidence: Evidence) -> Values:
    """The best match in the turn's session."""
    return highest_in_group(evidence.best_match, evidence.candidates.sessions)


@signal
def reply(evidence: Evidence) -> Values:
    """The match of the turn before, if that ends in a question."""
    return evidence.candidates.shifted(evidence.best_match * evidence.candidates.flagged(Flag.ASKS), -1)


@signal
def follows(evidence: Evidence) -> Values:
    """The match of the turn before."""
    return evidence.candidates.shifted(evidence.best_match, -1)


@signal
def neighbours(evidence: Evidence) -> Values:
    """The mean match of the two turns before it and the two after."""
    return np.append(evidence.best_match, np.float32(0))[evidence.candidates.all_neighbours].mean(axis=0)


@signal
def words_nearby(evidence: Evidence) -> Values:
    """Its BM25 together with the turns around it."""
    candidates, keywords = evidence.candidates, evidence.keywords
    if not evidence.uses_keywords:
        return None
    own, size = keywords.counts, len(candidates) + 1  # the last place is for no neighbour
    places = candidates.owners[own.texts]
    around = np.concatenate([places[None], candidates.all_neighbours[:, places] % size])
    shares = np.array([1] + [SHARE_OF_NEARBY_WORDS] * (len(around) - 1), np.float32)[:, None]
    counts = np.bincount((own.terms * size + around).ravel(), (shares * own.counts).ravel())
    (pairs,) = counts.nonzero()
    together = Counts(pairs // size, pairs % size, counts[pairs].astype(np.float32))
    return relative(together.total(together.bm25(keywords.scope.rarity, 1.0), size)[:-1] * candidates.is_turn)


@signal
def substance(evidence: Evidence) -> Values:
    """The logarithm of a turn's length, up to a few sentences."""
    return evidence.candidates.substance


@signal
def interim(evidence: Evidence) -> Values:
    """Whether it is an assistant's turn of one passage that another of its turns follows."""
    return evidence.candidates.is_interim & ~evidence.candidates.flagged(Flag.SEVERAL_PASSAGES)


@signal
def settles(evidence: Evidence) -> Values:
    """How surely one of the best few notes is about the query, if no turn that matches well is later."""
    candidates = evidence.candidates
    if not candidates.has_turns or candidates.is_turn.all():
        return None
    of_turns = evidence.best_match * candidates.is_turn
    last_said = candidates.days.max(where=of_turns > MATCHES_WELL * of_turns.max(), initial=-np.inf)
    is_chosen = ~candidates.is_turn & (candidates.fact("speaker") != DISTILLER)
    is_later_note = is_chosen & (candidates.days >= last_said)
    of_notes = evidence.best_match * is_later_note
    is_among_best = np.zeros(len(candidates), bool)
    is_among_best[top(of_notes, SETTLING_NOTES)] = True
    similarity = np.where(np.isnan(evidence.similarity), evidence.coverage, evidence.similarity)
    relevance = similarity + ranking.COVERAGE_AS_SIMILARITY * evidence.coverage - evidence.related_from
    return (relevance / SETTLING_MARGIN).clip(0, 1) * (is_among_best & is_later_note)[candidates.owners]


@signal
def pinned(evidence: Evidence) -> Values:
    """Whether someone pinned it."""
    return evidence.candidates.flagged(Flag.PINNED)


@signal
def importance(evidence: Evidence) -> Values:
    """The importance that it was given."""
    return evidence.candidates.fact("importance") / np.float32(100)


@signal
def recency(evidence: Evidence) -> Values:
    """1 for a new memory, and half that after a month."""
    age = np.maximum(times.now_ms() / times.DAY_MS - evidence.candidates.days, 0)
    return RECENCY_HALF_LIFE_DAYS / (RECENCY_HALF_LIFE_DAYS + age)


@signal
def superseded(evidence: Evidence) -> Values:
    """Whether another memory has replaced it."""
    return evidence.candidates.flagged(Flag.SUPERSEDED)
