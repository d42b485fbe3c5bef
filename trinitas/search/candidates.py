"""The memories and passages that one search ranks, and the facts about them that no query changes."""

import math
from functools import cached_property

import numpy as np

from trinitas import times
from trinitas.arrays import Floats, Ints, Mask, distinct
from trinitas.search.columns import Columns
from trinitas.search.indexing import UNNAMED_ASSISTANT
from trinitas.store.database import Transaction
from trinitas.store.indexes import Flag
from trinitas.store.passages import STEP
from trinitas.text.words import FIRST_SPEAKER_CODE

SUBSTANTIAL_TERMS = 60
DENSE_LOOKUP_SLOTS = 200_000
"""With up to so many slots, a table with a place for each is the quickest way to find one."""


class Candidates:
    """Some memories and all their passages. The arrays are shared between searches: do not edit them.

    A memory's *place* is its index in the arrays of memories, and a passage's *row* in those of passages.
    """

    def __init__(self, tx: Transaction, slots: Ints, columns: Columns) -> None:
        """`slots` must be sorted."""
        self.slots = slots
        self.keys = columns.keys_of(slots)
        self.sizes = columns.count_passages(tx, slots)
        """How many passages each memory has."""
        self.first_rows = self.sizes.cumsum() - self.sizes
        self.owners = np.arange(len(slots)).repeat(self.sizes)
        """For each passage, the place of its memory."""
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

    def numbers_of(self, rows: Ints) -> Ints:
        """Return the number of each of these passages within its memory."""
        return rows - self.first_rows[self.owners[rows]]

    def passage_ids(self) -> Ints:
        """Return the id that the indexes have for each passage."""
        return self.keys[self.owners] - STEP * self.numbers_of(np.arange(len(self.owners)))

    def highest(self, of_passages: Floats) -> Floats:
        """Return for each memory the highest of its passages' values, which must not be negative."""
        if len(of_passages) == len(self):
            return of_passages
        highest = np.zeros(len(self), of_passages.dtype)
        np.maximum.at(highest, self.owners, of_passages)
        return highest

    def mean(self, of_passages: Floats) -> Floats:
        """Return for each memory the mean of its passages' values."""
        return (np.bincount(self.owners, of_passages, len(self)) / self.sizes).astype(np.float32)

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
    def all_neighbours(self) -> Ints:
        """The same places, with a row for each step."""
        return np.stack(list(self.neighbours.values()))

    @cached_property
    def has_turns(self) -> bool:
        """Whether any is a turn."""
        return bool(self.is_turn.any())

    @cached_property
    def is_turn(self) -> Mask:
        """Which are raw talk or activity. The others are called notes here, whatever their type."""
        return self.fact("session") != 0

    @cached_property
    def days(self) -> Floats:
        """The time of creation, in days since 1970."""
        return self.fact("created") / times.DAY_MS

    @cached_property
    def sessions(self) -> Ints:
        """The session, numbered from 0. Memories that are not turns share one."""
        return distinct(self.fact("session")).searchsorted(self.fact("session"))

    @cached_property
    def substance(self) -> Floats:
        """From 0 for a turn with no words to 1 for one of `SUBSTANTIAL_TERMS`."""
        lengths = np.minimum(self.fact("length"), SUBSTANTIAL_TERMS, dtype=np.float32)
        return np.log1p(lengths) / math.log1p(SUBSTANTIAL_TERMS)

    @cached_property
    def kinds(self) -> Ints:
        """The column of `ranking.Weights` that applies: 0 for a note, 1 for work and 2 for talk."""
        has_names = np.zeros(len(self), bool)
        has_names[self.sessions[self.fact("speaker") >= FIRST_SPEAKER_CODE]] = True
        return self.is_turn * (1 + has_names[self.sessions])

    @cached_property
    def kinds_present(self) -> list[int]:
        """The different values of `kinds`."""
        return np.bincount(self.kinds).nonzero()[0].tolist()

    @cached_property
    def is_interim(self) -> Mask:
        """Which are turns of an assistant that another of its turns follows."""
        next_speakers = self._columns["speaker"][self.fact("next")]
        return (self.fact("speaker") == UNNAMED_ASSISTANT) & (next_speakers == UNNAMED_ASSISTANT)

    @cached_property
    def speakers(self) -> frozenset[int]:
        """The codes of all who speak."""
        return frozenset(distinct(self.fact("speaker")).tolist())

    @cached_property
    def _place_table(self) -> Ints:
        table = np.full(self._columns.size, -1, np.intp)
        table[self.slots] = np.arange(len(self.slots))
        return table
