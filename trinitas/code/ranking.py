"""Rank what a check has marked below what it has not."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

PLACES_LOST = 3
"""A doubtful memory may still be the only answer, so it must stay in sight."""


def demoted(ranked: Sequence[T], is_doubtful: Callable[[T], object]) -> list[T]:
    """Return a ranking in which each doubtful item has fallen behind the next few sound ones."""
    sound_before = 0
    keys = []
    for item in ranked:
        if is_doubtful(item):
            keys.append((sound_before + PLACES_LOST, 0))
        else:
            keys.append((sound_before, 1))
            sound_before += 1
    return [ranked[place] for place in sorted(range(len(ranked)), key=keys.__getitem__)]
