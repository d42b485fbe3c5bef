"""Find the curated memories that clearly bear on a prompt: by words alone, and without numpy.

A hook asks this on every prompt and must be quick. What it finds is put before the model unasked, so it wants
several signs, and misses what only meaning would find.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from trinitas import times
from trinitas.records import Hit, Record
from trinitas.search import passages, words
from trinitas.search.query import Query, Term, parse
from trinitas.store import memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_TERMS = 24
MOST_HOLDERS = 200
CANDIDATES = 12
ENOUGH_SIGNS = 3.0
COMMON_SHARE = 0.2

# What people say to an agent whatever the subject is.
_EMPTY_TALK = """add ahead change check code continue file fix get go good help know let like look make need
    new now ok okay please right run see show sure tell thanks thing think try update use want way work write
    yes"""


def for_prompt(tx: Transaction, prompt: str, within: Sequence[str] | None) -> list[Hit]:
    query, empty = parse(prompt, times.now()), words.significant_terms(_EMPTY_TALK)
    terms = [
        term
        for term in query.terms
        if term.exact or not (term.parts[0] in empty or term.shown.lower() in words.STOP_WORDS)
    ][:MOST_TERMS]
    numbers = namespaces.numbers(tx, within)
    holders = {term: tx.keywords.curated_with(term.parts, numbers, MOST_HOLDERS) for term in terms}
    total = len(tx.keywords.curated_with((), numbers, int(MOST_HOLDERS / COMMON_SHARE)))
    # A word that many memories share is half a sign.
    worth = {
        term: 0.5 if len(keys) >= max(COMMON_SHARE * total, 5) else 1.0 for term, keys in holders.items()
    }
    rarity: Counter[int] = Counter()
    for keys in holders.values():
        rarity.update(dict.fromkeys(keys, math.log(1 + total / max(len(keys), 1))))
    best = sorted(rarity, key=lambda key: (-rarity[key], -key))[: 3 * CANDIDATES]
    current = sorted(
        memories.newest(tx, Filter(namespaces=within, keys=best)), key=lambda one: best.index(one.key)
    )
    hits = [_weighed(record, query, worth) for record in current[:CANDIDATES]]
    return sorted((hit for hit in hits if hit.score >= ENOUGH_SIGNS), key=lambda hit: -hit.score)


def _weighed(record: Record, query: Query, worth: dict[Term, float]) -> Hit:
    """The signs are counted in its best passage, since a long text holds almost any word somewhere."""
    start, end = passages.best_for(record.content, query)
    labels = words.terms(" ".join([record.title or "", *record.tags]))
    said = f" {' '.join(labels)} | {' '.join(words.terms(record.content[start:end]))} "
    matched = [term for term in worth if f" {' '.join(term.parts)} " in said]
    share = len(matched) / len(worth)
    pairs = (f" {one.parts[-1]} {other.parts[0]} " for one, other in itertools.pairwise(worth))
    signs = (
        sum(worth[term] for term in matched)
        + 2 * any(term.exact and worth[term] == 1 and not term.shown.isdigit() for term in matched)
        + any(pair in said for pair in pairs)
        + any(term.parts[0] in labels for term in matched)
        + (share >= 0.5)
        + (share == 1)
        - math.log2(max(len(worth) / 12, 1))
    )
    return Hit.of(record, score=signs, why=", ".join(term.shown for term in matched), passage=(start, end))
