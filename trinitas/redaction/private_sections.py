"""Leave out whatever a user put between `<private>` and `</private>`."""

import re
from typing import Any

_TAG = r"(?i)<(/?)private(?:\s[^<>]{0,200})?>"
_LOOKS_LIKE_CODE = r"[A-Za-z0-9_`]"


def strip(text: str) -> str:
    """Return the text without its private sections.

    Sections may nest. One that is never closed hides the rest of the text, unless its tag follows an ASCII
    word or a backtick, as in `List<private>` or in a sentence about the tag.
    """
    if "<" not in text:
        return text
    hidden: list[tuple[int, int]] = []
    unclosed: list[int] = []
    for tag in re.finditer(_TAG, text):
        if not tag[1]:
            unclosed.append(tag.start())
        elif unclosed:
            hidden.append((unclosed.pop(), tag.end()))
    for start in unclosed:
        if not re.match(_LOOKS_LIKE_CODE, text[max(start - 1, 0) : start]):
            hidden.append((start, len(text)))
    if not hidden:
        return text

    kept, position = [], 0
    for start, end in sorted(hidden):
        kept.append(text[position:start])
        position = max(position, end)
    return "".join([*kept, text[position:]]).strip()


def strip_json(value: Any) -> Any:
    """Apply `strip` to every string in a JSON value, including the keys."""
    if isinstance(value, str):
        return strip(value)
    if isinstance(value, dict):
        return {strip_json(key): strip_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [strip_json(inner) for inner in value]
    return value
