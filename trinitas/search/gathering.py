"""Choose the memories worth ranking, and gather the evidence on each.

In a small scope that is every memory. In a large one it is the best by words, the nearest by sketches and
the best from a period that the query names, with the neighbours of the strongest turns among them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trinitas import times
from trinitas.search.arrays import Floats, Ints, Mask, places, runs, top
from trinitas.search.columns import Columns
from trinitas.search.pool import Pool, bm25
from trinitas.search.query import Query, Term
from trinitas.search.vector_index import Cosines, VectorIndex
from trinitas.store import namespaces
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import Flag


@dataclass(frozen=True)
class Effort:
    """What bounds the cost of a search."""

    whole_scope: int = 3000
    whole_scope_terms: int = 500_000
    postings: int = 12_000
    by_words: int = 120
    by_vector: int = 320
    by_period: int = 100
    ranked: int = 150
    with_neighbours: int = 40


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
        self._namespaces = namespaces.numbers(tx, wanted.namespaces)
        self._eligible = columns.eligible(tx, wanted, self._namespaces)
        self._size = int(np.count_nonzero(self._eligible))
        total_length = int(np.einsum("i,i->", columns["length"], self._eligible, dtype=np.int64))
        self._mean_length = max(total_length / max(self._size, 1), 1)
        self._is_small = self._size <= effort.whole_scope and total_length <= effort.whole_scope_terms
        # Under a narrow filter the newest postings may all be of other memories.
        self._is_narrowed = replace(wanted, turns=None, superseded=False) != Filter(
            namespaces=wanted.namespaces
        )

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
        found = self._occurrences(term)
        complete = found is not None
        if found is None:
            newest = self._effort.postings // 10
            found = self._tx.keywords.newest_with(term.parts, self._namespaces, newest)
        keys, counts = runs(found[self._eligible[found]])
        holders = float(len(keys))
        if not complete and len(found):
            holders *= self._size / max(int(np.count_nonzero(self._eligible[found.min() :])), 1)
        return Postings(keys, counts, math.log(1 + (self._size - holders + 0.5) / (holders + 0.5)), complete)

    def _occurrences(self, term: Term) -> Ints | None:
        """A key for each occurrence of a term, or None if the term is too common to read them all."""
        keywords, limit = self._tx.keywords, self._effort.postings
        if len(term.parts) > 1:
            return keywords.newest_with(term.parts, self._namespaces, NO_LIMIT)
        if self._is_narrowed and not self._is_small:
            return keywords.occurrences(term.parts[0], self._namespaces, NO_LIMIT)
        word = (term.parts[0], str(self._namespaces))
        if word not in self._columns.common_words:
            found = keywords.occurrences(term.parts[0], self._namespaces, limit)
            if len(found) < limit:
                return found
            self._columns.common_words.add(word)
        return None

    def _counts(self, query: Query, postings: list[Postings], keys: Ints) -> Floats:
        """How often each memory has each term."""
        counts = np.zeros((len(postings), len(keys) + 1), np.float32)  # the last place takes all others
        place_of = places(keys, len(self._eligible))
        for row, found in zip(counts, postings, strict=True):
            if found.complete:
                row[place_of(found.keys)] = found.counts
        common = [row for row, found in enumerate(postings) if not found.complete]
        if common:
            terms = [query.terms[row].parts[0] for row in common]
            counts[common, :-1] = self._tx.keywords.term_counts(keys.tolist(), terms)
        return counts[:, :-1]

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
        effort, by_words = self._effort, self._score_words(postings)
        matching = np.flatnonzero(by_words > 0)
        notes: Mask = self._columns["flags"] & int(Flag.TURN) == 0
        dated = self._from_period(query, matching, by_words[matching])
        matching_notes = matching[notes[matching]]
        nominated = [
            dated,
            matching[top(by_words[matching], effort.by_words)],
            matching_notes[top(by_words[matching_notes], effort.by_words // 8)],
        ]
        embedded = 0
        if meaning is not None:
            nearest, embedded = meaning.vectors.nearest(
                self._tx, meaning.vector, self._eligible, notes, effort.by_vector
            )
            nominated.append(nearest)
        seeds = np.unique(np.concatenate(nominated))
        cosines = self._cosines(meaning, seeds)

        strength = by_words[seeds] / by_words[seeds].max(initial=1e-9) + 2 * np.nan_to_num(cosines.best)
        strength += np.isin(seeds, dated)
        added = self._neighbours(seeds[top(strength, effort.with_neighbours)])
        kept = np.isin(seeds, added)
        kept[top(strength, effort.ranked)] = kept[top(strength * notes[seeds], effort.ranked // 4)] = True
        added = np.setdiff1d(added, seeds)
        keys = np.concatenate([seeds, added])
        chosen = np.flatnonzero(np.append(kept, np.ones(len(added), bool)))
        return keys[chosen], cosines.joined(self._cosines(meaning, added), chosen), embedded

    def _score_words(self, postings: list[Postings]) -> Floats:
        """Each key's BM25."""
        totals = np.zeros(len(self._eligible), np.float32)
        for found in postings:
            lengths = self._columns["length"][found.keys] / self._mean_length
            totals[found.keys] += found.rarity * bm25(found.counts.astype(np.float32), lengths)
        return totals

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
