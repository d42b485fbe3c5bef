"""Fetch the winners of a ranking as hits: one for each memory, or one for each passage."""

import itertools

import numpy as np

from trinitas.records import Hit
from trinitas.search import passage_ranking
from trinitas.search.passage_ranking import RankedPassage
from trinitas.search.ranking import LEAST_SHARE_OF_BEST, Ranking
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.text import passages

WIDENINGS = (1, 2, 10)
"""How many memories are read for each passage that is wanted: at first, and if too many are repeats."""


def of_memories(tx: Transaction, ranking: Ranking, limit: int) -> list[Hit]:
    """Return a hit for each of the best memories, with its best passage marked."""
    places = ranking.best(limit)
    worst_first = reversed(passage_ranking.rank(tx, ranking, places))
    best_passage = {found.place: found.number for found in worst_first}
    winners = [
        RankedPassage(place, best_passage[place], score)
        for place, score in zip(places.tolist(), ranking.scores[places].tolist(), strict=True)
    ]
    return _fetch(tx, ranking, winners)


def of_passages(tx: Transaction, ranking: Ranking, limit: int) -> list[Hit]:
    """Return a hit for each of the best passages. A text that is stored several times is given once."""
    for widening in WIDENINGS:
        places = ranking.best(limit * widening)
        found = _without_repeats(tx, ranking, passage_ranking.rank(tx, ranking, places), limit)
        if len(found) == limit or len(places) < limit * widening:
            break
    return found


def _without_repeats(tx: Transaction, ranking: Ranking, ranked: list[RankedPassage], limit: int) -> list[Hit]:
    """Return hits for the first passages whose texts differ, without any that are far behind."""
    waiting = (found for found in ranked if found.score > LEAST_SHARE_OF_BEST * ranked[0].score)
    distinct: dict[str, Hit] = {}
    while len(distinct) < limit:
        batch = list(itertools.islice(waiting, limit - len(distinct)))
        if not batch:
            break
        for hit in _fetch(tx, ranking, batch):
            text = hit.content[slice(*hit.passage)]
            distinct.setdefault(" ".join([hit.title or "", *text.lower().split()]), hit)
    return list(distinct.values())


def _fetch(tx: Transaction, ranking: Ranking, winners: list[RankedPassage]) -> list[Hit]:
    """Read the memories of these passages, and make a hit for each passage."""
    if not winners:
        return []
    places = np.array([winner.place for winner in winners])
    keys = ranking.evidence.candidates.keys[places].tolist()
    records = {record.key: record for record in memories.by_keys(tx, keys)}
    last_needed = dict(sorted((key, winner.number) for key, winner in zip(keys, winners, strict=True)))
    spans = {key: passages.spans(records[key].content, number + 1) for key, number in last_needed.items()}
    return [
        Hit.of(records[key], score=round(winner.score, 3), why=why, passage=spans[key][winner.number])
        for key, winner, why in zip(keys, winners, ranking.explain(places), strict=True)
    ]
