"""The catalog in RAM: an array for each fact, indexed by a memory's key."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from trinitas import times
from trinitas.search.arrays import Ints, Mask, grown
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import FACT_TYPES, Facts, Flag

_TYPES = dict(zip(Facts._fields, FACT_TYPES, strict=True))


class Columns:
    def __init__(self) -> None:
        self.seq = 0
        self.common_words: set[tuple[str, str]] = set()
        """Words that a search found too common to read in full, each with the namespaces searched."""
        self._size = 1  # key 0 stands for no memory
        self._arrays = {name: np.zeros(1, _TYPES[name]) for name in Facts._fields[1:]}
        self._arrays["next"] = np.zeros(1, _TYPES["previous"])

    def __getitem__(self, name: str) -> Ints:
        return self._arrays[name][: self._size]

    def catch_up(self, tx: Transaction) -> None:
        """Take in what any process has changed since the last call."""
        seq, highest_key = tx.catalog.head()
        self._size = max(self._size, highest_key + 1)
        for name, array in self._arrays.items():
            self._arrays[name] = grown(array, self._size)
        for facts in tx.catalog.changes(self.seq, seq):
            keys = facts["key"].astype(np.intp)
            for name in Facts._fields[1:]:
                self._arrays[name][keys] = facts[name]
            self._arrays["next"][facts["previous"]] = keys
            self._arrays["next"][0] = 0
            if not facts["flags"].all():  # after a deletion a word may be rare again
                self.common_words.clear()
        self.seq = seq

    def eligible(self, tx: Transaction, wanted: Filter, namespaces: Sequence[int] | None) -> Mask:
        """Which keys pass the filter. The usual conditions are answered from RAM, the rest by the store."""
        usual = Filter(
            namespaces=wanted.namespaces, since=wanted.since, until=wanted.until, turns=wanted.turns
        )
        if replace(wanted, superseded=False) != usual or wanted.superseded:
            mask: Mask = np.zeros(self._size, bool)
            mask[tx.catalog.keys(wanted)] = True
            return mask
        required, forbidden = int(Flag.EXISTS), int(Flag.ARCHIVED)
        if wanted.superseded is False:
            forbidden |= Flag.SUPERSEDED
        if wanted.turns:
            required |= Flag.TURN
        elif wanted.turns is False:
            forbidden |= Flag.TURN
        mask = self["flags"] & (required | forbidden) == required
        mask &= self["expires"] > times.now_ms()
        if namespaces is not None:
            mask &= np.any([self["ns"] == number for number in namespaces], axis=0)
        if wanted.since:
            mask &= self["created"] >= times.to_ms(wanted.since)
        if wanted.until:
            mask &= self["created"] <= times.to_ms(wanted.until)
        return mask
