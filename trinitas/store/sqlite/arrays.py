"""Read numbers that SQLite has joined with commas, which is many times faster than a row for each."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints

CHUNK_ROWS = 20_000
"""How many rows one statement joins or deletes, which bounds the memory and time that it takes."""


def from_commas(text: str | None) -> "Ints":
    """The numbers in a `group_concat`, which is NULL if there were none."""
    import numpy as np

    return np.fromstring(text or "", np.int64, sep=",")
