"""Names and helpers for the numpy arrays that search works on."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def grown(array: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """The array, with room for at least `size` along its last axis. New places are zero."""
    if array.shape[-1] >= size:
        return array
    larger = np.zeros((*array.shape[:-1], size + size // 8 + 1024), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


def top(scores: Floats, count: int) -> Ints:
    """The places of the highest scores, in no order."""
    return np.argpartition(scores, -count)[-count:] if len(scores) > count else np.arange(len(scores))


def places(keys: Ints, size: int) -> Callable[[Ints], Ints]:
    """A function that tells where other keys, all below `size`, are in `keys`; or -1."""
    table = np.zeros(size, np.int32)  # untouched zeros cost nothing
    table[keys] = np.arange(1, len(keys) + 1)
    return lambda wanted: table[wanted] - 1


def runs(values: Ints) -> tuple[Ints, Ints]:
    """The value and the length of each run of equal values."""
    is_edge = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return values[edges[:-1]], edges[1:] - edges[:-1]


def unit(vectors: Floats) -> Floats:
    """The vectors, scaled to length 1."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
