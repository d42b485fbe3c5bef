"""Put texts together as Markdown, so that no list or code in one of them takes in the next."""

import itertools
import re
from collections.abc import Sequence

from trinitas.text import structure

_OPENS_A_BLOCK = re.compile(rf"(?:{structure.FENCE_MARK}|[-*+|] |1[.)] |#+ ).*\n")


def labelled(label: str, text: str) -> str:
    """Return a text after its label: on the same line, unless it opens with code, a list or the like."""
    return f"{label}\n{text}" if _OPENS_A_BLOCK.match(text) else f"{label} {text}"


def bullet(text: str) -> str:
    """Return a text as an item of a list, with all its lines inside that item."""
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


def joined(texts: Sequence[str], separator: str) -> str:
    """Join texts by a separator, or by an empty line after one that has several lines."""
    pieces = list(texts[:1])
    for before, text in itertools.pairwise(texts):
        pieces += [f"{_closing_fence(before)}\n\n" if "\n" in before else separator, text]
    return "".join(pieces)


def _closing_fence(text: str) -> str:
    """Return the line that closes a text's last block of code if that is left open, as by a cut."""
    last = structure.parts(f"{text}\n\nnext")[-1]
    fence = re.match(r" *(```+|~~~+)", last.text)
    return f"\n{fence[1]}" if last.code is not None and fence else ""
