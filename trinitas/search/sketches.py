"""Find the passages nearest to a query among any number, by their vectors at one bit a dimension."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from trinitas.arrays import Floats, Ints, Mask, grown
from trinitas.search.selection import Selection
from trinitas.store.database import Transaction
from trinitas.store.indexes import Flag, ScannedVectors, SearchedVectors

SCAN_CHUNK = 32_768  # keeps a scan's temporaries in the processor's cache
SAMPLE = 20_000
FIRST_PASS_FROM = 100_000
FIRST_PASS_FACTOR = 40
"""Among so many sketches, a first pass keeps so many times the number that is wanted."""
SHARE_FOR_NOTES = 8
"""Notes get an eighth as many places again, so that a mass of turns cannot crowd them out."""
MOST_KEYS_SENT = 50_000
"""For a narrow filter that so few memories pass, a remote database is told which they are."""


def quantise(rows: Sequence[Floats]) -> tuple[Ints, Ints]:
    """Return vectors as they are stored: at one byte a dimension, and at one bit."""
    matrix = np.stack(rows)
    codes = np.rint(matrix * (127 / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)))
    return codes.astype(np.int8), _signs(matrix)


class Sketches:
    """One model's sketches. Turns and notes are kept apart, so that a search of notes is quick.

    Unless the database can search them, they are held in RAM. There, an edited memory's old sketch stays
    until the process ends. At worst it nominates a candidate, whose real cosine then decides.
    """

    def __init__(self, model: int, dimensions: int) -> None:
        self._model = model
        self._width = _words_for(dimensions)
        self._seq = 0
        self._turns, self._notes = _Table(self._width), _Table(self._width)

    def nearest(self, tx: Transaction, query: Floats, selection: Selection, count: int) -> Ints:
        """Return the slots of about `count` memories in scope whose signs agree most with the query's."""
        signs = _signs(query[None])[0]
        if isinstance(tx.vectors, ScannedVectors):
            self._catch_up(tx.vectors, selection.columns["flags"])
            of_notes = partial(self._notes.nearest, signs, selection.mask, count)
            of_turns = partial(self._turns.nearest, signs, selection.mask, count)
        else:
            assert isinstance(tx.vectors, SearchedVectors)
            of_notes = partial(self._ask, tx.vectors, signs, selection, count, is_turn=False)
            of_turns = partial(self._ask, tx.vectors, signs, selection, count, is_turn=True)
        if selection.wanted.turns is False:
            return of_notes()[0]
        (notes, note_distances), (turns, turn_distances) = of_notes(), of_turns()
        order = np.concatenate([note_distances, turn_distances]).argsort(kind="stable")
        nearest = np.concatenate([notes, turns])[order[:count]]
        return np.concatenate([nearest, notes[: count // SHARE_FOR_NOTES]])

    def _ask(
        self, vectors: SearchedVectors, signs: Ints, selection: Selection, count: int, *, is_turn: bool
    ) -> tuple[Ints, Ints]:
        """Have the database find the nearest turns or notes in scope. Return their slots and distances."""
        columns = selection.columns
        if not selection.is_narrowed or selection.size > MOST_KEYS_SENT:
            keys, distances = vectors.nearest_in(self._model, signs, selection.namespaces, is_turn, count)
            slots = columns.slots_of(keys)
            passes = selection.mask[slots]
            # The database knows only the namespaces. If the filter rules out much more, it must be told.
            if len(keys) < count or passes.sum() >= count // 2:
                return slots[passes], distances[passes]
        eligible = np.flatnonzero(selection.mask & ((columns["flags"] & int(Flag.TURN) > 0) == is_turn))
        keys, distances = vectors.nearest_among(self._model, signs, columns.keys_of(eligible).tolist(), count)
        return columns.slots_of(keys), distances

    def _catch_up(self, vectors: ScannedVectors, flags: Ints) -> None:
        """Load the sketches that any process has added. Here a memory's slot is its key."""
        head = vectors.head()
        for keys, bits in vectors.sketches(self._model, self._width, self._seq, head):
            is_turn = (flags[keys] & int(Flag.TURN)).astype(bool)
            self._turns.add(keys[is_turn], bits[is_turn], head - self._seq)
            self._notes.add(keys[~is_turn], bits[~is_turn], head - self._seq)
        self._seq = max(self._seq, head)


class _Table:
    """Sketches, with a contiguous array for each of their 64-bit words."""

    def __init__(self, width: int) -> None:
        self._count = 0
        self._keys: Ints = np.zeros(0, np.uint32)
        self._words: Ints = np.zeros((width, 0), np.uint64)

    def add(self, keys: Ints, bits: Ints, expected: int) -> None:
        """Append sketches. If it must grow, it makes room for `expected`: untouched room costs no RAM."""
        start, end = self._count, self._count + len(keys)
        if end > len(self._keys):
            room = max(end, start + expected)
            self._keys, self._words = grown(self._keys[:start], room), grown(self._words[:, :start], room)
        self._keys[start:end], self._words[:, start:end] = keys, bits.T
        self._count = end

    def nearest(self, signs: Ints, eligible: Mask, count: int) -> tuple[Ints, Ints]:
        """Return the keys and distances of the nearest sketches of eligible memories, nearest first."""
        keys, words = self._keys[: self._count], self._words[:, : self._count]
        step = 1 + self._count // SAMPLE
        sampled = eligible[keys[::step]]
        if np.count_nonzero(sampled) < len(sampled) // 8:  # then picking them out costs less than it saves
            rows: Ints = np.flatnonzero(eligible[keys])
            keys, words, step = keys[rows], words[:, rows], 1
            sampled = np.ones(len(rows), bool)
        if len(keys) > FIRST_PASS_FROM:
            # Half of the bits are enough to rule out nearly all.
            half = (len(signs) + 1) // 2
            by_half = _hamming(words[:half], signs[:half])
            rows = _closest(by_half, sampled, step, FIRST_PASS_FACTOR * count)
            other_half = np.array([column.take(rows) for column in words[half:]]).reshape(-1, len(rows))
            distances: Ints = by_half[rows] + _hamming(other_half, signs[half:])
            keys, step = keys[rows], 1
            sampled = eligible[keys]
        else:
            distances = _hamming(words, signs)
        within = _closest(distances, sampled, step, 3 * count)
        within = within[eligible[keys[within]]]
        closest = within[distances[within].argsort(kind="stable")[:count]]
        return keys[closest], distances[closest]


def _closest(distances: Ints, sampled: Mask, step: int, count: int) -> Ints:
    """Return the rows within the distance that has about `count` eligible ones, which saves a sort.

    `sampled` tells for every `step`th row whether it is eligible.
    """
    closer_than = np.bincount(distances[::step][sampled], minlength=1).cumsum() * step
    return np.flatnonzero(distances <= int(closer_than.searchsorted(count)))


def _words_for(dimensions: int) -> int:
    """Return how many 64-bit words a sketch takes."""
    return math.ceil(dimensions / 64)


def _signs(matrix: Floats) -> Ints:
    """Return the sign of each dimension, packed into 64-bit words."""
    padded = np.zeros((len(matrix), 64 * _words_for(matrix.shape[1])), bool)
    padded[:, : matrix.shape[1]] = matrix > 0
    return np.packbits(padded, axis=1).view("<u8")


def _hamming(words: Ints, query: Ints) -> Ints:
    """Return the number of bits in which each sketch differs from the query."""
    distances = np.zeros(words.shape[1], np.uint16)
    for start in range(0, words.shape[1], SCAN_CHUNK):
        chunk = slice(start, start + SCAN_CHUNK)
        for column, word in zip(words, query, strict=True):
            distances[chunk] += np.bitwise_count(column[chunk] ^ word)
    return distances
