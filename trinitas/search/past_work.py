"""Find the passages of earlier sessions that match a prompt, by words alone and without numpy.

What is found is shown to the model unasked. So the best passage must have enough of the prompt's rare words,
and otherwise nothing is returned.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from trinitas.records import COMMAND, Hit, Record
from trinitas.search import indexing
from trinitas.store import memories, namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import Term

MOST_HOLDERS = 600
"""Of a word that more memories have, only the newest are read."""
CANDIDATES = 60
MOST_COUNTED = 15_000
IMAGINED_MEMORIES = 50
"""Counted with a small store's own, so that its words can be rare too."""
SATURATION = 0.7
SESSION_WEIGHT = 0.5
LEAST_SHARE_OF_BEST = 0.6
_COMMITTING = r"(?m)^\$ git (add [^\n&;]*(&&|;) git )?commit "


class Match(NamedTuple):
    """The passages that match a prompt, best first, and how well the best of them covers it."""

    hits: list[Hit]
    weight: float
    """The sum of the rarities of the prompt's terms that it has. A term that is unique counts 1."""
    share: float
    """That sum, as a share of the sum for all the prompt's terms."""
    scope_size: int


class _Passage(NamedTuple):
    score: float
    weight: float
    key: int
    number: int


def find(
    tx: Transaction, terms: list[Term], within: Namespaces, except_session: str | None, limit: int
) -> Match:
    """Return the best passages for a prompt's terms."""
    numbers = namespaces.numbers(tx, within)
    size = memories.count_up_to(tx, within, MOST_COUNTED) + IMAGINED_MEMORIES
    holders = {term: tx.keywords.keys_with(term.parts, numbers, MOST_HOLDERS) for term in terms}
    rarity = {term: math.log(size / max(len(keys), 1)) / math.log(size) for term, keys in holders.items()}

    weights: dict[int, float] = defaultdict(float)
    for term, keys in holders.items():
        for key in keys:
            weights[key] += rarity[term]
    best = sorted(weights, key=lambda key: (-weights[key], -key))[: 3 * CANDIDATES]
    sessions = dict(memories.sessions_of(tx, Filter(namespaces=within, keys=best)))
    usable = [key for key in best if key in sessions and (sessions[key] or "") != except_session][:CANDIDATES]

    found = [
        one for key, texts in tx.keywords.sections(usable).items() for one in _scored(key, texts, rarity)
    ]
    if not found:
        return Match([], 0, 0, size)
    weight = max(passage.weight for passage in found)
    hits = _as_hits(tx, _with_session_context(found, sessions), limit)
    return Match(hits, weight, weight / sum(rarity.values()), size)


def is_worth_saying(record: Record) -> bool:
    """Return whether a memory can help with a prompt. A bare list of files cannot.

    Nor can the command that made a commit, since the commit is a memory too.
    """
    if record.type == COMMAND and record.status == "passed":
        return not re.search(_COMMITTING, record.content)
    return not indexing.is_list_of_files(record)


def _scored(key: int, sections: list[str], rarity: dict[Term, float]) -> Iterator[_Passage]:
    """Yield each matching passage of a memory with its BM25. Passages are all of about one length."""
    needles = [(f" {' '.join(term.parts)} ", weight) for term, weight in rarity.items()]
    for number, text in enumerate(sections[:-1]):  # the last has the title and the tags
        counts = [(text.count(needle), weight) for needle, weight in needles if needle in text]
        if counts:
            score = sum(weight * count / (count + SATURATION) for count, weight in counts)
            yield _Passage(score, sum(weight for _, weight in counts), key, number)


def _with_session_context(found: list[_Passage], sessions: dict[int, str | None]) -> list[_Passage]:
    """Return the passages best first, each helped by the best match in its session."""
    best: dict[object, float] = {}
    for passage in sorted(found):
        best[sessions[passage.key] or passage.key] = passage.score
    helped = (
        passage._replace(score=passage.score + SESSION_WEIGHT * best[sessions[passage.key] or passage.key])
        for passage in found
    )
    return sorted(helped, reverse=True)


def _as_hits(tx: Transaction, best_first: list[_Passage], limit: int) -> list[Hit]:
    """Return the first passages as hits. A text that is stored several times is given once."""
    distinct: dict[str, Hit] = {}
    for passage in best_first:
        if len(distinct) == limit or passage.score < LEAST_SHARE_OF_BEST * best_first[0].score:
            break
        (record,) = memories.by_keys(tx, [passage.key])
        spans = passages.spans(record.content)
        if is_worth_saying(record) and passage.number < len(spans):  # an older index has other sections
            span = spans[passage.number]
            hit = Hit.of(record, score=passage.score, why="words", passage=span)
            distinct.setdefault(" ".join(record.content[slice(*span)].lower().split()), hit)
    return list(distinct.values())
