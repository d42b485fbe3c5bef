"""What the rules share: the mask, and placeholders."""

import re
from collections.abc import Iterable
from typing import NamedTuple

Span = tuple[int, int]

MASK_START = "[REDACTED:"

_PLACEHOLDER = r"""(?x)\[REDACTED
    | \$[{(A-Z_a-z]+[})]?$ | \$[{(]  # a shell variable or command
    | \$(?:[A-Z][A-Z\d]*_\w+ | [a-z\d_]+_(?:password|token|secret|key))$  # one with digits
    | [a-z]{2,10}[_-][xX]{4,}$  # the shape of a key
    | <.*>$ | \{.*\}$ | %\(?\w*\)?s$  # a slot in a template
    | [*x.…•]+$ | (?i:your[_ -])
    """


class Secret(NamedTuple):
    """Where a secret stands in a text, and its kind."""

    start: int
    end: int
    kind: str


def is_placeholder(value: str) -> bool:
    """Whether `value` only stands for a secret, as `${DB_PASSWORD}`, `<token>` and `****` do."""
    return bool(re.match(_PLACEHOLDER, value))


def mask(kind: str) -> str:
    """The text that replaces a secret of this kind."""
    return f"{MASK_START}{kind}]"


def replace(text: str, secrets: Iterable[Secret]) -> str:
    """Replace each secret with a mask. Those that overlap share one."""
    pieces: list[str] = []
    position = 0
    for start, end, kind in sorted(secrets):
        if start >= position:
            pieces += text[position:start], mask(kind)
        position = max(position, end)
    return "".join(pieces) + text[position:]
