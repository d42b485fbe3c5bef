"""The memories that one search ranks, and the facts about them that do not depend on the query."""

from functools import cached_property

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Ints, Mask
from trinitas.search.columns import Columns
from trinitas.search.indexing import UNNAMED_ASSISTANT
from trinitas.store.indexes import Flag

LONGEST_EXCHANGE = 255
DENSE_LOOKUP_SLOTS = 200_000
"""With up to so many slots, a table with a place for each is the quickest way to find one."""


class Candidates:
    """Every array here has a place for each candidate. They are shared between searches: do not edit them."""

    def __init__(self, slots: Ints, columns: Columns, mean_length: float) -> None:
        """`slots` must be sorted. `mean_length` is that of the whole scope."""
        self.slots = slots
        self.keys = columns.keys_of(slots)
        self.mean_length = mean_length
        self._columns = columns
        self._facts: dict[str, Ints] = {}
        self._flags: dict[Flag, Mask] = {}

    def __len__(self) -> int:
        return len(self.slots)

    def fact(self, name: str) -> Ints:
        """Return one field of `Facts`."""
        if name not in self._facts:
            self._facts[name] = self._columns[name][self.slots]
        return self._facts[name]

    def flagged(self, flag: Flag) -> Mask:
        """Return which candidates have a flag."""
        if flag not in self._flags:
            self._flags[flag] = (self.fact("flags") & int(flag)).astype(bool)
        return self._flags[flag]

    def places_of(self, slots: Ints) -> Ints:
        """Return where each of these slots is among the candidates, or -1 if it is not one."""
        if self._columns.size <= DENSE_LOOKUP_SLOTS:
            return self._place_table[slots]
        places = self.slots.searchsorted(slots)
        return np.where(np.append(self.slots, -1)[places] == slots, places, -1)

    def shifted(self, values: Floats, step: int) -> Floats:
        """Return the value of the turn `step` places later in the same session, or 0 where there is none."""
        padded = np.zeros(len(values) + 1, values.dtype)
        padded[:-1] = values
        return padded[self.neighbours[step]]

    @cached_property
    def neighbours(self) -> dict[int, Ints]:
        """For each step from -2 to 2, the place of the turn so many later in the session, or -1."""
        before, after = (np.append(self.places_of(self.fact(name)), -1) for name in ("previous", "next"))
        return {-1: before[:-1], -2: before[before[:-1]], 1: after[:-1], 2: after[after[:-1]]}

    @cached_property
    def is_turn(self) -> Mask:
        """Which are raw talk or activity. The others are called notes here, whatever their type."""
        return self.fact("session") != 0

    @cached_property
    def lengths(self) -> Floats:
        """The number of terms, as a share of the scope's mean."""
        return np.asarray(self.fact("length") / self.mean_length, np.float32)

    @cached_property
    def days(self) -> Floats:
        """The time of creation, in days since 1970."""
        return self.fact("created") / times.DAY_MS

    @cached_property
    def sessions(self) -> Ints:
        """The session, numbered from 0. Memories that are not turns share one."""
        return np.unique(self.fact("session"), return_inverse=True)[1]

    @cached_property
    def exchanges(self) -> Ints | None:
        """For an assistant's turn, the place of the prompt before it, and for any other memory its own.

        None if no assistant speaks.
        """
        before = self.neighbours[-1]
        follows = (self.fact("speaker") == UNNAMED_ASSISTANT) & (before >= 0)
        if not follows.any():
            return None
        first = np.where(follows, before, np.arange(len(self)))
        for _ in range(LONGEST_EXCHANGE.bit_length()):  # each round doubles the steps taken back
            first = first[first]
        return first

    @cached_property
    def is_interim(self) -> Mask:
        """Which are turns of an assistant that another of its turns follows."""
        next_speakers = self._columns["speaker"][self.fact("next")]
        return (self.fact("speaker") == UNNAMED_ASSISTANT) & (next_speakers == UNNAMED_ASSISTANT)

    @cached_property
    def speakers(self) -> frozenset[int]:
        """The codes of all who speak."""
        return frozenset(np.unique(self.fact("speaker")).tolist())

    @cached_property
    def _place_table(self) -> Ints:
        table = np.full(self._columns.size, -1, np.intp)
        table[self.slots] = np.arange(len(self.slots))
        return table
