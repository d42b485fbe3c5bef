"""Read from the keyword index which passages have each term of a query, and count them for BM25."""

import math
from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Ints, distinct, runs
from trinitas.search.candidates import Candidates
from trinitas.search.selection import Selection
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.indexes import NamespaceNumbers
from trinitas.store.passages import STEP
from trinitas.text.query import Query, Term

IMAGINED_MEMORIES = 30
"""So many unrelated memories are counted with a scope's own, so that a tiny one has sensible statistics."""
SATURATION = 1.2
LENGTH_PENALTY = 0.5
LEAST_SHARE_OF_FRAGMENTS = 0.35
STEM_FRAGMENTS = 3
"""A word's first five letters. In a language such as Turkish, the suffixes can be most of a word."""
SHARE_OF_STEM = 0.5
WORTH_OF_OTHER_FORM = 0.85
"""At most, where the exact form is worth 1."""
SHARE_READ_OF_COMMON = 10
"""Of a common term, a tenth of the limit is read."""
_NONE = np.zeros(0, np.intp)


class Postings(NamedTuple):
    """The passages that have a query's terms. The arrays have an entry for each term in each passage."""

    terms: Ints
    """The term's place in the query."""
    keys: Ints
    numbers: Ints
    """The passage's number within its memory."""
    counts: Floats
    """How often it has the term. Another form of a word counts for less than 1."""
    common: list[int]
    """The terms that are so common that only their newest postings were read."""


class Counts(NamedTuple):
    """How often some texts have a query's terms. The arrays have an entry for each term in each text."""

    terms: Ints
    texts: Ints
    counts: Floats

    def merged(self) -> "Counts":
        """Return the counts, with those of one term in one text added up."""
        pairs = self.terms * STEP + self.texts
        order = pairs.argsort(kind="stable")  # quick, since they are nearly in order
        distinct, repeats = runs(pairs[order])
        sums = np.add.reduceat(self.counts[order], repeats.cumsum() - repeats)
        return Counts(distinct // STEP, distinct % STEP, sums)

    def total(self, values: Floats, size: int) -> Floats:
        """Add up a value for each entry, for each of so many texts."""
        return np.bincount(self.texts, values, size).astype(np.float32)

    def bm25(self, rarity: Floats, relative_lengths: Floats | float) -> Floats:
        """Return each entry's share of BM25. One mention in a text of usual length gives the rarity."""
        damping = SATURATION * (1 - LENGTH_PENALTY) + SATURATION * LENGTH_PENALTY * relative_lengths
        return rarity[self.terms] * self.counts * (SATURATION + 1) / (self.counts + damping)


def rarity_of(holders: Floats | Ints, scope_size: int) -> Floats:
    """Return the inverse document frequency of terms that so many memories in a scope have."""
    return np.log((scope_size + IMAGINED_MEMORIES) / (np.minimum(holders, scope_size) + 0.5))


def highest_rarity(scope_size: int) -> float:
    """Return the rarity of a term that one memory has."""
    return math.log((scope_size + IMAGINED_MEMORIES) / 1.5)


def read(
    tx: Transaction, namespaces: NamespaceNumbers, query: Query, limit: int, known_common: set[str]
) -> Postings:
    """Return the postings of each term. A word with `limit` occurrences or more joins `known_common`."""
    terms = query.terms
    if not terms:
        return Postings(_NONE, _NONE, _NONE, np.zeros(0), [])
    words = [term.parts[0] for term in terms if len(term.parts) == 1]
    fragments = [fragment for term in terms for fragment in term.fragments]
    wanted = [word for word in dict.fromkeys(words + fragments) if word not in known_common]
    occurrences = dict(zip(wanted, tx.keywords.occurrences(wanted, namespaces, limit), strict=True))
    known_common.update(word for word in wanted if len(occurrences[word]) >= limit)

    found: list[tuple[Ints, Ints | Floats]] = []
    common = []
    for place, term in enumerate(terms):
        if len(term.parts) > 1:
            found.append(runs(tx.keywords.newest_with(term.parts, namespaces, NO_LIMIT)))
        elif term.parts[0] in known_common:
            common.append(place)
            found.append(runs(tx.keywords.newest_with(term.parts, namespaces, limit // SHARE_READ_OF_COMMON)))
        else:
            of_fragments = [occurrences[one] for one in term.fragments if one not in known_common]
            found.append(_with_other_forms(occurrences[term.parts[0]], of_fragments))
    ids = np.concatenate([ids for ids, _ in found])
    counts = np.concatenate([counts for _, counts in found], dtype=np.float32)
    places = np.arange(len(terms)).repeat([len(ids) for ids, _ in found])
    indexed = Postings(places, ids & (STEP - 1), -(ids // STEP), counts, common)
    return _with_unindexed(indexed, query.unindexed) if query.unindexed else indexed


def _with_unindexed(indexed: Postings, unindexed: dict[int, list[int]]) -> Postings:
    """Return postings in which some memories have other counts, all in their first passage."""
    keys, counts = np.array(list(unindexed)), np.array(list(unindexed.values()), np.float32)
    rows, terms = counts.nonzero()
    stays = ~np.isin(indexed.keys, keys)
    return Postings(
        np.append(indexed.terms[stays], terms),
        np.append(indexed.keys[stays], keys[rows]),
        np.append(indexed.numbers[stays], np.zeros_like(rows)),
        np.append(indexed.counts[stays], counts[rows, terms]),
        indexed.common,
    )


def in_scope(postings: Postings, selection: Selection, term_count: int) -> tuple[Counts, Floats]:
    """Return how often the memories in scope, by slot, have each term, and each term's rarity there."""
    slots = selection.columns.slots_of(postings.keys)
    passes = selection.mask[slots]
    by_slot = Counts(postings.terms[passes], slots[passes], postings.counts[passes]).merged()
    holders = np.bincount(by_slot.terms, np.minimum(by_slot.counts, 1), term_count)
    for term in postings.common:  # estimate from how far back its newest postings reach
        oldest = slots[postings.terms == term].min(initial=len(selection.mask))
        holders[term] *= selection.size / max(int(np.count_nonzero(selection.mask[oldest:])), 1)
    return by_slot, rarity_of(holders, selection.size)


def of_candidates(
    tx: Transaction, postings: Postings, selection: Selection, candidates: Candidates, terms: list[Term]
) -> Counts:
    """Return how often the candidates' passages, by row, have each term."""
    places = candidates.places_of(selection.columns.slots_of(postings.keys))
    is_wanted = places >= 0
    for term in postings.common:
        is_wanted &= postings.terms != term
    rows = candidates.first_rows[places[is_wanted]] + postings.numbers[is_wanted]
    found = Counts(postings.terms[is_wanted], rows, postings.counts[is_wanted])
    if not (postings.common and len(candidates)):
        return found
    words = [terms[term].parts[0] for term in postings.common]
    counts = np.array(tx.keywords.term_counts(candidates.passage_ids().tolist(), words), np.float32)
    which, rows = counts.nonzero()
    return Counts(
        np.append(found.terms, np.array(postings.common)[which]),
        np.append(found.texts, rows),
        np.append(found.counts, counts[which, rows]),
    )


def _with_other_forms(occurrences: Ints, of_fragments: list[Ints]) -> tuple[Ints, Ints | Floats]:
    """Return the passages that have a word or enough of its fragments, and how often each counts."""
    ids, counts = runs(occurrences)
    if not any(map(len, of_fragments)):
        return ids, counts
    holders = distinct(np.concatenate([ids, *of_fragments]))
    has_fragment = np.zeros((len(of_fragments), len(holders)), bool)
    for row, of_fragment in zip(has_fragment, of_fragments, strict=True):
        row[holders.searchsorted(of_fragment)] = True
    share = np.maximum(has_fragment.mean(axis=0), SHARE_OF_STEM * has_fragment[:STEM_FRAGMENTS].all(axis=0))
    weights = WORTH_OF_OTHER_FORM * share**2 * (share >= LEAST_SHARE_OF_FRAGMENTS)
    weights[holders.searchsorted(ids)] = counts
    return holders[weights > 0], weights[weights > 0]
