"""Choose the memories worth ranking, and gather the evidence on each of their passages.

In a small scope that is every memory. In a large one it is the best by keywords, the nearest by sketches and
the best from a period that the query names, with the neighbours of the strongest turns among them.
"""

from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Ints, Mask, distinct, is_among, relative, top
from trinitas.search import markers, postings
from trinitas.search.candidates import Candidates
from trinitas.search.columns import PartialColumns
from trinitas.search.evidence import KeywordEvidence, Scope, Spread, VectorEvidence
from trinitas.search.postings import Counts
from trinitas.search.selection import Selection
from trinitas.search.vector_index import VectorIndex
from trinitas.store import memories, namespaces
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import Changes
from trinitas.text.query import Query

USUAL_DIMENSIONS = 384
DAYS_AFTER_PERIOD = 3
POSTINGS_PER_ROW = 10

# The limits of a search without a cache.
UNCACHED_POSTINGS = 3000
"""More in a scope that is small enough to count."""
UNCACHED_MATCHES = 250
UNCACHED_NOTES = 50
UNCACHED_WITH_REPLIES = 20
MOST_NOTES_LISTED = 3000
MOST_COUNTED = 15_000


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
        is_small = _is_small(selection, effort, dimensions)
        limit = _postings_limit(selection, effort, is_small)
        self._postings = postings.read(tx, selection.namespaces, query, limit, selection.common_terms)
        self._by_slot, self._rarity = postings.in_scope(self._postings, selection, len(query.terms))
        self._of_whole_scope = self._keywords(selection.everything(tx), None) if is_small else None

    def gather(self, embedded: QueryVector | None) -> tuple[KeywordEvidence, VectorEvidence | None]:
        """Return what the keywords say of each candidate passage, and what the vectors say."""
        if self._of_whole_scope is None:
            return self._gather_from_large_scope(embedded)
        if embedded is None:
            return self._of_whole_scope, None
        candidates = self._of_whole_scope.candidates
        similarities = embedded.vectors.compare_cached(self._tx, embedded.vector, candidates)
        return self._of_whole_scope, _vector_evidence(embedded, similarities, similarities)

    def _keywords(self, candidates: Candidates, scope_scores: Floats | None) -> KeywordEvidence:
        """Return what the keyword index says of these candidates."""
        selection = self._selection
        counts = postings.of_candidates(self._tx, self._postings, selection, candidates, self._query.terms)
        scope = Scope(selection.size, selection.mean_length, self._rarity, scope_scores)
        return KeywordEvidence(self._query, candidates, counts, scope)

    def _gather_from_large_scope(
        self, embedded: QueryVector | None
    ) -> tuple[KeywordEvidence, VectorEvidence | None]:
        """Let keywords, sketches and dates nominate memories, and gather the evidence on the strongest."""
        tx, selection, effort = self._tx, self._selection, self._effort
        lengths = selection.columns["length"][self._by_slot.texts] / selection.mean_length
        matching, scores = _totals(self._by_slot, self._by_slot.bm25(self._rarity, lengths))
        dated = self._from_period(matching, scores)
        is_note = self._is_note(matching)
        nominated = [
            dated,
            matching[top(scores, effort.by_words)],
            matching[is_note][top(scores[is_note], effort.by_words // 8)],
        ]
        if embedded is not None:
            sketches = embedded.vectors.sketches
            nominated.append(sketches.nearest(tx, embedded.vector, selection, effort.by_vector))
        seeds = distinct(np.concatenate(nominated))

        # A rough score, which only decides who is ranked properly.
        strength = is_among(seeds, dated).astype(np.float32)
        nearest = matching.searchsorted(seeds)
        strength += np.append(relative(scores), 0)[nearest] * (np.append(matching, 0)[nearest] == seeds)
        if embedded is None:
            return self._keywords(self._strongest(seeds, strength), scores), None

        vectors, vector = embedded.vectors, embedded.vector
        of_seeds = Candidates(tx, seeds, selection.columns)
        strength += of_seeds.highest(np.fmax(vectors.compare(tx, vector, of_seeds), 0))
        candidates = self._strongest(seeds, strength)
        typical = vectors.compare_cached(tx, vector, Candidates(tx, selection.sample(), selection.columns))
        similarities = vectors.compare(tx, vector, candidates)
        return self._keywords(candidates, scores), _vector_evidence(embedded, similarities, typical)

    def _strongest(self, seeds: Ints, strength: Floats) -> Candidates:
        """Return the memories to rank: the strongest memories and notes, and some neighbours."""
        effort, columns = self._effort, self._selection.columns
        best = seeds[top(strength, effort.ranked)]
        best_notes = seeds[top(strength * self._is_note(seeds), effort.ranked // 4)]
        centres = seeds[top(strength, effort.with_neighbours)]
        before, after = columns["previous"][centres], columns["next"][centres]
        near = np.concatenate([before, columns["previous"][before], after, columns["next"][after]])
        slots = distinct(np.concatenate([best, best_notes, near[self._selection.mask[near]]]))
        return Candidates(self._tx, slots, columns)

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
        return self._selection.columns["session"][slots] == 0


def gather_without_cache(tx: Transaction, wanted: Filter, query: Query) -> KeywordEvidence:
    """Gather the evidence of keywords alone, and read the facts of only the best matches.

    That suits a process which searches once. `wanted` must ask for no more than namespaces, and
    whether one-shot runs are left out.
    """
    numbers = namespaces.numbers(tx, wanted.namespaces)
    size = memories.count_up_to(tx, wanted.namespaces, MOST_COUNTED)
    limit = UNCACHED_POSTINGS + (size if size < MOST_COUNTED else 0)
    scripted = (
        tx.keywords.keys_with([markers.SCRIPTED], numbers, NO_LIMIT) if wanted.scripted is False else []
    )
    found = postings.read(tx, numbers, query, limit + len(scripted), set())
    is_wanted = ~np.isin(found.keys, scripted)
    by_key = Counts(found.terms[is_wanted], found.keys[is_wanted], found.counts[is_wanted]).merged()
    if size < MOST_COUNTED:
        size = max(size - len(scripted), 1)
    holders = np.bincount(by_key.terms, np.minimum(by_key.counts, 1), len(query.terms))
    holders[found.common] = limit
    rarity = postings.rarity_of(holders, size)
    matching, scores = _totals(by_key, by_key.bm25(rarity, 1.0))

    is_note = is_among(matching, np.array(tx.keywords.curated_with((), numbers, MOST_NOTES_LISTED), np.intp))
    strongest = matching[top(scores, UNCACHED_WITH_REPLIES)]
    keys = [
        matching[top(scores, UNCACHED_MATCHES)],
        matching[is_note][top(scores[is_note], UNCACHED_NOTES)],
        *(strongest + step for step in (1, 2)),  # a reply is usually stored next
    ]
    selection = _selection_of(tx, wanted, distinct(np.concatenate(keys)))
    candidates = selection.everything(tx)
    counts = postings.of_candidates(tx, found, selection, candidates, query.terms)
    return KeywordEvidence(query, candidates, counts, Scope(size, selection.mean_length, rarity, scores))


def _selection_of(tx: Transaction, wanted: Filter, keys: Ints) -> Selection:
    """Return those of these memories that pass a filter, in columns of their own."""
    columns = PartialColumns()
    list(columns.take_in(Changes(None, 0, [tx.catalog.facts(keys.tolist())])))
    return Selection(tx, columns, wanted, namespaces.numbers(tx, wanted.namespaces)).as_shown(tx)


def _totals(counts: Counts, values: Floats) -> tuple[Ints, Floats]:
    """Return the texts that have any term, in order, and the sum of each one's values."""
    _, texts, sums = Counts(np.zeros_like(counts.terms), counts.texts, values).merged()
    return texts, sums


def _is_small(selection: Selection, effort: Effort, dimensions: int) -> bool:
    """Whether a scope can be ranked whole."""
    cost = max(dimensions / USUAL_DIMENSIONS, 1)
    return (
        cost * selection.size <= effort.whole_scope
        and cost * selection.total_length <= effort.whole_scope_terms
    )


def _postings_limit(selection: Selection, effort: Effort, is_small: bool) -> int:
    """Return how many occurrences make a term too common to read in full."""
    if is_small:  # a common term is counted in each candidate's row, which costs several postings
        return effort.postings + POSTINGS_PER_ROW * selection.size
    # Under a narrow filter, the newest postings may all be of other memories.
    return NO_LIMIT if selection.is_narrowed else effort.postings


def _vector_evidence(embedded: QueryVector, similarities: Floats, typical: Floats) -> VectorEvidence:
    """Return what the vectors say. `typical` has the similarities of the whole scope, or of a sample."""
    known = typical[~np.isnan(typical)]
    return VectorEvidence(
        similarities=similarities,
        spread=Spread.of(known, len(known), embedded.vectors.scale.spread),
        embedded_share=len(known) / len(typical) if len(typical) else 1,
        is_english_only=embedded.is_english_only,
    )
