"""Read JSON with comments and trailing commas, as editors allow it in their configs.

Both are replaced by spaces, so that `json` can do the parsing, and every position stays what it was.
"""

import json
import re
from typing import Any

EXTRAS = ("comments", "trailing commas")
"""What it allows beyond plain JSON."""

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
# Each pattern passes over long runs of what stays, and has what is to be blanked in its group.
_COMMENT = re.compile(rf'(?:[^"/]++|{_STRING})++|(//[^\r\n]*|/\*.*?\*/)|/\*.*', re.DOTALL)
_TRAILING_COMMA = re.compile(rf'(?:[^",]++|{_STRING}|,(?!\s*+[\]}}]))++|(,)', re.DOTALL)


def loads(text: str) -> Any:
    """Return the value in a text, or `{}` if there is none. Raise `ValueError` if it cannot be parsed."""
    blanked = plain(text)
    return json.loads(blanked) if blanked.strip() else {}


def plain(text: str) -> str:
    """Return a text with spaces in place of its comments and trailing commas."""
    return _TRAILING_COMMA.sub(_blanked, without_comments(text))


def without_comments(text: str) -> str:
    """Return a text with spaces in place of its comments."""
    return _COMMENT.sub(_blanked, text)


def comments(text: str) -> list[str]:
    """Return the comments in a text, with their slashes."""
    return list(filter(None, _COMMENT.findall(text)))


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]
