"""Find the passages that have a query's quoted phrases and names from code, as opposed to their words."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.search import indexing
from trinitas.store import memories, namespaces
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.store.passages import STEP
from trinitas.text import words
from trinitas.text.query import Query, Term

MOST_READ = 2000
"""Of the memories that may have a name inside a longer one, only so many of the newest are read."""


def holders(tx: Transaction, query: Query, term: Term, wanted: Filter) -> set[int]:
    """Return the ids of the passages that have a term, in the memories that pass a filter."""
    numbers = namespaces.numbers(tx, wanted.namespaces)
    sure = set(tx.keywords.newest_with(term.parts, numbers, NO_LIMIT).tolist())
    # To the index, `POL-358` in `POL-358-retry` is only two words in a row, as it would be in prose.
    maybe = set(tx.keywords.newest_with(term.words, numbers, NO_LIMIT).tolist()) if term.words else set()
    place = query.terms.index(term)
    ids = {id for id in sure | maybe if id % STEP not in query.unindexed}
    reworded = {key for key, counts in query.unindexed.items() if counts[place]}
    passing = set(memories.keys(tx, narrowed(wanted, _keys(ids) | reworded))) if ids or reworded else set()
    unsure = sorted(passing - _keys(sure) - reworded)
    passing -= set(unsure)
    name = _unjoined(term.shown)
    for record in memories.stream_newest(tx, replace(wanted, keys=unsure), MOST_READ) if unsure else ():
        if name in _unjoined(indexing.searched_text(record)):
            passing.add(record.key)
    return {id for id in ids | reworded if id % STEP in passing}


def required(found: dict[Term, set[int]]) -> tuple[set[int], set[int]]:
    """Return the keys of the memories with every phrase and one of the names, and the passages with any."""
    needed = [ids for term, ids in found.items() if term.is_quoted]
    if names := [ids for term, ids in found.items() if not term.is_quoted]:
        needed.append(set().union(*names))
    return set.intersection(*map(_keys, needed)), set().union(*needed)


def narrowed(wanted: Filter, keys: set[int]) -> Filter:
    """Return a filter that only memories with these keys pass."""
    return replace(wanted, keys=sorted(keys if wanted.keys is None else keys.intersection(wanted.keys)))


def note_on(missing: Sequence[Term]) -> str | None:
    """Return what a result says of the names and phrases that no memory has."""
    return f"Nothing searched has {' or '.join(term.shown for term in missing)}." if missing else None


def _keys(ids: set[int]) -> set[int]:
    return {id % STEP for id in ids}


def _unjoined(text: str) -> str:
    return re.sub(r"[-./:_]", "", words.fold(text))
