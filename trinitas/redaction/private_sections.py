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
    sections = _find(text)
    if not sections:
        return text
    kept, position = [], 0
    for start, end in sections:
        kept.append(text[position:start])
        position = end
    return "".join([*kept, text[position:]]).strip()


def hidden(text: str) -> list[str]:
    """Return what `strip` takes out: the text of each private section, without its tags."""
    parts = (re.sub(_TAG, " ", text[start:end]).strip() for start, end in _find(text))
    return [part for part in parts if part]


def _find(text: str) -> list[tuple[int, int]]:
    """Where the outermost sections start and end."""
    if "<" not in text:
        return []
    found: list[tuple[int, int]] = []
    unclosed: list[int] = []
    for tag in re.finditer(_TAG, text):
        if not tag[1]:
            unclosed.append(tag.start())
        elif unclosed:
            found.append((unclosed.pop(), tag.end()))
    for start in unclosed:
        if not re.match(_LOOKS_LIKE_CODE, text[max(start - 1, 0) : start]):
            found.append((start, len(text)))
    outermost: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if not outermost or start >= outermost[-1][1]:
            outermost.append((start, end))
    return outermost


def strip_json(value: Any) -> Any:
    """Apply `strip` to every string in a JSON value, including the keys."""
    if isinstance(value, str):
        return strip(value)
    if isinstance(value, dict):
        return {strip_json(key): strip_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [strip_json(inner) for inner in value]
    return value
