"""The memories that one search ranks, and the evidence on them. Every array has a place for each memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trinitas import times
from trinitas.search.arrays import Floats, Ints, Mask, places
from trinitas.search.columns import Columns
from trinitas.search.query import Query
from trinitas.search.vector_index import Cosines
from trinitas.store.indexes import Flag

SATURATION = 1.2
LENGTH_PENALTY = 0.5


def bm25(counts: Floats, relative_lengths: Floats) -> Floats:
    """BM25's share for one term, before its rarity: 1 for one mention in a text of usual length."""
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative_lengths)
    return counts * (SATURATION + 1) / (counts + damping)


@dataclass
class Pool:
    query: Query
    keys: Ints
    columns: Columns
    counts: Floats
    """A row for each term of the query: how often each memory has it."""
    rarity: Floats
    scope_size: int
    mean_length: float
    cosines: Cosines
    embedded_share: float

    def fact(self, name: str) -> Ints:
        return self.columns[name][self.keys]

    def flagged(self, flag: Flag) -> Mask:
        return (self._flags & int(flag)).astype(bool)

    @cached_property
    def _flags(self) -> Ints:
        return self.fact("flags")

    @cached_property
    def is_turn(self) -> Mask:
        return self.flagged(Flag.TURN)

    @cached_property
    def lengths(self) -> Floats:
        return np.asarray(self.fact("length") / self.mean_length, np.float32)

    @cached_property
    def days(self) -> Floats:
        return self.fact("created") / times.DAY_MS

    @cached_property
    def sessions(self) -> Ints:
        """Sessions numbered from 0. Memories that are not turns share one."""
        return np.unique(self.fact("session"), return_inverse=True)[1]

    @cached_property
    def _steps(self) -> dict[int, Ints]:
        place_of = places(self.keys, len(self.columns["next"]))
        before, after = (np.append(place_of(self.fact(name)), -1) for name in ("previous", "next"))
        return {-1: before[:-1], -2: before[before[:-1]], 1: after[:-1], 2: after[after[:-1]]}

    def shifted(self, values: Floats, step: int) -> Floats:
        """The value of the turn `step` places later in the same session, or 0 where there is none."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
        return np.take(padded, self._steps[step], axis=-1)
