"""The catalog in RAM: an array for each fact, indexed by a memory's key."""

from collections.abc import Iterator

import numpy as np

from trinitas.search.arrays import Ints, grown
from trinitas.store.database import Transaction
from trinitas.store.indexes import FACT_TYPES, Facts

_TYPES = dict(zip(Facts._fields, FACT_TYPES, strict=True))


class Columns:
    """The fields of `Facts`, and `next`: the key of the turn after. Key 0 stands for no memory."""

    def __init__(self) -> None:
        self.size = 1
        self._seq = 0
        self._arrays = {name: np.zeros(1, _TYPES[name]) for name in Facts._fields[1:]}
        self._arrays["next"] = np.zeros(1, _TYPES["previous"])

    def __getitem__(self, name: str) -> Ints:
        return self._arrays[name][: self.size]

    def catch_up(self, tx: Transaction) -> Iterator[tuple[Ints, Ints]]:
        """Take in what any process has changed. Yield the changed keys in chunks, with their old lengths."""
        seq, highest_key = tx.catalog.head()
        if seq == self._seq:
            return
        self.size = max(self.size, highest_key + 1)
        for name, array in self._arrays.items():
            self._arrays[name] = grown(array, self.size)
        for facts in tx.catalog.changes(self._seq, seq):
            keys = facts["key"].astype(np.intp)
            old_lengths = self._arrays["length"][keys]
            for name in Facts._fields[1:]:
                self._arrays[name][keys] = facts[name]
            self._arrays["next"][facts["previous"]] = keys
            self._arrays["next"][0] = 0
            yield keys, old_lengths
        self._seq = seq
