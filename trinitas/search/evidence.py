"""What keywords and vectors say of each candidate passage, and how the two are fused into one match."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Mask, relative
from trinitas.records import Mode
from trinitas.search import ranking
from trinitas.search.candidates import Candidates
from trinitas.search.postings import IMAGINED_MEMORIES, Counts, highest_rarity
from trinitas.store.indexes import Flag
from trinitas.text.languages import Language
from trinitas.text.query import Query, Term

GOOD_VECTOR_Z = 4.0


class Spread(NamedTuple):
    """The mean and the standard deviation of a score across a scope."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Floats, size: int, usual_deviation: float) -> "Spread":
        """Measure a scope of `size` texts. Those that are not among `scores` score 0."""
        count = size + IMAGINED_MEMORIES
        mean = float(scores.sum()) / count
        squares = float(np.square(scores).sum()) + IMAGINED_MEMORIES * usual_deviation**2
        return cls(mean, math.sqrt(max(squares / count - mean**2, 1e-12)))


class Scope(NamedTuple):
    """What the keywords of the candidates are measured against."""

    size: int
    """In memories."""
    mean_length: float
    rarity: Floats
    """Of each term of the query."""
    scores: Floats | None
    """The BM25 of every memory that matches. None if the candidates are the whole scope."""


class KeywordEvidence:
    """What the keyword index says of each candidate passage."""

    def __init__(self, query: Query, candidates: Candidates, counts: Counts, scope: Scope) -> None:
        self.query, self.candidates, self.counts, self.scope = query, candidates, counts, scope
        owners, lengths = candidates.owners, candidates.fact("length") / scope.mean_length
        places = owners[counts.texts]
        of_terms = counts.bm25(scope.rarity, lengths[places] / candidates.sizes[places])
        self.scores = of_memories = counts.total(of_terms, len(owners))
        """BM25."""
        if len(owners) > len(candidates):
            whole = counts._replace(texts=places).merged()
            of_memories = whole.total(whole.bm25(scope.rarity, lengths[whole.texts]), len(candidates))
            self.scores = _blended(self.scores, of_memories[owners])
        self.uniqueness = np.minimum(scope.rarity / highest_rarity(scope.size), 1)
        """Each term's rarity, where that of a term which one memory has is 1."""
        self.total_uniqueness = float(self.uniqueness.sum())
        self.coverage = self.held(self.uniqueness) / max(self.total_uniqueness, 1e-9)
        """The share of the query's terms that it has, with rare terms counting for more."""
        self.best = float(self.scores.max(initial=1e-9))
        spread = Spread.of(of_memories if scope.scores is None else scope.scores, scope.size, 0)
        self.deviation = max(spread.deviation, self.best / ranking.HIGHEST_KEYWORD_Z)

    def unseen(self) -> list[Term]:
        """Return the terms of the query that no candidate has."""
        times_held = np.bincount(self.counts.terms, minlength=len(self.query.terms))
        return [term for term, count in zip(self.query.terms, times_held, strict=True) if not count]

    def held(self, weights: Floats) -> Floats:
        """Return for each passage the sum of the weights of the terms that it has."""
        counts = self.counts
        return counts.total(weights[counts.terms] * np.minimum(counts.counts, 1), len(self.candidates.owners))


class VectorEvidence(NamedTuple):
    """What the embedding model says of each candidate passage."""

    similarities: Floats
    """On the scale that `calibration` defines, or NaN where a passage has no vector yet."""
    spread: Spread
    embedded_share: float
    """Of the whole scope."""
    is_english_only: bool


class Evidence:
    """All that one search knows of its candidates. The ranking signals are functions of this."""

    def __init__(self, keywords: KeywordEvidence, vectors: VectorEvidence | None, mode: Mode) -> None:
        self.query = keywords.query
        self.candidates = keywords.candidates
        self.keywords = keywords
        self.vectors = vectors
        self.uses_keywords = mode != "vector"
        self.related_from = ranking.RELATED + ranking.RELATED_RISE * math.log10(max(keywords.scope.size, 1))
        """The similarity that is more than chance in a scope of this size."""

    @cached_property
    def similarity(self) -> Floats:
        """Each passage's similarity, or NaN where the model has not read it or cannot."""
        if self.vectors is None:
            return np.full(len(self.candidates.owners), np.nan, np.float32)
        each = self.vectors.similarities
        return np.where(self._is_unreadable, np.float32("nan"), each) if self._is_unreadable.any() else each

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's terms that each passage has, or 0 if keywords do not count."""
        return self.keywords.coverage if self.uses_keywords else np.zeros_like(self.keywords.coverage)

    @cached_property
    def match(self) -> Floats:
        """How well each passage matches by keywords and vectors: 1 for the best, and 0 for a typical one."""
        if self.vectors is None:
            return relative(self.keywords.scores)
        mean, deviation = self.vectors.spread
        vector_z = (self.vectors.similarities - mean) / deviation
        if len(vector_z) > len(self.candidates):
            vector_z = _blended(vector_z, self.candidates.mean(vector_z)[self.candidates.owners])
        if not self.uses_keywords:
            return relative(np.fmax(vector_z, 0))
        if np.isnan(self.similarity).any():
            vector_z = self._with_keywords_standing_in(vector_z)
        keyword_z = self.keywords.scores / self.keywords.deviation
        return relative(np.fmax(vector_z + ranking.KEYWORD_WEIGHT * keyword_z, 0))

    @cached_property
    def best_match(self) -> Floats:
        """For each memory, the match of its best passage."""
        return self.candidates.highest(self.match)

    def _with_keywords_standing_in(self, vector_z: Floats) -> Floats:
        """Fill in for the vectors that are missing or unreliable, so that their passages lose nothing."""
        best_stand_in = GOOD_VECTOR_Z * float(self.coverage.max()) ** 0.5
        stand_in = self.keywords.scores * (best_stand_in / self.keywords.best)
        blend = ranking.UNREADABLE_WEIGHT * vector_z + (1 - ranking.UNREADABLE_WEIGHT) * stand_in
        return np.where(np.isnan(vector_z), stand_in, np.where(self._is_unreadable, blend, vector_z))

    @cached_property
    def _is_unreadable(self) -> Mask:
        """Where an English model would compare text that it cannot read, and find a chance likeness."""
        owners = self.candidates.owners
        if not (self.vectors and self.vectors.is_english_only and self.uses_keywords):
            return np.zeros(len(owners), bool)
        if self.query.language is Language.OTHER:
            return np.ones(len(owners), bool)
        return self.candidates.flagged(Flag.NOT_ENGLISH)[owners]


def _blended(own: Floats, of_whole_memory: Floats) -> Floats:
    """Return each passage's value, with a share of its memory's."""
    return own + ranking.SHARE_OF_WHOLE_MEMORY * (of_whole_memory - own)
