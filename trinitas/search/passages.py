"""Cut long text into passages, so that a vector stands for one thought and a hit can show its best part."""

import re

from trinitas.records import Record

PASSAGE_BYTES = 500
"""About 110 tokens of English. Bytes, because scripts that need more of them also need more tokens."""

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s|[。！？\n]", r"\s")]

Span = tuple[int, int]


def spans(text: str) -> list[Span]:
    if len(text) <= PASSAGE_BYTES and text.isascii():
        return [(0, len(text))]
    found = []
    start = 0
    while start < len(text):
        window = text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore")
        end = start + len(window)
        if end < len(text):
            end = start + _last_break(window)
        if not text[start:end].isspace():
            found.append((start, end))
        start = end
    return found or [(0, len(text))]


def to_embed(record: Record) -> list[str]:
    """Each passage, after the speaker or title that gives it its context."""
    label = (record.speaker or record.title or "")[:120]
    prefix = f"{label}: " if label and not record.content.startswith(label) else ""
    return [prefix + record.content[start:end] for start, end in spans(record.content)]


def _last_break(window: str) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(window, len(window) // 3)]:
            return ends[-1]
    return len(window)
