"""The signals that ranking adds up. Each gives every memory of the pool a value from 0 to about 1."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.search.arrays import Floats, Ints, unit
from trinitas.search.pool import Pool, bm25
from trinitas.store.indexes import Flag

WINDOW = {-2: 0.25, -1: 0.5, 1: 0.25, 2: 0.25}
"""How much of a neighbouring turn's words count as a turn's own."""

UNRELATED_COSINE = 0.1
WEAK_COSINE = 0.4
LITERAL_MEANING = 0.7
DAYS_TOLD_LATER = 7
RECENCY_HALF_LIFE_DAYS = 30


class Trust(NamedTuple):
    """Which evidence a search may use."""

    words: bool
    meaning: bool
    meaning_alone: bool
    """False where the model does not know the query's script, and finds all such text alike."""


class Signals:
    def __init__(self, pool: Pool, trust: Trust) -> None:
        self.pool = pool
        self.trust = trust
        self.nothing: Floats = np.zeros(len(pool.keys), np.float32)

    # What a memory says.

    @cached_property
    def words(self) -> Floats:
        """BM25, with rarity measured inside the scope."""
        if not self.trust.words:
            return self.nothing
        return _relative(np.einsum("t,tm->m", self.pool.rarity, bm25(self.pool.counts, self.pool.lengths)))

    @cached_property
    def meaning(self) -> Floats:
        """The cosine of its closest passage. Where there is none to trust, its words stand in."""
        if not self.trust.meaning:
            return self.words
        cosines = self.pool.cosines.best
        best = np.fmax.reduce(cosines, initial=WEAK_COSINE)
        close: Floats = np.maximum(cosines - UNRELATED_COSINE, 0) / (best - UNRELATED_COSINE)
        close = np.where(np.isnan(cosines), self.words, close)
        # A tag or a ref is not embedded, and a rare name means little to the model.
        close = np.maximum(close, LITERAL_MEANING * self.words * self.all_words)
        return close if self.trust.meaning_alone else (close + 3 * self.words) / 4

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's words that it has, with rare words counting for more."""
        if not self.trust.words:
            return self.nothing
        rarity = self.pool.rarity
        return np.asarray(np.einsum("t,tm->m", rarity / rarity.sum(), self.pool.counts > 0))

    @cached_property
    def all_words(self) -> Floats:
        """It has nearly every word of the query."""
        return self.coverage**3

    @cached_property
    def exact(self) -> Floats:
        """It has the query's quoted phrases and names from code."""
        rows = [row for row, term in enumerate(self.pool.query.terms) if term.exact]
        if not rows or not self.trust.words:
            return self.nothing
        rarity = self.pool.rarity[rows]
        return np.asarray((rarity / rarity.sum()) @ (self.pool.counts[rows] > 0))

    def bearing(self, notes: Ints, talk: Ints) -> Floats:
        """How surely each of these notes is about the query, and about the talk that matches it best.
        Unlike the other signals, this is not relative to the best match."""
        by_words = 0.55 * self.coverage[notes]
        if not self.trust.meaning_alone:
            return by_words
        cosines = self.pool.cosines
        subject = unit(unit(cosines.codes[talk].astype(np.float32)).sum(axis=0))
        like_talk = np.einsum("ij,j->i", unit(cosines.codes[notes].astype(np.float32)), subject)
        by_meaning = 0.6 * cosines.best[notes] + 0.4 * like_talk + 0.15 * self.coverage[notes]
        return np.where(np.isnan(by_meaning), by_words, by_meaning)

    # When it is from.

    @cached_property
    def period(self) -> Floats:
        """It dates from a period that the query names, or soon after, when people tell of things."""
        near = self.nothing
        for start, end in self.pool.query.periods:
            days = self.pool.days
            near = np.maximum(near, np.minimum(1 - (days - end) / DAYS_TOLD_LATER, 1 - 2 * (start - days)))
        return np.minimum(near, 1)

    @cached_property
    def about_period(self) -> Floats:
        """It speaks of that period: "last week", said in the week after."""
        overlap = self.nothing
        for start, end in self.pool.query.periods:
            first, last = self.pool.fact("about_start"), self.pool.fact("about_end")
            shared = np.minimum(last, end) - np.maximum(first, start)
            overlap = np.maximum(overlap, shared / np.maximum(last - first, 1))
        return np.sqrt(overlap)

    @cached_property
    def tells_when(self) -> Floats:
        """The query asks when, and it names a time."""
        return self.nothing + (self.pool.fact("about_end") > 0) if self.pool.query.asks_when else self.nothing

    # What is said around a turn.

    @cached_property
    def _match(self) -> Floats:
        return (self.words + self.meaning) / 2

    @cached_property
    def words_nearby(self) -> Floats:
        """BM25 of the turn together with its neighbours, who often hold the rest of the question."""
        if not self.trust.words:
            return self.nothing
        pool = self.pool
        counts = pool.counts + sum(share * pool.shifted(pool.counts, step) for step, share in WINDOW.items())
        return _relative(np.einsum("t,tm->m", pool.rarity, bm25(counts, self.nothing + 1)) * pool.is_turn)

    @cached_property
    def neighbours(self) -> Floats:
        """The same speaker's last turn matches, or the response to this one does."""
        return (self.pool.shifted(self._match, -2) + self.pool.shifted(self._match, 1)) / 2

    @cached_property
    def reply(self) -> Floats:
        """It answers a question that matches."""
        return self.pool.shifted(self._match * self.pool.flagged(Flag.ASKS), -1)

    @cached_property
    def session(self) -> Floats:
        """The best match in its session."""
        best = np.zeros(len(self.pool.keys), self._match.dtype)
        np.maximum.at(best, self.pool.sessions, self._match)
        return best[self.pool.sessions]

    @cached_property
    def speaker(self) -> Floats:
        """The query names its speaker and no other."""
        speakers = self.pool.fact("speaker")
        named = [spoke for code in self.pool.query.speakers if (spoke := speakers == code).any()]
        return self.nothing + named[0] if len(named) == 1 else self.nothing

    @cached_property
    def substance(self) -> Floats:
        """It says more than "OK, thanks"."""
        return np.minimum(self.pool.lengths, 2) / 2

    @cached_property
    def opening(self) -> Floats:
        """It opens its session, which is where people say what is new or what they want."""
        return self.nothing + (self.pool.fact("previous") == 0)

    # What it is worth.

    @cached_property
    def pinned(self) -> Floats:
        return self.nothing + self.pool.flagged(Flag.PINNED)

    @cached_property
    def importance(self) -> Floats:
        return self.pool.fact("importance") / 100

    @cached_property
    def recency(self) -> Floats:
        age = np.maximum(times.now_ms() / times.DAY_MS - self.pool.days, 0)
        return RECENCY_HALF_LIFE_DAYS / (RECENCY_HALF_LIFE_DAYS + age)

    @cached_property
    def superseded(self) -> Floats:
        return self.nothing + self.pool.flagged(Flag.SUPERSEDED)


def _relative(scores: Floats) -> Floats:
    return scores / scores.max(initial=1e-9)
