"""Read from the keyword index which memories have each term of a query, and score them with BM25."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Ints, runs
from trinitas.search.candidates import Candidates
from trinitas.search.selection import Selection
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.text.query import Term

SATURATION = 1.2
LENGTH_PENALTY = 0.5
LEAST_SHARE_OF_FRAGMENTS = 0.35
STEM_FRAGMENTS = 3
"""A word's first five letters. In a language such as Turkish, the suffixes can be most of a word."""
SHARE_OF_STEM = 0.5
WORTH_OF_OTHER_FORM = 0.85
"""At most, where the exact form is worth 1."""


class Postings(NamedTuple):
    """The memories in scope that have one term."""

    slots: Ints
    counts: Floats | Ints
    """How often each has it. Another form of a word counts for less than 1."""
    rarity: float
    """Its inverse document frequency."""
    is_complete: bool
    """False for a term so common that only its newest postings were read."""


def bm25(counts: Floats | Ints, relative_lengths: Floats | float) -> Floats:
    """Return BM25's share for one term, before its rarity: 1 for one mention in a text of usual length."""
    damping = SATURATION * (1 - LENGTH_PENALTY) + SATURATION * LENGTH_PENALTY * relative_lengths
    return counts * (SATURATION + 1) / (counts + damping)


def rarity_of(holders: float, scope_size: int) -> float:
    """Return the inverse document frequency of a term that so many memories in a scope have."""
    return math.log((scope_size + 1) / (holders + 0.5))


def form_counts(has_fragment: Sequence[Sequence[bool]] | Floats | Ints) -> Floats:
    """Return how far each text counts as having a word. The input has a row for each of its fragments."""
    held = np.asarray(has_fragment, bool)
    share = held.mean(axis=0, dtype=np.float32)
    share = np.maximum(share, np.float32(SHARE_OF_STEM) * held[:STEM_FRAGMENTS].all(axis=0))
    return WORTH_OF_OTHER_FORM * share**2 * (share >= LEAST_SHARE_OF_FRAGMENTS)


def read(tx: Transaction, selection: Selection, terms: list[Term], limit: int) -> list[Postings]:
    """Return the postings of each term. Of a term with `limit` occurrences or more, only the newest."""
    words = [term.parts[0] for term in terms if len(term.parts) == 1]
    fragments = [fragment for term in terms for fragment in term.fragments]
    occurrences = _occurrences(tx, selection, words + fragments, limit)
    found = []
    for term in terms:
        if len(term.parts) > 1:
            slots, counts = _in_scope(selection, _newest(tx, selection, term, limit))
        elif term.parts[0] in occurrences:
            slots, counts = _in_scope(selection, occurrences[term.parts[0]])
        else:
            found.append(_newest_postings(tx, selection, term, limit))
            continue
        of_fragments = [occurrences[fragment] for fragment in term.fragments if fragment in occurrences]
        if any(map(len, of_fragments)):
            found.append(_with_other_forms(selection, slots, counts, of_fragments))
        else:
            found.append(Postings(slots, counts, rarity_of(len(slots), selection.size), is_complete=True))
    return found


def count_in(tx: Transaction, candidates: Candidates, terms: list[Term], postings: list[Postings]) -> Floats:
    """Return a row for each term: how often each candidate has it."""
    counts = np.zeros((len(postings), len(candidates) + 1), np.float32)  # the last place takes all others
    for row, found in zip(counts, postings, strict=True):
        if found.is_complete:
            row[candidates.places_of(found.slots)] = found.counts
    common = [row for row, found in enumerate(postings) if not found.is_complete]
    if common:
        counts[common, :-1] = count_common(tx, candidates.keys, terms, postings)
    return counts[:, :-1]


def count_common(tx: Transaction, keys: Ints, terms: list[Term], postings: list[Postings]) -> list[list[int]]:
    """Return a row for each term that was too common to read in full: how often each memory has it."""
    words = [term.parts[0] for term, found in zip(terms, postings, strict=True) if not found.is_complete]
    return tx.keywords.term_counts(keys.tolist(), words) if words else []


def totals(selection: Selection, postings: list[Postings]) -> tuple[Ints, Floats]:
    """Return the slots of the memories that are in any of these postings, in order, and the BM25 of each."""
    if not postings:
        return np.zeros(0, np.intp), np.zeros(0)
    slots = np.concatenate([found.slots for found in postings])
    counts = np.concatenate([found.counts for found in postings], dtype=np.float32)
    rarities = np.repeat([found.rarity for found in postings], [len(found.slots) for found in postings])
    scores = rarities * bm25(counts, selection.columns["length"][slots] / selection.mean_length)
    order = slots.argsort(kind="stable")  # quick, since each term's slots are in order already
    distinct, repeats = runs(slots[order])
    return distinct, np.add.reduceat(scores[order], repeats.cumsum() - repeats)


def _occurrences(tx: Transaction, selection: Selection, terms: list[str], limit: int) -> dict[str, Ints]:
    """Return a slot for each occurrence of each term, except of the terms that are too common."""
    wanted = [term for term in dict.fromkeys(terms) if term not in selection.common_terms]
    found = dict(zip(wanted, tx.keywords.occurrences(wanted, selection.namespaces, limit), strict=True))
    for term in wanted:
        if len(found[term]) >= limit:
            selection.common_terms.add(term)
            del found[term]
    return {term: selection.columns.slots_of(keys) for term, keys in found.items()}


def _newest(tx: Transaction, selection: Selection, term: Term, limit: int) -> Ints:
    """Return the slots of all memories that have a phrase, or of the newest that have a common term."""
    limit = NO_LIMIT if len(term.parts) > 1 else limit // 10
    return selection.columns.slots_of(tx.keywords.newest_with(term.parts, selection.namespaces, limit))


def _in_scope(selection: Selection, occurrences: Ints) -> tuple[Ints, Ints]:
    """Return the slots that pass the filter, and how often each occurs."""
    return runs(occurrences[selection.mask[occurrences]])


def _newest_postings(tx: Transaction, selection: Selection, term: Term, limit: int) -> Postings:
    """Return the newest postings of a common term, and estimate its rarity from how far back they reach."""
    newest = _newest(tx, selection, term, limit)
    slots, counts = _in_scope(selection, newest)
    covered = int(np.count_nonzero(selection.mask[newest.min(initial=len(selection.mask)) :]))
    holders = len(slots) * selection.size / max(covered, 1)
    return Postings(slots, counts, rarity_of(holders, selection.size), is_complete=False)


def _with_other_forms(selection: Selection, slots: Ints, counts: Ints, of_fragments: list[Ints]) -> Postings:
    """Add the memories that have enough of a word's fragments to those that have the word itself."""
    holders = np.unique(np.concatenate([slots, *of_fragments]))
    has_fragment = np.zeros((len(of_fragments), len(holders)), np.int8)
    for row, occurrences in zip(has_fragment, of_fragments, strict=True):
        row[holders.searchsorted(occurrences)] = 1
    weights = form_counts(has_fragment) * selection.mask[holders]
    weights[holders.searchsorted(slots)] = counts
    rarity = rarity_of(float(np.minimum(weights, 1).sum()), selection.size)
    return Postings(holders[weights > 0], weights[weights > 0], rarity, is_complete=True)
