"""Compare a query's vector with the stored vectors of each passage.

Each vector is stored twice. Its signs, one bit a dimension, pick candidates from any number of memories: see
`sketches`. Its values, one byte a dimension, give the cosines. Those of a small scope are kept in RAM.
"""

from typing import NamedTuple

import numpy as np

from trinitas.arrays import Floats, Ints, grown, ranges, unit
from trinitas.embedding.calibration import Scale
from trinitas.search.columns import Columns
from trinitas.search.sketches import Sketches
from trinitas.store.database import Transaction

CACHE_BYTES = 40 << 20


class Similarities(NamedTuple):
    """How close some memories are to a query, on the scale that `calibration` defines."""

    best: Floats
    """For each memory, the similarity of its closest passage, or NaN if it has no vector yet."""
    each: Floats
    """The similarity of each row of `vectors`."""
    vectors: Floats
    starts: Ints
    """For each memory, its first row."""
    counts: Ints
    """For each memory, its number of rows."""

    def of_passages(self, place: int) -> Floats:
        """Return the similarity of each passage of one memory."""
        start = self.starts[place]
        return self.each[start : start + self.counts[place]]

    def joined(self, other: "Similarities", order: Ints) -> "Similarities":
        """Return the memories of both, at these places of the two lists put together."""
        return Similarities(
            best=np.concatenate([self.best, other.best])[order],
            each=np.concatenate([self.each, other.each]),
            vectors=np.concatenate([self.vectors, other.vectors]),
            starts=np.concatenate([self.starts, other.starts + len(self.each)])[order],
            counts=np.concatenate([self.counts, other.counts])[order],
        )

    def closest_vectors(self, places: Ints) -> Floats:
        """Return the vector of each of these memories' closest passage, or zeros if it has none."""
        found = np.zeros((len(places), self.vectors.shape[1]), np.float32)
        for row, place in zip(found, places.tolist(), strict=True):
            if self.counts[place]:
                row[:] = self.vectors[self.starts[place] + self.of_passages(place).argmax()]
        return found


class VectorIndex:
    """One model's vectors, as one process sees them."""

    def __init__(self, model: int, dimensions: int, scale: Scale, columns: Columns) -> None:
        self.model = model
        self.dimensions = dimensions
        self.scale = scale
        self.sketches = Sketches(model, dimensions)
        self._columns = columns
        self._starts: Ints = np.zeros(0, np.int32)
        self._counts: Ints = np.zeros(0, np.int32)
        """By slot: the first row of a memory in the cache, and its number of rows."""
        self._empty_cache()

    def compare(self, tx: Transaction, query: Floats, slots: Ints) -> Similarities:
        """Return the similarities of these memories, with their vectors read from the database."""
        counts, vectors = self._read(tx, slots)
        return self._similarities(query, vectors, counts.cumsum() - counts, counts)

    def compare_cached(self, tx: Transaction, query: Floats, slots: Ints) -> Similarities:
        """As `compare`, for memories that the next search will need too."""
        missing = self._not_cached(slots)
        if len(missing) and not self._load(tx, missing):
            self._empty_cache()  # it may be full of other scopes
            if not self._load(tx, slots):
                return self.compare(tx, query, slots)
        vectors, starts, counts = self._cache[: self._rows_used], self._starts[slots], self._counts[slots]
        if 4 * counts.sum() < len(vectors):  # they are a small part of the cache
            vectors, starts = vectors[ranges(starts, counts)], counts.cumsum() - counts
        return self._similarities(query, vectors, starts, counts)

    @property
    def cached_bytes(self) -> int:
        """The RAM that the cache takes."""
        return int(self._cache[: self._rows_used].nbytes)

    def invalidate(self, slots: Ints) -> None:
        """Drop these memories from the cache, because they have changed."""
        self._counts[slots[slots < len(self._counts)]] = 0

    def _not_cached(self, slots: Ints) -> Ints:
        size = int(slots.max(initial=0)) + 1
        self._starts, self._counts = grown(self._starts, size), grown(self._counts, size)
        return slots[self._counts[slots] == 0]

    def _empty_cache(self) -> None:
        # Rows that are never written take no RAM.
        self._cache = np.zeros((CACHE_BYTES // (4 * self.dimensions), self.dimensions), np.float32)
        self._rows_used = 0
        self._counts[:] = 0

    def _load(self, tx: Transaction, slots: Ints) -> bool:
        """Add these memories' vectors to the cache. Return False if there is no room."""
        counts, vectors = self._read(tx, slots)
        first, end = self._rows_used, self._rows_used + len(vectors)
        if end > len(self._cache):
            return False
        self._cache[first:end] = vectors
        self._starts[slots], self._counts[slots] = first + counts.cumsum() - counts, counts
        self._rows_used = end
        return True

    def _read(self, tx: Transaction, slots: Ints) -> tuple[Ints, Floats]:
        """Return each memory's number of passages, and all their unit vectors."""
        stored = tx.vectors.codes(self.model, self.dimensions, self._columns.keys_of(slots).tolist())
        counts = np.zeros(len(slots), np.intp)
        counts[stored.owners] = stored.counts
        return counts, unit(stored.matrix)

    def _similarities(self, query: Floats, vectors: Floats, starts: Ints, counts: Ints) -> Similarities:
        # Not a matrix product, for which BLAS would start threads that fight with the model's.
        each = self.scale.similarity(np.vecdot(vectors, query))
        best = np.append(each, np.float32("nan"))[np.where(counts, starts, -1)]
        (several,) = (counts > 1).nonzero()
        if len(several):
            sizes = counts[several]
            best[several] = np.maximum.reduceat(each[ranges(starts[several], sizes)], sizes.cumsum() - sizes)
        return Similarities(best, each, vectors, starts, counts)
