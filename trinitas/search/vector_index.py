"""Compare a query's vector with the stored vector of each passage.

Each vector is stored twice. Its signs, one bit a dimension, pick candidates from any number of memories: see
`sketches`. Its values, one byte a dimension, give the cosines. Those of a small scope are kept in RAM.
"""

import numpy as np

from trinitas.arrays import Floats, Ints, grown, ranges, unit
from trinitas.embedding.calibration import Scale
from trinitas.search.candidates import Candidates
from trinitas.search.columns import Columns
from trinitas.search.sketches import Sketches
from trinitas.store.database import Transaction

CACHE_BYTES = 12 << 20
CHUNK_ROWS = 256
"""So many vectors are read or converted at a time. As floats they still fit in the processor's cache."""


class VectorIndex:
    """One model's vectors, as one process sees them."""

    def __init__(self, model: int, dimensions: int, scale: Scale, columns: Columns) -> None:
        self.model = model
        self.dimensions = dimensions
        self.scale = scale
        self.sketches = Sketches(model, dimensions)
        self._columns = columns
        self._first_rows: Ints = np.zeros(0, np.int32)
        """By slot: the row of a memory's first passage in the cache, or 0. Row 0 stands for no vector."""
        self._codes: Ints
        self._lengths: Floats
        self._empty_cache()

    def compare(self, tx: Transaction, query: Floats, candidates: Candidates) -> Floats:
        """Return the similarity of each passage, or NaN where it has no vector yet."""
        places, codes = self._read(tx, candidates.keys, candidates.sizes)
        cosines = np.full(len(candidates.owners), np.nan, np.float32)
        rows = ranges(candidates.first_rows[places], candidates.sizes[places])
        cosines[rows] = _dot(codes, query) / _lengths_of(codes)
        return self.scale.similarity(cosines)

    def compare_cached(self, tx: Transaction, query: Floats, candidates: Candidates) -> Floats:
        """As `compare`, for memories that the next search will need too."""
        if not self._load(tx, candidates):
            self._empty_cache()  # it may be full of other scopes
            if not self._load(tx, candidates):
                return self.compare(tx, query, candidates)
        first_rows = self._first_rows[candidates.slots]
        shifts = (first_rows - candidates.first_rows)[candidates.owners]
        rows = (np.arange(len(shifts)) + shifts) * (first_rows > 0)[candidates.owners]
        if 2 * len(rows) < self._rows_used:  # they are a small part of the cache
            products = _dot(self._codes[rows], query)
        else:
            products = _dot(self._codes[: self._rows_used], query)[rows]
        return self.scale.similarity(products / self._lengths[rows])

    @property
    def cached_bytes(self) -> int:
        """The RAM that the cache takes."""
        return self._rows_used * self.dimensions

    def invalidate(self, slots: Ints) -> None:
        """Drop these memories from the cache, because they have changed."""
        self._first_rows[slots[slots < len(self._first_rows)]] = 0

    def _empty_cache(self) -> None:
        # Rows that are never written take no RAM.
        self._codes = np.zeros((CACHE_BYTES // self.dimensions, self.dimensions), np.int8)
        self._lengths = np.zeros(len(self._codes), np.float32)
        self._lengths[0] = np.nan
        self._rows_used = 1
        self._first_rows = np.zeros(0, np.int32)

    def _load(self, tx: Transaction, candidates: Candidates) -> bool:
        """Add the vectors that the cache lacks. Return False if there is no room."""
        self._first_rows = grown(self._first_rows, self._columns.size)
        (missing,) = (self._first_rows[candidates.slots] == 0).nonzero()
        if self._rows_used + candidates.sizes[missing].sum() > len(self._codes):
            return False
        for start in range(0, len(missing), 4 * CHUNK_ROWS):
            some = missing[start : start + 4 * CHUNK_ROWS]
            found, codes = self._read(tx, candidates.keys[some], candidates.sizes[some])
            sizes = candidates.sizes[some[found]]
            first, self._rows_used = self._rows_used, self._rows_used + len(codes)
            self._codes[first : self._rows_used] = codes
            self._lengths[first : self._rows_used] = _lengths_of(codes)
            self._first_rows[candidates.slots[some[found]]] = first + sizes.cumsum() - sizes
        return True

    def _read(self, tx: Transaction, keys: Ints, sizes: Ints) -> tuple[Ints, Ints]:
        """Return the places of those memories that have vectors, and a vector for each of their passages."""
        places, counts, codes = tx.vectors.codes(self.model, self.dimensions, keys.tolist())
        if (counts == sizes[places]).all():
            return places, codes
        # A long memory that an upgrade has yet to cut is one row of the keyword index. It gets the mean.
        by_memory = zip(np.split(codes, counts.cumsum()[:-1]), sizes[places], strict=True)
        fitted = [
            own if len(own) == size else np.tile(127 * unit(unit(own).sum(axis=0)), (size, 1))
            for own, size in by_memory
        ]
        return places, np.concatenate(fitted).astype(np.int8)


def _dot(codes: Ints, query: Floats) -> Floats:
    """Return the dot product of each vector with the query's."""
    products = np.empty(len(codes), np.float32)
    for start in range(0, len(codes), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        # Not a matrix product, for which BLAS would start threads that fight with the model's.
        np.vecdot(codes[chunk].astype(np.float32), query, out=products[chunk])
    return products


def _lengths_of(codes: Ints) -> Floats:
    floats = codes.astype(np.float32)
    return np.maximum(np.sqrt(np.vecdot(floats, floats)), 1e-9)
