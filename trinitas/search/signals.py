"""The signals that ranking adds up.

To add one, write a function here and register it with `@signal`. It gives each candidate a value from 0 to
about 1, or returns None if it has nothing to say about this query.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.search.arrays import Floats, Mask, relative
from trinitas.search.evidence import Evidence
from trinitas.search.postings import bm25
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


@signal(alone=1.0, in_context=0.3)
def match(evidence: Evidence) -> Values:
    """It matches by keywords and vectors."""
    return evidence.match


@signal(alone=0.2, in_context=0.05)
def all_words(evidence: Evidence) -> Values:
    """It has nearly every word of the query. This finds tags and refs, which are not embedded."""
    return evidence.coverage * np.square(evidence.coverage)


@signal(alone=0.6, in_context=0.4)
def exact(evidence: Evidence) -> Values:
    """It has the query's quoted phrases and names from code."""
    rows = [row for row, term in enumerate(evidence.query.terms) if term.exact]
    if not rows or not evidence.uses_keywords:
        return None
    rarity = evidence.keywords.rarity[rows]
    return np.einsum("t,tm->m", rarity / rarity.sum(), evidence.keywords.counts[rows] > 0)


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


@signal(in_context=0.12)
def tells_when(evidence: Evidence) -> Values:
    """The query asks when, and it names a time."""
    return evidence.candidates.fact("about_end") > 0 if evidence.query.asks_when else None


# What is said around a turn.


@signal(in_context=0.33)
def words_nearby(evidence: Evidence) -> Values:
    """The BM25 of the turn together with its neighbours, which often hold the rest of the question."""
    if not evidence.uses_keywords:
        return None
    candidates, own = evidence.candidates, evidence.keywords.counts
    rows, places = own.nonzero()
    counts = np.zeros((len(own), len(candidates) + 1), np.float32)  # the last place is for no neighbour
    counts[:, :-1] = own
    mentions = own[rows, places]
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


@signal(in_context=0.3)
def session(evidence: Evidence) -> Values:
    """The best match in its session."""
    sessions = evidence.candidates.sessions
    best = np.zeros(len(sessions), evidence.match.dtype)
    np.maximum.at(best, sessions, evidence.match)
    return best[sessions]


@signal(in_context=0.1, reason="speaker")
def speaker(evidence: Evidence) -> Values:
    """The query names its speaker and no other."""
    named = evidence.candidates.speakers.intersection(evidence.query.speakers)
    return evidence.candidates.fact("speaker") == min(named) if len(named) == 1 else None


@signal(in_context=0.04)
def substance(evidence: Evidence) -> Values:
    """It says more than "OK, thanks"."""
    return np.minimum(evidence.candidates.lengths / 2, 1)


@signal(in_context=0.06)
def opening(evidence: Evidence) -> Values:
    """It opens its session, which is where people say what is new or what they want."""
    return evidence.candidates.fact("previous") == 0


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
