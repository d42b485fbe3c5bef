"""Rank the passages of the best memories, since the answer is often one paragraph of a long turn.

A passage starts from its memory's score, which has the context of the turn and the session. It loses by as
much as it matches worse than the memory as a whole, unless the passages beside it make up for that.
"""

from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Ints, ranges
from trinitas.search import postings
from trinitas.search.evidence import Evidence
from trinitas.search.ranking import Ranking
from trinitas.store.database import Transaction
from trinitas.store.indexes import Flag
from trinitas.text.query import Term

SHORTFALL_WEIGHT = 1.0
PREVIOUS_WEIGHT = 0.2
NEXT_WEIGHT = 0.1


class RankedPassage(NamedTuple):
    """One passage of one candidate."""

    place: int
    """Of its memory among the candidates."""
    number: int
    """Among the memory's passages."""
    score: float


def rank(tx: Transaction, ranking: Ranking, places: Ints) -> list[RankedPassage]:
    """Return every passage of the candidates at these places, best first."""
    evidence = ranking.evidence
    is_long = evidence.candidates.flagged(Flag.SEVERAL_PASSAGES)[places]
    short, long = places[~is_long], places[is_long]
    found = list(map(RankedPassage, short.tolist(), [0] * len(short), ranking.scores[short].tolist()))
    if len(long):
        found += _passages_of(tx, ranking, long)
    return sorted(found, key=lambda passage: -passage.score)


def _passages_of(tx: Transaction, ranking: Ranking, places: Ints) -> list[RankedPassage]:
    """Score each passage of memories that have several."""
    evidence = ranking.evidence
    keys = evidence.candidates.keys[places].tolist()
    sections = tx.keywords.sections(keys)
    # The last section has the title and the tags. A damaged index may lack a memory.
    by_memory = [sections.get(key, [])[:-1] or [""] for key in keys]
    sizes = np.array(list(map(len, by_memory)))
    owners, numbers = places.repeat(sizes), ranges(np.zeros_like(sizes), sizes)

    texts = [text for passages in by_memory for text in passages]
    match = evidence.match_of_passages(owners, _bm25(evidence, texts), _similarities(evidence, places, sizes))
    is_first = numbers == 0
    previous = np.where(is_first, match, np.roll(match, 1))
    following = np.where(np.roll(is_first, -1), match, np.roll(match, -1))
    in_context = match + PREVIOUS_WEIGHT * previous + NEXT_WEIGHT * following
    best_of_memory = np.maximum.reduceat(in_context, is_first.nonzero()[0]).repeat(sizes)
    scores = ranking.scores[owners] - SHORTFALL_WEIGHT * (best_of_memory - in_context)
    return list(map(RankedPassage, owners.tolist(), numbers.tolist(), scores.tolist()))


def _bm25(evidence: Evidence, texts: list[str]) -> Floats:
    """Return the BM25 of each passage, from its terms as the keyword index has them."""
    counts = np.array([_counts(term, texts) for term in evidence.query.terms], np.float32)
    return evidence.keywords.weighted(postings.bm25(counts, 1.0))


def _counts(term: Term, texts: list[str]) -> list[int] | Floats:
    """Return how often each passage has a term, or another form of it."""
    needle = f" {' '.join(term.parts)} "
    counts = [text.count(needle) for text in texts]
    if not term.fragments:
        return counts
    has_fragment = [[f" {fragment} " in text for text in texts] for fragment in term.fragments]
    return np.maximum(counts, postings.form_counts(has_fragment))


def _similarities(evidence: Evidence, places: Ints, sizes: Ints) -> Floats:
    """Return the similarity of each passage of these memories, or NaN where it has no vector."""
    found = np.full(sizes.sum(), np.nan, np.float32)
    if evidence.vectors is not None:
        similarities = evidence.vectors.similarities
        is_embedded = similarities.counts[places] == sizes
        rows = ranges(similarities.starts[places[is_embedded]], sizes[is_embedded])
        found[is_embedded.repeat(sizes)] = similarities.each[rows]
    return found
