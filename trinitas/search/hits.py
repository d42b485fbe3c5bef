"""Fetch the best passages of a search as hits."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from trinitas.arrays import Ints, Mask
from trinitas.records import Hit, Record
from trinitas.search.scoring import Scores
from trinitas.store import memories
from trinitas.store import passages as stored_passages
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.indexes import Flag
from trinitas.text import excerpts, passages

MOST_PASSAGES_READ_TOGETHER = 100
MOST_OF_ONE_MEMORY = 2
READ_FOR_EACH = 10
"""At most so many passages are read for each that is wanted, if the others are repeats."""


def of_memories(
    tx: Transaction, scores: Scores, limit: int, among: Mask | None = None, longest: int = NO_LIMIT
) -> list[Hit]:
    """Return a hit for each of the best memories, with its best passage marked."""
    return _fetch(tx, scores, scores.best_memories(limit, among), longest)


def of_passages(
    tx: Transaction, scores: Scores, limit: int, among: Mask | None = None, longest: int = NO_LIMIT
) -> list[Hit]:
    """Return a hit for each of the best passages. A text that is stored several times is given once."""
    rows = scores.best_passages(limit * READ_FOR_EACH, among)
    candidates, taken = scores.evidence.candidates, Counter[int]()
    distinct: dict[str, Hit] = {}
    count = limit + limit // 4  # a few spare ones usually save a second read
    while len(rows) and len(distinct) < limit:
        for hit in _fetch(tx, scores, rows[:count], longest):
            text = " ".join([hit.title or "", *hit.text.lower().split()])
            if text not in distinct and taken[hit.key] < MOST_OF_ONE_MEMORY:
                distinct[text] = hit
                taken[hit.key] += 1
        keys = candidates.keys[candidates.owners[rows[count:]]].tolist()
        rows = rows[count:][[taken[key] < MOST_OF_ONE_MEMORY for key in keys]]
    return list(distinct.values())[:limit]


def _records(tx: Transaction, keys: list[int], sizes: list[int]) -> Iterator[Record]:
    """Yield the memory of each key. Large ones are read one at a time, so that a caller can let each go."""
    small = [key for key, size in zip(keys, sizes, strict=True) if size <= MOST_PASSAGES_READ_TOGETHER]
    records = {record.key: record for record in memories.by_keys(tx, small)}
    for key in keys:
        yield records.get(key) or memories.by_keys(tx, [key])[0]


def _fetch(tx: Transaction, scores: Scores, rows: Ints, longest: int) -> list[Hit]:
    """Read the memories of these passages, and make a hit for each passage."""
    if not len(rows):
        return []
    evidence, candidates = scores.evidence, scores.evidence.candidates
    places = candidates.owners[rows]
    keys, numbers = candidates.keys[places].tolist(), candidates.numbers_of(rows).tolist()
    is_long = candidates.flagged(Flag.SEVERAL_PASSAGES)[places]
    records = _records(tx, keys, candidates.sizes[places].tolist())
    spans = (
        stored_passages.spans(tx, candidates.keys[places[is_long]].tolist(), numbers) if is_long.any() else {}
    )
    terms_held = _terms_held(scores, rows)
    reasons = scores.explain(rows, terms_held)
    specific = {place for place, term in enumerate(evidence.query.terms) if term.is_specific}
    numeric = np.stack([scores.values[rows], evidence.similarity[rows], evidence.coverage[rows]], dtype=float)

    hits = []
    for index, (score, similarity, coverage) in enumerate(numeric.T.round(3).tolist()):
        record, span = next(records), spans.get((keys[index], numbers[index]))
        if record.is_planted:
            continue
        if record.key in tx.shown:  # the index has the passages of another text
            span = passages.best_for(record.content, evidence.query)
        elif span is None:  # it has one passage, or an upgrade has yet to cut it
            whole = (0, len(record.content))
            span = passages.best_for(record.content, evidence.query) if is_long[index] else whole
        hit = Hit.of(
            record,
            score=score,
            why=reasons[index],
            passage=excerpts.finished(record.content, span),
            similarity=None if math.isnan(similarity) else similarity,
            coverage=coverage,
            rarity=coverage * evidence.keywords.total_uniqueness,
            specifics=len(specific.intersection(terms_held[index])),
        )
        hits.append(hit.cut(longest))
    return hits


def _terms_held(scores: Scores, rows: Ints) -> list[list[int]]:
    """Return the places in the query of the terms that each of these passages has, rarest first."""
    keywords = scores.evidence.keywords
    held: dict[int, list[int]] = {row: [] for row in rows.tolist()}
    if scores.evidence.uses_keywords:
        is_wanted = np.zeros(len(scores.values), bool)
        is_wanted[rows] = True
        (entries,) = is_wanted[keywords.counts.texts].nonzero()
        terms, texts = keywords.counts.terms[entries], keywords.counts.texts[entries]
        rarest_first = np.lexsort((terms, -keywords.scope.rarity[terms]))
        for term, row in zip(terms[rarest_first].tolist(), texts[rarest_first].tolist(), strict=True):
            held[row].append(term)
    return list(held.values())
