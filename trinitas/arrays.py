"""Names and helpers for the numpy arrays that search works on."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def grown(array: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """Return the array, with room for at least `size` along its last axis. New places are zero."""
    if array.shape[-1] >= size:
        return array
    larger = np.zeros((*array.shape[:-1], size + size // 8 + 1024), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


def top(scores: Floats, count: int) -> Ints:
    """Return the places of the highest scores, in no order."""
    return scores.argpartition(-count)[-count:] if len(scores) > count else np.arange(len(scores))


def runs(values: Ints) -> tuple[Ints, Ints]:
    """Return the value and the length of each run of equal values."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return values[edges[:-1]], edges[1:] - edges[:-1]


def distinct(values: Ints) -> Ints:
    """Return the different values, in order. `np.unique` would import several more of numpy's modules."""
    return runs(np.sort(values))[0]


def is_among(values: Ints, others: Ints) -> Mask:
    """Return which of these values, none of them negative, are also in `others`."""
    ordered = np.sort(others)
    return np.append(ordered, -1)[ordered.searchsorted(values)] == values


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return the numbers of several ranges, one range after another."""
    ends = lengths.cumsum()
    total = int(ends[-1]) if len(ends) else 0
    return np.arange(total) + (starts - (ends - lengths)).repeat(lengths)


def highest_in_group(values: Floats, groups: Ints) -> Floats:
    """Return for each place the highest value in its group. Groups are numbered below `len(values)`."""
    highest = np.zeros_like(values)
    np.maximum.at(highest, groups, values)
    return highest[groups]


def relative(scores: Floats) -> Floats:
    """Return the scores as shares of the highest."""
    return scores / scores.max(initial=1e-9)


def unit(vectors: Floats | Ints) -> Floats:
    """Return the vectors, scaled to length 1."""
    floats = np.asarray(vectors, np.float32)
    return floats / np.maximum(np.sqrt(np.vecdot(floats, floats)), 1e-9)[..., None]
