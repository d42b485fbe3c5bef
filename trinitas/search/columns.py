"""The catalog in RAM: an array for each fact, with a slot for each memory.

Search works on slots, and uses keys only to talk to the store. Of a SQLite file, every memory is loaded, and
its slot is its key. Of a remote store, only some namespaces are, so their memories are numbered anew.
"""

from collections.abc import Iterator

import numpy as np

from trinitas.arrays import Ints, grown
from trinitas.store import passages
from trinitas.store.database import Transaction
from trinitas.store.indexes import FACT_TYPES, Changes, Facts, Flag

_TYPES = dict(zip(Facts._fields, FACT_TYPES, strict=True))


class Columns:
    """The fields of `Facts`, and `next`: the turn after. That and `previous` are slots; 0 is no memory."""

    def __init__(self) -> None:
        self.size = 1
        self._arrays = {name: np.zeros(1, _TYPES[name]) for name in Facts._fields[1:]}
        self._arrays["next"] = np.zeros(1, _TYPES["previous"])
        self._passage_counts: Ints = np.zeros(1, np.int32)
        """They are read when first needed, and 0 until then."""

    def __getitem__(self, name: str) -> Ints:
        return self._arrays[name][: self.size]

    def slots_of(self, keys: Ints) -> Ints:
        """Return the slot of each of these keys, or 0 where it has none."""
        return keys

    def keys_of(self, slots: Ints) -> Ints:
        """Return the key of each of these slots."""
        return slots

    def count_passages(self, tx: Transaction, slots: Ints) -> Ints:
        """Return how many passages each of these memories has in the keyword index."""
        is_long = self._arrays["flags"][slots] & int(Flag.SEVERAL_PASSAGES) > 0
        unknown = slots[is_long & (self._passage_counts[slots] == 0)]
        if len(unknown):
            keys = self.keys_of(unknown).tolist()
            stored = passages.counts(tx, keys)
            self._passage_counts[unknown] = [stored.get(key, 1) for key in keys]  # 1 if it is not cut yet
        return np.where(is_long, self._passage_counts[slots], 1)

    def take_in(self, changes: Changes) -> Iterator[tuple[Ints, Ints]]:
        """Apply changes. Yield the changed slots in chunks, with their old lengths."""
        for facts in changes.chunks:
            keys = facts["key"].astype(np.intp)
            self._add_slots(keys, changes.highest_key)
            for name, array in self._arrays.items():
                self._arrays[name] = grown(array, self.size)
            slots, previous = self.slots_of(keys), self.slots_of(facts["previous"])
            self._passage_counts = grown(self._passage_counts, self.size)
            self._passage_counts[slots[self._passage_counts[slots] > 0]] = 0  # unwritten pages take no RAM
            old_lengths = self._arrays["length"][slots]
            for name in Facts._fields[1:]:
                self._arrays[name][slots] = previous if name == "previous" else facts[name]
            self._arrays["next"][previous] = slots
            self._arrays["next"][0] = 0
            yield slots, old_lengths

    def _add_slots(self, keys: Ints, highest_key: int) -> None:
        """Make sure that each of these keys has a slot."""
        self.size = max(self.size, highest_key + 1)


class PartialColumns(Columns):
    """The columns of some of a store's memories. They get their slots in the order of their keys."""

    def __init__(self) -> None:
        super().__init__()
        self._keys: Ints = np.zeros(1, np.int64)
        self._by_key: Ints | None = None
        """The slots in the order of their keys. It is needed only once a key has come late."""

    def slots_of(self, keys: Ints) -> Ints:
        known = self._keys[: self.size]
        places = np.minimum(known.searchsorted(keys, sorter=self._by_key), self.size - 1)
        slots = places if self._by_key is None else self._by_key[places]
        return np.where(known[slots] == keys, slots, 0)

    def keys_of(self, slots: Ints) -> Ints:
        return self._keys[slots]

    def _add_slots(self, keys: Ints, highest_key: int) -> None:
        new = np.sort(keys[self.slots_of(keys) == 0])
        if not len(new):
            return
        start, self.size = self.size, self.size + len(new)
        self._keys = grown(self._keys, self.size)
        self._keys[start : self.size] = new
        if self._by_key is not None or new[0] < self._keys[start - 1]:
            # This kind of sort is quick, as they are nearly in order.
            self._by_key = self._keys[: self.size].argsort(kind="stable")
