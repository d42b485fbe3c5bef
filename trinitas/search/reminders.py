"""Find the curated memories that are clearly about a prompt, by words alone and without numpy.

A hook asks this on every prompt, so it must be quick. What it finds is shown to the model unasked, so a
memory must earn several points, and one that only an embedding would find is missed.
"""

import functools
import itertools
import math
from collections import Counter

from trinitas import times
from trinitas.records import Hit, Record
from trinitas.store import memories, namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages, words
from trinitas.text.query import Query, Term, parse

MOST_TERMS = 24
MOST_HOLDERS = 200
CANDIDATES = 12
ENOUGH_POINTS = 3.0
USUAL_TERMS = 12
COMMON_SHARE = 0.2

# What people say to an agent whatever the subject is.
_FILLER_WORDS = """add ahead change check code continue file fix get go good help know let like look make need
    new now ok okay please right run see show sure tell thanks thing think try update use want way work write
    yes
    actually alright also bye carry cheers continue cool done great hello hey hi lgtm lot maybe nice perfect
    proceed sorry sound still yeah yep"""


def for_prompt(tx: Transaction, prompt: str, within: Namespaces) -> list[Hit]:
    """Return the memories in these namespaces that a prompt should bring to mind, best first."""
    query = parse(prompt, times.now())
    numbers = namespaces.numbers(tx, within)
    holders = {term: tx.keywords.curated_with(term.parts, numbers, MOST_HOLDERS) for term in key_terms(query)}
    total = len(tx.keywords.curated_with((), numbers, int(MOST_HOLDERS / COMMON_SHARE)))
    common_from = max(COMMON_SHARE * total, 5)
    points = {term: 0.5 if len(keys) >= common_from else 1.0 for term, keys in holders.items()}

    rarity: Counter[int] = Counter()
    for keys in holders.values():
        rarity.update(dict.fromkeys(keys, math.log(1 + total / max(len(keys), 1))))
    best = sorted(rarity, key=lambda key: (-rarity[key], -key))[: 3 * CANDIDATES]
    current = memories.newest(tx, Filter(namespaces=within, keys=best))
    current.sort(key=lambda record: best.index(record.key))

    hits = [_scored(record, query, points) for record in current[:CANDIDATES]]
    return sorted((hit for hit in hits if hit.score >= ENOUGH_POINTS), key=lambda hit: -hit.score)


def count_subject_words(text: str) -> int:
    """Return how many different words of a text say what it is about."""
    return len(words.significant_terms(text) - _filler())


@functools.cache
def _filler() -> set[str]:
    return words.significant_terms(_FILLER_WORDS)


def key_terms(query: Query) -> list[Term]:
    """Return the terms of a prompt that say what it is about."""
    filler = _filler()

    def is_key(term: Term) -> bool:
        return term.exact or not (term.parts[0] in filler or term.shown.lower() in words.STOP_WORDS)

    return list(filter(is_key, query.terms))[:MOST_TERMS]


def _scored(record: Record, query: Query, points: dict[Term, float]) -> Hit:
    """Score a memory by its best passage, since a long text has almost any word somewhere."""
    start, end = passages.best_for(record.content, query)
    labels = words.terms(" ".join([record.title or "", *record.tags]))
    text = f" {' '.join(labels)} | {' '.join(words.terms(record.content[start:end]))} "
    matched = [term for term in points if f" {' '.join(term.parts)} " in text]

    has_rare_name = any(term.exact and points[term] == 1 and not term.shown.isdigit() for term in matched)
    has_pair = any(f" {one.parts[-1]} {other.parts[0]} " in text for one, other in itertools.pairwise(points))
    has_label = any(term.parts[0] in labels for term in matched)
    share = len(matched) / len(points)
    bonus = 2 * has_rare_name + has_pair + has_label + (share >= 0.5) + (share == 1)
    long_prompt_penalty = math.log2(max(len(points) / USUAL_TERMS, 1))
    score = sum(points[term] for term in matched) + bonus - long_prompt_penalty
    return Hit.of(record, score=score, why=", ".join(term.shown for term in matched), passage=(start, end))
