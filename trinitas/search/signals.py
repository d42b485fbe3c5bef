"""The signals that ranking adds up.

To add one, write a function here and register it with `@signal`. It gives each candidate a value from 0 to
about 1, or returns None if it has nothing to say about this query.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Mask, highest_in_group, relative
from trinitas.search.evidence import Evidence
from trinitas.search.indexing import DIGEST, LIST_OF_FILES
from trinitas.search.postings import bm25, rarity_of
from trinitas.store.indexes import Flag

NEARBY_TURNS = {-2: 0.25, -1: 0.5, 1: 0.25, 2: 0.25}
"""How much the words of the turn so many places later count as a turn's own."""
DAYS_TOLD_LATER = 7
RECENCY_HALF_LIFE_DAYS = 30

Values = Floats | Mask | None
Measure = Callable[[Evidence], Values]


class Signal(NamedTuple):
    """A registered signal, with its weight in each step that `ranking` describes."""

    measure: Measure
    alone: float
    in_context: float
    priority: float
    reason: str | None
    """What a hit's `why` says if the signal is strong."""


SIGNALS: dict[str, Signal] = {}


def signal(
    *, alone: float = 0, in_context: float = 0, priority: float = 0, reason: str | None = None
) -> Callable[[Measure], Measure]:
    """Register a function as a signal, under its own name."""

    def register(measure: Measure) -> Measure:
        SIGNALS[measure.__name__] = Signal(measure, alone, in_context, priority, reason)
        return measure

    return register


# What a memory says.


@signal(alone=1.0, in_context=0.15)
def match(evidence: Evidence) -> Values:
    """It matches by keywords and vectors."""
    return evidence.match


@signal(alone=0.4)
def all_words(evidence: Evidence) -> Values:
    """It has every word of the query. That finds a tag or a ref, which is not embedded."""
    return evidence.coverage > 0.99


@signal(alone=0.6, in_context=0.2)
def exact(evidence: Evidence) -> Values:
    """It has the query's quoted phrases and names from code."""
    rows = [row for row, term in enumerate(evidence.query.terms) if term.exact]
    if not rows or not evidence.uses_keywords:
        return None
    rarity = evidence.keywords.rarity[rows]
    # A name that is all over the store, such as the project's own, singles nothing out.
    uniqueness = np.minimum(rarity / rarity_of(1, evidence.keywords.scope_size), 1) ** 2
    return np.einsum("t,tm->m", uniqueness * rarity / rarity.sum(), evidence.keywords.counts[rows] > 0)


# When it is from.


@signal(alone=0.3, in_context=0.45, reason="date")
def period(evidence: Evidence) -> Values:
    """It dates from a period that the query names, or from soon after, when people tell of things."""
    if not evidence.query.periods:
        return None
    days = evidence.candidates.days
    starts, ends = np.array(evidence.query.periods).T[:, :, None]
    fading_after, fading_before = 1 - (days - ends) / DAYS_TOLD_LATER, 1 - 2 * (starts - days)
    return np.minimum(fading_after, fading_before).max(axis=0).clip(0, 1)


@signal(alone=0.15, in_context=0.15, reason="date mentioned")
def about_period(evidence: Evidence) -> Values:
    """It speaks of a period that the query names: "last week", said in the week after."""
    if not evidence.query.periods:
        return None
    first, last = evidence.candidates.fact("about_start"), evidence.candidates.fact("about_end")
    starts, ends = np.array(evidence.query.periods).T[:, :, None]
    days_shared = (np.minimum(last, ends) - np.maximum(first, starts)).max(axis=0, initial=0)
    return np.sqrt(days_shared / np.maximum(last - first, 1))


# What is said around a turn.


@signal(in_context=0.2)
def words_nearby(evidence: Evidence) -> Values:
    """The BM25 of the turn together with its neighbours, which often hold the rest of the question."""
    if not evidence.uses_keywords:
        return None
    candidates, own = evidence.candidates, evidence.keywords.counts
    rows, places = np.divmod(np.flatnonzero(own > 0), len(candidates))  # few counts are not 0
    mentions = own[rows, places]
    counts = np.zeros((len(own), len(candidates) + 1), np.float32)  # the last place is for no neighbour
    counts[:, :-1] = own
    for step, share in NEARBY_TURNS.items():
        counts[rows, candidates.neighbours[-step][places]] += share * mentions
    return relative(evidence.keywords.weighted(bm25(counts[:, :-1], 1.0)) * candidates.is_turn)


@signal(in_context=0.1)
def neighbours(evidence: Evidence) -> Values:
    """The same speaker's last turn matches, or the response to this one does."""
    shifted = evidence.candidates.shifted
    return (shifted(evidence.match, -2) + shifted(evidence.match, 1)) / 2


@signal(in_context=0.18, reason="answers a match")
def reply(evidence: Evidence) -> Values:
    """It answers a question that matches."""
    return evidence.candidates.shifted(evidence.match * evidence.candidates.flagged(Flag.ASKS), -1)


@signal(in_context=0.25)
def session(evidence: Evidence) -> Values:
    """The best match in its session."""
    return highest_in_group(evidence.match, evidence.candidates.sessions)


@signal(in_context=0.25)
def exchange(evidence: Evidence) -> Values:
    """The best match among a prompt and the assistant's turns that follow it."""
    exchanges = evidence.candidates.exchanges
    return None if exchanges is None else highest_in_group(evidence.match, exchanges)


@signal(in_context=-0.12)
def interim(evidence: Evidence) -> Values:
    """The assistant said it in the middle of its work, as in "Let me check the tests", and went on."""
    return evidence.candidates.is_interim


@signal(in_context=0.1, reason="speaker")
def speaker(evidence: Evidence) -> Values:
    """The query names its speaker and no other."""
    named = evidence.candidates.speakers.intersection(evidence.query.speakers)
    return evidence.candidates.fact("speaker") == min(named) if len(named) == 1 else None


@signal(in_context=-0.3)
def says_little(evidence: Evidence) -> Values:
    """It is a word or two, such as "yes", or a bare list of files."""
    candidates = evidence.candidates
    return (candidates.fact("length") < 3) | (candidates.fact("speaker") == LIST_OF_FILES)


@signal(in_context=0.4)
def digest_of_period(evidence: Evidence) -> Values:
    """It sums up a session from the period that the query names."""
    dated = period(evidence)
    return None if dated is None else (dated >= 1) & (evidence.candidates.fact("speaker") == DIGEST)


# What it is worth, whatever the query.


@signal(priority=0.04, reason="pinned")
def pinned(evidence: Evidence) -> Values:
    """Someone pinned it."""
    return evidence.candidates.flagged(Flag.PINNED)


@signal(priority=0.04)
def importance(evidence: Evidence) -> Values:
    """The importance that it was given."""
    return evidence.candidates.fact("importance") / 100


@signal(priority=0.02)
def recency(evidence: Evidence) -> Values:
    """It is new."""
    age = np.maximum(times.now_ms() / times.DAY_MS - evidence.candidates.days, 0)
    return RECENCY_HALF_LIFE_DAYS / (RECENCY_HALF_LIFE_DAYS + age)


@signal(priority=-0.15)
def superseded(evidence: Evidence) -> Values:
    """Another memory has replaced it."""
    return evidence.candidates.flagged(Flag.SUPERSEDED)
