"""What keywords and vectors say of each candidate, and how the two are fused into one match.

BM25 and cosines have no common unit. So each is measured in standard deviations of its own scores across the
scope (a z-score), and the two are added. A rare word that few memories have thus counts for much, and a
model that finds everything equally close counts for little, whatever the model and whatever the store.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Ints, Mask, relative
from trinitas.embedding.calibration import Scale
from trinitas.records import Mode
from trinitas.search.candidates import Candidates
from trinitas.search.postings import bm25
from trinitas.search.vector_index import Similarities
from trinitas.store.indexes import Flag
from trinitas.text.languages import Language
from trinitas.text.query import Query

KEYWORD_WEIGHT = 0.35
"""Of a keyword z-score, where a vector z-score weighs 1."""
HIGHEST_KEYWORD_Z = 12.0
"""In a large scope, nearly any match is many deviations from the memories that have no word at all."""
IMAGINED_MEMORIES = 30
"""So many unrelated memories are counted with a scope's own, so that a tiny one has sensible statistics."""
UNREADABLE_WEIGHT = 0.2
"""What is left of a vector's weight where the model cannot read the query or the memory."""
GOOD_VECTOR_Z = 4.0


class Spread(NamedTuple):
    """The mean and the standard deviation of a score across a scope."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Floats, size: int, usual_deviation: float) -> "Spread":
        """Measure a scope of `size` memories. Those that are not among `scores` score 0."""
        count = size + IMAGINED_MEMORIES
        mean = float(scores.sum()) / count
        squares = float(np.square(scores).sum()) + IMAGINED_MEMORIES * usual_deviation**2
        return cls(mean, math.sqrt(max(squares / count - mean**2, 1e-12)))


class KeywordEvidence:
    """What the keyword index says of each candidate."""

    def __init__(
        self,
        query: Query,
        candidates: Candidates,
        counts: Floats,
        rarity: Floats,
        scope_size: int,
        scope_scores: Floats | None,
    ) -> None:
        """`scope_scores` has the BM25 of every match in scope. It is None if the candidates are the scope."""
        self.query = query
        self.candidates = candidates
        self.counts = counts
        """A row for each term of the query: how often each candidate has it."""
        self.rarity = rarity
        self.scope_size = scope_size
        self.scores = self.weighted(bm25(counts, candidates.lengths))
        """BM25."""
        self.coverage = self.weighted(np.minimum(counts, 1)) / max(float(rarity.sum()), 1e-9)
        """The share of the query's terms that it has, with rare terms counting for more."""
        self.best = float(self.scores.max(initial=1e-9))
        spread = Spread.of(self.scores if scope_scores is None else scope_scores, scope_size, 0)
        self.deviation = max(spread.deviation, self.best / HIGHEST_KEYWORD_Z)

    def weighted(self, by_term: Floats) -> Floats:
        """Add up a row for each term, weighted by the term's rarity."""
        return np.einsum("t,tm->m", self.rarity, by_term)


class VectorEvidence(NamedTuple):
    """What the embedding model says of each candidate."""

    similarities: Similarities
    scale: Scale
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

    @cached_property
    def similarity(self) -> Floats:
        """The similarity of its closest passage, or NaN where the model has not read it or cannot."""
        if self.vectors is None:
            return np.full(len(self.candidates), np.nan, np.float32)
        best = self.vectors.similarities.best
        return np.where(self._is_unreadable, np.float32("nan"), best) if self._is_unreadable.any() else best

    @cached_property
    def coverage(self) -> Floats:
        """The share of the query's terms that it has, or 0 if keywords do not count."""
        return self.keywords.coverage if self.uses_keywords else np.zeros_like(self.keywords.coverage)

    @cached_property
    def match(self) -> Floats:
        """How well it matches by keywords and vectors together: 1 for the best, and 0 for a typical one."""
        return relative(self._fused)

    def match_of_passages(self, owners: Ints, scores: Floats, similarities: Floats) -> Floats:
        """As `match`, for passages. `owners` has the place of each one's memory, and `scores` its BM25."""
        return self._fuse(owners, scores, similarities) / self._fused.max(initial=1e-9)

    @cached_property
    def _fused(self) -> Floats:
        similarities = self.similarity if self.vectors is None else self.vectors.similarities.best
        return self._fuse(slice(None), self.keywords.scores, similarities)

    def _fuse(self, places: Ints | slice, scores: Floats, similarities: Floats) -> Floats:
        """Add the two z-scores, for the candidates at these places or for their passages."""
        if self.vectors is None:
            return scores
        mean, deviation = self.vectors.spread
        vector_z = (similarities - mean) / deviation
        if not self.uses_keywords:
            return np.fmax(vector_z, 0)
        if np.isnan(self.similarity[places]).any():
            vector_z = self._with_keywords_standing_in(vector_z, scores, self._is_unreadable[places])
        return np.fmax(vector_z + scores * (KEYWORD_WEIGHT / self.keywords.deviation), 0)

    def _with_keywords_standing_in(self, vector_z: Floats, scores: Floats, is_unreadable: Mask) -> Floats:
        """Fill in for the vectors that are missing or unreliable, so that their memories lose nothing."""
        best_stand_in = GOOD_VECTOR_Z * float(self.coverage.max()) ** 0.5
        stand_in = scores * (best_stand_in / self.keywords.best)
        blend = UNREADABLE_WEIGHT * vector_z + (1 - UNREADABLE_WEIGHT) * stand_in
        return np.where(np.isnan(vector_z), stand_in, np.where(is_unreadable, blend, vector_z))

    @cached_property
    def _is_unreadable(self) -> Mask:
        """Where an English model would compare text that it cannot read, and find a chance likeness."""
        if not (self.vectors and self.vectors.is_english_only and self.uses_keywords):
            return np.zeros(len(self.candidates), bool)
        if self.query.language is Language.OTHER:
            return np.ones(len(self.candidates), bool)
        return self.candidates.flagged(Flag.NOT_ENGLISH)
