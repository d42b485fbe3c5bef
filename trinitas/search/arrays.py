"""Names and helpers for the numpy arrays that search works on."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def from_commas(text: str) -> Ints:
    return np.fromstring(text, np.int64, sep=",")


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


def places(keys: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` is in the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, found, -1)


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)
