"""Choose the memories worth ranking, and gather the evidence on each.

In a small scope that is every memory. In a large one it is the best by words, the nearest by sketches and
the best from a period that the query names, with the neighbours of the strongest turns among them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trinitas import times
from trinitas.search.arrays import Floats, Ints, Mask, from_commas, places, top
from trinitas.search.columns import Columns
from trinitas.search.pool import Pool, bm25
from trinitas.search.query import Query, Term
from trinitas.search.vector_index import Cosines, VectorIndex
from trinitas.store import keywords, namespaces
from trinitas.store.catalog import Flag
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


@dataclass(frozen=True)
class Effort:
    """What bounds the cost of a search."""

    whole_scope: int = 3000
    whole_scope_terms: int = 500_000
    postings: int = 20_000
    by_words: int = 200
    by_vector: int = 400
    by_period: int = 150
    with_neighbours: int = 60


class Meaning(NamedTuple):
    vectors: VectorIndex
    vector: Floats
    doubts_other_scripts: bool
    """An English model finds chance likeness between a query and text that it cannot read."""


class Postings(NamedTuple):
    keys: Ints
    counts: Ints
    rarity: float
    complete: bool
    """False for a word so common that only its newest postings were read."""


class Gatherer:
    """One search's work, inside one snapshot."""

    def __init__(self, tx: Transaction, columns: Columns, wanted: Filter, effort: Effort) -> None:
        self._tx, self._columns, self._effort = tx, columns, effort
        self._namespaces = None if wanted.namespaces is None else namespaces.numbers(tx, wanted.namespaces)
        self._eligible = columns.eligible(tx, wanted, self._namespaces)
        self._size = int(np.count_nonzero(self._eligible))
        total_length = int(np.einsum("i,i->", columns["length"], self._eligible, dtype=np.int64))
        self._mean_length = max(total_length / max(self._size, 1), 1)
        self._is_small = self._size <= effort.whole_scope and total_length <= effort.whole_scope_terms
        # Under a narrow filter the newest postings may all be of other memories.
        self._is_narrowed = wanted != Filter(namespaces=wanted.namespaces)

    def gather(self, query: Query, meaning: Meaning | None) -> Pool:
        postings = [self._postings(term) for term in query.terms]
        if self._is_small:
            keys: Ints = np.flatnonzero(self._eligible)
            cosines = self._cosines(meaning, keys)
            embedded = int(np.count_nonzero(~np.isnan(cosines.best)))
        else:
            keys, cosines, embedded = self._candidates(query, postings, meaning)
        return Pool(
            query=query,
            keys=keys,
            columns=self._columns,
            counts=self._counts(query, postings, keys),
            rarity=np.array([found.rarity for found in postings], np.float32),
            scope_size=self._size,
            mean_length=self._mean_length,
            cosines=cosines,
            embedded_share=min(embedded / self._size, 1) if self._size else 1,
        )

    def _postings(self, term: Term) -> Postings:
        tx, limit = self._tx, self._effort.postings
        if len(term.parts) > 1:
            found, complete = from_commas(keywords.newest_holding(tx, term.parts, self._namespaces, -1)), True
        else:
            unbounded = self._is_narrowed and not self._is_small
            found = from_commas(
                keywords.occurrences(tx, term.parts[0], self._namespaces, -1 if unbounded else limit)
            )
            complete = unbounded or len(found) < limit
        if not complete:
            found = from_commas(keywords.newest_holding(tx, term.parts, self._namespaces, limit // 10))
        keys, counts = np.unique(found[self._eligible[found]], return_counts=True)
        holders = float(len(keys))
        if not complete:
            holders *= self._size / max(int(np.count_nonzero(self._eligible[found.min() :])), 1)
        return Postings(keys, counts, math.log(1 + (self._size - holders + 0.5) / (holders + 0.5)), complete)

    def _counts(self, query: Query, postings: list[Postings], keys: Ints) -> Floats:
        """How often each memory has each term."""
        counts = np.zeros((len(postings), len(keys)), np.float32)
        texts = (
            {} if all(found.complete for found in postings) else keywords.terms_of(self._tx, keys.tolist())
        )
        for row, term, found in zip(counts, query.terms, postings, strict=True):
            if not found.complete:
                row[:] = [keywords.count_in(texts[key], term.parts[0]) for key in keys.tolist()]
            elif len(found.keys):
                at = places(found.keys, keys)
                row[:] = np.where(at >= 0, found.counts[at], 0)
        return counts

    def _cosines(self, meaning: Meaning | None, keys: Ints) -> Cosines:
        if meaning is None:
            return Cosines.unknown(len(keys))
        cosines = meaning.vectors.cosines(self._tx, meaning.vector, keys, self._columns.seq)
        if meaning.doubts_other_scripts:
            cosines.best[self._columns["flags"][keys] & int(Flag.NOT_LATIN) > 0] /= 2
        return cosines

    def _candidates(
        self, query: Query, postings: list[Postings], meaning: Meaning | None
    ) -> tuple[Ints, Cosines, int]:
        matching, scores = self._score_words(postings)
        notes: Mask = self._columns["flags"] & int(Flag.TURN) == 0
        lists = [
            matching[top(scores, self._effort.by_words)],
            matching[top(scores * notes[matching], self._effort.by_words // 8)],
            self._from_period(query, matching, scores),
        ]
        embedded = 0
        if meaning is not None:
            nearest, embedded = meaning.vectors.nearest(
                self._tx, meaning.vector, self._eligible, notes, self._effort.by_vector
            )
            lists.append(nearest)
        seeds = np.unique(np.concatenate(lists))
        seed_cosines = self._cosines(meaning, seeds)

        by_words = np.append(scores, 0)[places(matching, seeds)]
        strength = by_words / by_words.max(initial=1e-9) + np.nan_to_num(seed_cosines.best) * 2
        added = np.setdiff1d(self._neighbours(seeds[top(strength, self._effort.with_neighbours)]), seeds)
        keys, order = np.unique(np.concatenate([seeds, added]), return_index=True)
        return keys, seed_cosines.joined(self._cosines(meaning, added), order), embedded

    def _score_words(self, postings: list[Postings]) -> tuple[Ints, Floats]:
        """Every memory that has a term, and its BM25."""
        totals = np.zeros(len(self._eligible), np.float32)
        for found in postings:
            lengths = self._columns["length"][found.keys] / self._mean_length
            totals[found.keys] += found.rarity * bm25(found.counts.astype(np.float32), lengths)
        matching = np.flatnonzero(totals > 0)
        return matching, totals[matching]

    def _from_period(self, query: Query, matching: Ints, scores: Floats) -> Ints:
        if not query.periods:
            return matching[:0]
        created = self._columns["created"]
        inside: Mask = np.zeros(len(created), bool)
        for start, end in query.periods:
            inside |= (created >= int(start * times.DAY_MS)) & (created < int((end + 3) * times.DAY_MS))
        matching, scores = matching[inside[matching]], scores[inside[matching]]
        newest = np.flatnonzero(inside & self._eligible)[-self._effort.by_period :]
        return np.concatenate([matching[top(scores, self._effort.by_period)], newest])

    def _neighbours(self, keys: Ints) -> Ints:
        before, after = self._columns["previous"], self._columns["next"]
        near = np.concatenate([before[keys], before[before[keys]], after[keys], after[after[keys]]])
        return near[self._eligible[near]].astype(np.int64)
