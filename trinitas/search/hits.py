"""Fetch the winners of a ranking as hits: one for each memory, or one for each passage."""

import itertools

import numpy as np

from trinitas.arrays import Ints
from trinitas.records import Hit, Record
from trinitas.search import passage_ranking
from trinitas.search.passage_ranking import RankedPassage
from trinitas.search.ranking import LEAST_SHARE_OF_BEST, Ranking
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.text import passages

WIDENINGS = (1, 2, 10)
"""How many memories are read for each passage that is wanted: at first, and if too many are repeats."""


class _Records:
    """Reads the winners' memories: as they are needed, or from a remote store all at once."""

    def __init__(self, tx: Transaction, ranking: Ranking) -> None:
        self._tx, self._keys = tx, ranking.evidence.candidates.keys
        self._announced: list[int] = []

    def read_ahead(self, places: Ints) -> None:
        """Announce the candidates from which the winners will come."""
        if self._tx.is_remote and len(places):
            self._announced = self._keys[places].tolist()
            self._tx.read_ahead(lambda: memories.by_keys(self._tx, self._announced))

    def by_key(self, keys: list[int]) -> dict[int, Record]:
        """Return at least these memories."""
        return {record.key: record for record in memories.by_keys(self._tx, self._announced or keys)}


def of_memories(tx: Transaction, ranking: Ranking, limit: int) -> list[Hit]:
    """Return a hit for each of the best memories, with its best passage marked."""
    places = ranking.best(limit)
    records = _Records(tx, ranking)
    records.read_ahead(places)
    worst_first = reversed(passage_ranking.rank(tx, ranking, places))
    best_passage = {found.place: found.number for found in worst_first}
    winners = [
        RankedPassage(place, best_passage[place], score)
        for place, score in zip(places.tolist(), ranking.scores[places].tolist(), strict=True)
    ]
    return _fetch(records, ranking, winners)


def of_passages(tx: Transaction, ranking: Ranking, limit: int) -> list[Hit]:
    """Return a hit for each of the best passages. A text that is stored several times is given once."""
    records = _Records(tx, ranking)
    for widening in WIDENINGS:
        places = ranking.best(limit * widening)
        records.read_ahead(places)
        found = _without_repeats(records, ranking, passage_ranking.rank(tx, ranking, places), limit)
        if len(found) == limit or len(places) < limit * widening:
            break
    return found


def _without_repeats(
    records: _Records, ranking: Ranking, ranked: list[RankedPassage], limit: int
) -> list[Hit]:
    """Return hits for the first passages whose texts differ, without any that are far behind."""
    waiting = (found for found in ranked if found.score > LEAST_SHARE_OF_BEST * ranked[0].score)
    distinct: dict[str, Hit] = {}
    while len(distinct) < limit:
        batch = list(itertools.islice(waiting, limit - len(distinct)))
        if not batch:
            break
        for hit in _fetch(records, ranking, batch):
            text = hit.content[slice(*hit.passage)]
            distinct.setdefault(" ".join([hit.title or "", *text.lower().split()]), hit)
    return list(distinct.values())


def _fetch(source: _Records, ranking: Ranking, winners: list[RankedPassage]) -> list[Hit]:
    """Read the memories of these passages, and make a hit for each passage."""
    if not winners:
        return []
    places = np.array([winner.place for winner in winners])
    keys = ranking.evidence.candidates.keys[places].tolist()
    records = source.by_key(keys)
    last_needed = dict(sorted((key, winner.number) for key, winner in zip(keys, winners, strict=True)))
    spans = {key: passages.spans(records[key].content, number + 1) for key, number in last_needed.items()}
    return [
        Hit.of(records[key], score=round(winner.score, 3), why=why, passage=spans[key][winner.number])
        for key, winner, why in zip(keys, winners, ranking.explain(places), strict=True)
    ]
