"""Choose the memories worth ranking, and gather the evidence on each.

In a small scope that is every memory. In a large one it is the best by keywords, the nearest by sketches and
the best from a period that the query names, with the neighbours of the strongest turns among them.
"""

from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Ints, Mask, relative, top
from trinitas.search import postings
from trinitas.search.candidates import Candidates
from trinitas.search.evidence import KeywordEvidence, Spread, VectorEvidence
from trinitas.search.selection import Selection
from trinitas.search.vector_index import Similarities, VectorIndex
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.indexes import Flag
from trinitas.text.query import Query

USUAL_DIMENSIONS = 384
DAYS_AFTER_PERIOD = 3
POSTINGS_PER_ROW = 10


class Effort(NamedTuple):
    """The limits that bound the cost of a search."""

    whole_scope: int = 10_000
    whole_scope_terms: int = 750_000
    """A scope within both of these is ranked whole. For a model with wider vectors they are lower."""
    postings: int = 12_000
    """A term with more occurrences than this is common."""
    by_words: int = 120
    by_vector: int = 320
    by_period: int = 100
    """How many memories each of these may nominate."""
    ranked: int = 150
    with_neighbours: int = 40
    """How many of the nominated are kept, and how many of those bring their neighbours."""


FOR_SIMILAR = Effort(
    whole_scope=2000, postings=1000, by_words=24, by_vector=64, by_period=0, ranked=24, with_neighbours=1
)
"""A near repeat stands out by its vector and its rarest words, so few candidates are needed."""


class QueryVector(NamedTuple):
    """An embedded query."""

    vectors: VectorIndex
    vector: Floats
    is_english_only: bool
    """Whether the model reads only English."""


class Gatherer:
    """One search's reading, inside one snapshot. It reads the keywords first, which need no vector."""

    def __init__(
        self, tx: Transaction, selection: Selection, query: Query, effort: Effort, dimensions: int
    ) -> None:
        """`dimensions` is the width of the vectors that will be compared, or 0."""
        self._tx, self._selection, self._query, self._effort = tx, selection, query, effort
        self._is_small = _is_small(selection, effort, dimensions)
        self._postings = postings.read(
            tx, selection, query.terms, _postings_limit(selection, effort, self._is_small)
        )
        self._of_whole_scope = self._keywords(selection.everything(), None) if self._is_small else None

    def gather(self, embedded: QueryVector | None) -> tuple[KeywordEvidence, VectorEvidence | None]:
        """Return what the keywords say of each candidate, and what the vectors say."""
        if self._of_whole_scope is None:
            return self._gather_from_large_scope(embedded)
        if embedded is None:
            return self._of_whole_scope, None
        slots = self._of_whole_scope.candidates.slots
        similarities = embedded.vectors.compare_cached(self._tx, embedded.vector, slots)
        return self._of_whole_scope, _vector_evidence(embedded, similarities, similarities.best)

    def _keywords(self, candidates: Candidates, scope_scores: Floats | None) -> KeywordEvidence:
        """Return what the keyword index says of these candidates."""
        counts = postings.count_in(self._tx, candidates, self._query.terms, self._postings)
        rarity = np.array([found.rarity for found in self._postings], np.float32)
        return KeywordEvidence(self._query, candidates, counts, rarity, self._selection.size, scope_scores)

    def _gather_from_large_scope(
        self, embedded: QueryVector | None
    ) -> tuple[KeywordEvidence, VectorEvidence | None]:
        """Let keywords, sketches and dates nominate memories, and gather the evidence on the strongest."""
        selection, effort = self._selection, self._effort
        matching, scores = postings.totals(selection, self._postings)
        dated = self._from_period(matching, scores)
        is_note = self._is_note(matching)
        nominated = [
            dated,
            matching[top(scores, effort.by_words)],
            matching[is_note][top(scores[is_note], effort.by_words // 8)],
        ]
        if embedded is not None:
            nominated.append(
                embedded.vectors.sketches.nearest(self._tx, embedded.vector, selection, effort.by_vector)
            )
        seeds = np.unique(np.concatenate(nominated))

        # A rough score, which only decides who is ranked properly.
        strength = np.isin(seeds, dated).astype(np.float32)
        _, in_seeds, in_matching = np.intersect1d(seeds, matching, assume_unique=True, return_indices=True)
        strength[in_seeds] += relative(scores)[in_matching]
        if embedded is None:
            return self._keywords(self._strongest(seeds, strength), scores), None

        of_seeds = embedded.vectors.compare(self._tx, embedded.vector, seeds)
        candidates = self._strongest(seeds, strength + np.nan_to_num(of_seeds.best))
        added = np.setdiff1d(candidates.slots, seeds, assume_unique=True)
        keywords = self._keywords(candidates, scores)
        _, _, order = np.intersect1d(
            candidates.slots, np.concatenate([seeds, added]), assume_unique=True, return_indices=True
        )
        similarities = of_seeds.joined(embedded.vectors.compare(self._tx, embedded.vector, added), order)
        typical = embedded.vectors.compare_cached(self._tx, embedded.vector, selection.sample()).best
        return keywords, _vector_evidence(embedded, similarities, typical)

    def _strongest(self, seeds: Ints, strength: Floats) -> Candidates:
        """Return the memories to rank: the strongest memories and notes, and some neighbours."""
        effort, columns = self._effort, self._selection.columns
        best = seeds[top(strength, effort.ranked)]
        best_notes = seeds[top(strength * self._is_note(seeds), effort.ranked // 4)]
        centres = seeds[top(strength, effort.with_neighbours)]
        before, after = columns["previous"][centres], columns["next"][centres]
        near = np.concatenate([before, columns["previous"][before], after, columns["next"][after]])
        slots = np.unique(np.concatenate([best, best_notes, near[self._selection.mask[near]]]))
        return Candidates(slots, columns, self._selection.mean_length)

    def _from_period(self, matching: Ints, scores: Floats) -> Ints:
        """Return the best matches from the periods that the query names, and their newest memories."""
        if not (self._query.periods and self._effort.by_period):
            return matching[:0]
        created = self._selection.columns["created"]
        inside: Mask = np.zeros(len(created), bool)
        for start, end in self._query.periods:
            start_ms, end_ms = int(start * times.DAY_MS), int((end + DAYS_AFTER_PERIOD) * times.DAY_MS)
            inside |= (created >= start_ms) & (created < end_ms)
        matching, scores = matching[inside[matching]], scores[inside[matching]]
        newest = np.flatnonzero(inside & self._selection.mask)[-self._effort.by_period :]
        return np.concatenate([matching[top(scores, self._effort.by_period)], newest])

    def _is_note(self, slots: Ints) -> Mask:
        return self._selection.columns["flags"][slots] & int(Flag.TURN) == 0


def _is_small(selection: Selection, effort: Effort, dimensions: int) -> bool:
    """Whether a scope can be ranked whole."""
    cost = max(dimensions / USUAL_DIMENSIONS, 1)
    return (
        cost * selection.size <= effort.whole_scope
        and cost * selection.total_length <= effort.whole_scope_terms
    )


def _postings_limit(selection: Selection, effort: Effort, is_small: bool) -> int:
    """Return how many occurrences make a term too common to read in full."""
    if is_small:
        # A common term is counted in each candidate's row, which costs several postings. The limit rises in
        # steps, so that it is known before the scope's latest size is.
        return effort.postings * (1 + POSTINGS_PER_ROW * selection.size // effort.postings)
    # Under a narrow filter, the newest postings may all be of other memories.
    return NO_LIMIT if selection.is_narrowed else effort.postings


def _vector_evidence(embedded: QueryVector, similarities: Similarities, typical: Floats) -> VectorEvidence:
    """Return what the vectors say. `typical` has the similarities of the whole scope, or of a sample."""
    known = typical[~np.isnan(typical)]
    scale = embedded.vectors.scale
    return VectorEvidence(
        similarities=similarities,
        scale=scale,
        spread=Spread.of(known, len(known), scale.spread),
        embedded_share=len(known) / len(typical) if len(typical) else 1,
        is_english_only=embedded.is_english_only,
    )
