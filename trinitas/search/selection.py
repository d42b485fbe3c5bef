"""Keep track of which memories pass a filter, from one search to the next."""

import copy

import numpy as np
from msgspec.structs import replace

from trinitas import times
from trinitas.arrays import Ints, Mask, grown
from trinitas.search.candidates import Candidates
from trinitas.search.columns import Columns
from trinitas.search.indexing import NEVER, SCRIPT
from trinitas.store import namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import Changes, Flag, NamespaceNumbers

SELECTIONS_KEPT = 8
SAMPLE_SIZE = 300
RESAMPLE_AFTER = 0.05
"""The share of a selection that may change before its sample is drawn again."""


class Selection:
    """The memories that pass one filter: the scope of a search."""

    def __init__(self, tx: Transaction, columns: Columns, wanted: Filter, numbers: NamespaceNumbers) -> None:
        """`numbers` are those of the filter's namespaces."""
        self.columns = columns
        self.wanted = wanted
        self.namespaces = numbers
        whole_namespaces = Filter(namespaces=wanted.namespaces)
        self.is_narrowed = replace(wanted, turns=None, scripted=None, superseded=False) != whole_namespaces
        """Whether it may be a small part of its namespaces."""
        self.common_terms: set[str] = set()
        """Terms that a search found too common to read in full."""

        self._mask: Mask
        if _is_in_columns(wanted):
            self._mask = self._passes(slice(None))
        else:
            self._mask = np.zeros(columns.size, bool)
            self._mask[columns.slots_of(tx.catalog.keys(wanted))] = True
            self._mask[0] = False
        self.size = int(np.count_nonzero(self._mask))
        self.total_length = int(np.einsum("i,i->", columns["length"], self._mask, dtype=np.int64))
        self.first_expiry = int(columns["expires"].min(where=self._mask, initial=NEVER))
        self._everything: Candidates | None = None
        self._sample: Ints | None = None
        self._changes_since_sample = 0

    @property
    def mask(self) -> Mask:
        """Whether each slot passes."""
        return self._mask[: self.columns.size]

    @property
    def mean_length(self) -> float:
        """The mean number of terms in a memory."""
        return max(self.total_length / max(self.size, 1), 1)

    def everything(self, tx: Transaction) -> Candidates:
        """Return all its memories as candidates."""
        if self._everything is None:
            self._everything = Candidates(tx, np.flatnonzero(self.mask), self.columns)
        return self._everything

    def sample(self) -> Ints:
        """Return the slots of some of its memories, spread evenly from the oldest to the newest."""
        if self._sample is None or self._changes_since_sample > RESAMPLE_AFTER * self.size:
            slots = np.flatnonzero(self.mask)
            self._sample = slots[:: 1 + len(slots) // SAMPLE_SIZE].copy()
            self._changes_since_sample = 0
        return self._sample

    def as_shown(self, tx: Transaction) -> "Selection":
        """Return it with the memories judged as the caller's checkout shows them."""
        if not (tx.shown and _is_in_columns(self.wanted)):
            return self
        keys = np.array(list(tx.shown))
        slots = self.columns.slots_of(keys)
        passes = np.isin(keys, tx.catalog.keys(replace(self.wanted, keys=list(tx.shown))))
        is_loaded = (slots > 0) & (slots < self.columns.size)
        slots, passes = slots[is_loaded], passes[is_loaded]
        if np.array_equal(self._mask[slots], passes):
            return self
        shown = copy.copy(self)
        shown._mask, shown._everything, shown._sample = self._mask.copy(), None, None
        shown._mask[slots] = passes
        shown.size = int(np.count_nonzero(shown._mask))
        return shown

    def update(self, slots: Ints, old_lengths: Ints) -> None:
        """Take account of memories whose facts have just changed."""
        self._mask = grown(self._mask, self.columns.size)
        passed, passes = self._mask[slots], self._passes(slots)
        self._mask[slots] = passes
        self.size += int(passes.sum()) - int(passed.sum())
        self.total_length += int(self.columns["length"][slots[passes]].sum()) - int(old_lengths[passed].sum())
        self.first_expiry = int(self.columns["expires"][slots[passes]].min(initial=self.first_expiry))
        self._everything = None
        self._changes_since_sample += len(slots)
        if (passed & ~passes).any():  # a term may be rare again
            self.common_terms.clear()

    def _passes(self, slots: Ints | slice) -> Mask:
        """Whether each of these memories passes a filter that `_is_in_columns`."""
        columns, wanted = self.columns, self.wanted
        required, forbidden = int(Flag.EXISTS), int(Flag.ARCHIVED)
        if wanted.superseded is False:
            forbidden |= Flag.SUPERSEDED
        if wanted.turns:
            required |= Flag.TURN
        elif wanted.turns is False:
            forbidden |= Flag.TURN
        passes = columns["flags"][slots] & (required | forbidden) == required
        passes &= columns["expires"][slots] > times.now_ms()
        if self.namespaces is not None:
            passes &= np.isin(columns["ns"][slots], self.namespaces)
        if wanted.scripted is not None:
            passes &= (columns["speaker"][slots] == SCRIPT) == wanted.scripted
        if wanted.since:
            passes &= columns["created"][slots] >= times.to_ms(wanted.since)
        if wanted.until:
            passes &= columns["created"][slots] <= times.to_ms(wanted.until)
        return passes


class Selections:
    """The catalog, and the selections that were used last. Updating one costs far less than making it."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._kept: dict[object, Selection] = {}

    def take_in(self, changes: Changes) -> list[Ints]:
        """Apply the catalog's changes, and return the changed slots in chunks."""
        changed = []
        for slots, old_lengths in self._columns.take_in(changes):
            for selection in self._kept.values():
                selection.update(slots, old_lengths)
            changed.append(slots)
        return changed

    def select(self, tx: Transaction, wanted: Filter) -> Selection:
        """Return the memories that pass a filter."""
        numbers = namespaces.numbers(tx, wanted.namespaces)
        if not _is_in_columns(wanted):
            return Selection(tx, self._columns, wanted, numbers)
        name = (str(numbers), wanted.since, wanted.until, wanted.turns, wanted.scripted, wanted.superseded)
        selection = self._kept.pop(name, None)
        if selection is None or selection.first_expiry <= times.now_ms():
            selection = Selection(tx, self._columns, wanted, numbers)
        self._kept[name] = selection
        if len(self._kept) > SELECTIONS_KEPT:
            del self._kept[next(iter(self._kept))]
        return selection


def _is_in_columns(wanted: Filter) -> bool:
    """Whether the catalog has all that a filter asks about. Any other filter needs the database."""
    usual = Filter(namespaces=wanted.namespaces, since=wanted.since, until=wanted.until, turns=wanted.turns)
    return not wanted.superseded and replace(wanted, scripted=None, superseded=False) == usual
