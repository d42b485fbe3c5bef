"""What the rules share: the mask, patterns that compile late, and placeholders."""

import re
from collections.abc import Iterable
from typing import Any, cast

Span = tuple[int, int]

MASK_START = "[REDACTED:"


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, method)
        return method


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """A pattern that is compiled on first use. Most text needs few, and a hook has no time for the rest."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))


_PLACEHOLDER = lazy_pattern(
    r"""\[REDACTED
    | \$[{(A-Z_a-z]+[})]?$ | \$[{(]  # a shell variable or command
    | <.*>$ | \{.*\}$ | %\(?\w*\)?s$  # a slot in a template
    | [*x.…•]+$ | (?i:your[_ -])
    """,
    re.VERBOSE,
)


def is_placeholder(value: str) -> bool:
    """Whether `value` only stands for a secret, as `${DB_PASSWORD}`, `<token>` and `****` do."""
    return bool(_PLACEHOLDER.match(value))


def mask(kind: str) -> str:
    """The text that replaces a secret of this kind."""
    return f"{MASK_START}{kind}]"


def mask_spans(text: str, spans: Iterable[Span], kind: str) -> str:
    """Replace each span with a mask. The spans come in order, and those that overlap share one."""
    pieces: list[str] = []
    position = 0
    for start, end in spans:
        if start >= position:
            pieces += text[position:start], mask(kind)
        position = max(position, end)
    return "".join(pieces) + text[position:]
