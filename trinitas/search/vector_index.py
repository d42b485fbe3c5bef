"""Cosine search over quantised vectors.

Each vector is kept twice. Its signs, one bit a dimension, stay in RAM and pick candidates from any number
of memories. Its values, one byte a dimension, stay in the database and give the candidates' cosines.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trinitas.search.arrays import Floats, Ints, Mask, grown
from trinitas.store.database import Transaction

SCAN_CHUNK = 32_768  # keeps a scan's temporaries in the processor's cache
SAMPLE = 20_000
SEARCHED_FOR_NOTES = 10  # times as many passages as are wanted
MOST_PASSAGES_KEPT = 16_000


class Cosines(NamedTuple):
    """A place for each memory."""

    best: Floats
    """The cosine of its closest passage, or NaN if it has no vector yet."""
    passage: Ints
    codes: Ints
    """That passage's vector."""

    @classmethod
    def unknown(cls, count: int, dimensions: int = 0) -> "Cosines":
        return cls(
            np.full(count, np.nan, np.float32),
            np.zeros(count, np.int64),
            np.zeros((count, dimensions), np.int8),
        )

    def joined(self, other: "Cosines", order: Ints) -> "Cosines":
        best, passage, codes = (np.concatenate(pair)[order] for pair in zip(self, other, strict=True))
        return Cosines(best.astype(np.float32), passage.astype(np.int64), codes.astype(np.int8, copy=False))


class _Passages(NamedTuple):
    owners: Ints
    """Which of the wanted memories have vectors."""
    starts: Ints
    matrix: Ints
    lengths: Floats


def quantise(rows: Sequence[Floats]) -> tuple[Ints, Ints]:
    """Vectors at one byte a dimension, and at one bit."""
    matrix = np.stack(rows)
    codes = np.rint(matrix * (127 / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)))
    return codes.astype(np.int8), _signs(matrix)


def _signs(matrix: Floats) -> Ints:
    padded = np.zeros((len(matrix), -(-matrix.shape[1] // 64) * 64), bool)
    padded[:, : matrix.shape[1]] = matrix > 0
    return np.packbits(padded, axis=1).view("<u8")


class VectorIndex:
    def __init__(self, model: int, dimensions: int) -> None:
        self.model = model
        self._dimensions = dimensions
        self.clear()

    def clear(self) -> None:
        self._seq = 0
        self._count = 0
        self._keys: Ints = np.zeros(0, np.int64)
        self._words: Ints = np.zeros((-(-self._dimensions // 64), 0), np.uint64)
        self._kept: tuple[object, _Passages] | None = None

    def nearest(
        self, tx: Transaction, query: Floats, eligible: Mask, notes: Mask, count: int
    ) -> tuple[Ints, int]:
        """The keys of the passages with the most signs in common with the query, and how many there were to
        choose from. Notes get some places of their own, so that a mass of talk cannot crowd them out.

        An edited memory's old sketch stays until the process ends. At worst it nominates a candidate, whose
        real cosine then decides.
        """
        self._catch_up(tx)
        keys, words = self._keys[: self._count], self._words[:, : self._count]
        # In a large store a sample tells the scope's size, and the distance within which enough lie.
        step = 1 + self._count // SAMPLE
        sampled = eligible[keys[::step]]
        if np.count_nonzero(sampled) < len(sampled) // 4:
            rows = np.flatnonzero(eligible[keys])
            keys, words, step = keys[rows], words[:, rows], 1
            sampled = np.ones(len(rows), bool)
        distances = _hamming(words, _signs(query[None])[0])
        closer_than = np.cumsum(np.bincount(distances[::step][sampled], minlength=1)) * step
        within = np.flatnonzero(distances <= int(np.searchsorted(closer_than, count * SEARCHED_FOR_NOTES)))
        closest = keys[within[np.argsort(distances[within], kind="stable")]]
        closest = closest[eligible[closest]]
        return np.concatenate([closest[:count], closest[notes[closest]][: count // 8]]), int(closer_than[-1])

    def cosines(self, tx: Transaction, query: Floats, keys: Ints, catalog_seq: int) -> Cosines:
        found = self._passages(tx, keys, catalog_seq)
        # einsum, because BLAS would start threads that fight with the model's.
        each = np.einsum("ij,j->i", found.matrix, query) / found.lengths
        if len(found.owners) == len(each) == len(keys):  # one passage each, as is usual
            return Cosines(each, np.zeros(len(keys), np.int64), found.matrix)
        cosines = Cosines.unknown(len(keys), self._dimensions)
        if len(each):
            highest = np.maximum.reduceat(each, found.starts)
            winners = np.flatnonzero(each == np.repeat(highest, np.diff(found.starts, append=len(each))))
            rows = winners[np.searchsorted(winners, found.starts)]
            cosines.best[found.owners] = highest
            cosines.passage[found.owners] = rows - found.starts
            cosines.codes[found.owners] = found.matrix[rows]
        return cosines

    def _passages(self, tx: Transaction, keys: Ints, catalog_seq: int) -> _Passages:
        """A small scope is the same from one search to the next, so the last one is kept."""
        state = (keys.tobytes(), catalog_seq, tx.vectors.head())
        if self._kept is not None and self._kept[0] == state:
            return self._kept[1]
        owners, counts, matrix = tx.vectors.codes(self.model, self._dimensions, keys.tolist())
        lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32)), 1)
        found = _Passages(owners, np.cumsum(counts) - counts, matrix, lengths)
        self._kept = (state, found) if len(matrix) <= MOST_PASSAGES_KEPT else None
        return found

    def _catch_up(self, tx: Transaction) -> None:
        head = tx.vectors.head()
        expected = self._count + head - self._seq
        for keys, bits in tx.vectors.sketches(self.model, len(self._words), self._seq, head):
            start, end = self._count, self._count + len(keys)
            room = max(end, expected)
            self._keys, self._words = grown(self._keys, room), grown(self._words, room)
            self._keys[start:end], self._words[:, start:end] = keys, bits.T
            self._count = end
        self._seq = max(self._seq, head)


def _hamming(words: Ints, query: Ints) -> Ints:
    distances = np.zeros(words.shape[1], np.uint16)
    for start in range(0, words.shape[1], SCAN_CHUNK):
        chunk = slice(start, start + SCAN_CHUNK)
        for column, word in zip(words, query, strict=True):
            distances[chunk] += np.bitwise_count(column[chunk] ^ word)
    return distances
