"""Cut long text into passages, so that a vector stands for one thought and a hit can show its best part."""

import bisect
import re
from collections.abc import Sequence

from trinitas.records import Record
from trinitas.text import words
from trinitas.text.query import Query, Term

PASSAGE_BYTES = 500
"""About 110 tokens of English. Bytes, because scripts that need more of them also need more tokens."""

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"[.!?]\s|[。！？\n]", r"\s")]

# A comment in code looks like a heading of the first level, but seldom follows a blank line.
_HEADING = re.compile(r"(?:(?:\A|(?<=\n\n))#|(?<=\n)##)#{0,5} +(\S[^\n]{0,120})")
_LEAST_BEFORE_HEADING = 30

Span = tuple[int, int]


def spans(text: str, limit: int | None = None) -> list[Span]:
    """Return the start and end of each passage, or of the first `limit`. A heading opens a new one.

    The keyword index and the vectors both number passages by this, so a change needs both rebuilt.
    """
    if len(text) <= PASSAGE_BYTES and text.isascii() and "\n#" not in text:
        return [(0, len(text))]
    found: list[Span] = []
    start = 0
    while start < len(text) and len(found) != limit:
        window = text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore")
        end = start + len(window)
        heading = _HEADING.search(window, _LEAST_BEFORE_HEADING) if "\n#" in window else None
        if heading:
            end = start + heading.start()
        elif end < len(text):
            end = start + _last_break(window)
        if not text[start:end].isspace():
            found.append((start, end))
        start = end
    return found or [(0, len(text))]


def headings_over(text: str, starts: Sequence[int]) -> list[str]:
    """Return the heading that each of these places stands under, or "" where there is none."""
    headings = list(_HEADING.finditer(text)) if "# " in text else []
    places = (bisect.bisect_right(headings, start, key=re.Match.start) for start in starts)
    return [headings[place - 1][1].strip("# ") if place else "" for place in places]


def to_embed(record: Record) -> list[str]:
    """Return each passage, after the speaker or title and the heading that give it its context."""
    label = (record.speaker or record.title or "")[:120]
    prefix = f"{label}: " if label and not record.content.startswith(label) else ""
    cuts = spans(record.content)
    headings = headings_over(record.content, [start for start, _ in cuts])
    texts = []
    for (start, end), heading in zip(cuts, headings, strict=True):
        text = record.content[start:end]
        is_new = heading and heading != label and not text.startswith("#")
        texts.append(f"{prefix}{heading}: {text}" if is_new else prefix + text)
    return texts


def best_for(content: str, query: Query) -> Span:
    """Return the passage with most of the query's rarer words. This needs neither an index nor numpy."""
    cuts = spans(content)
    if len(cuts) == 1:
        return cuts[0]
    texts = [words.fold(content[start:end]) for start, end in cuts]
    scores = [0.0] * len(cuts)
    needles = list(map(_needle, query.terms)) or [(query.text, 1)]  # a query of signs has no terms
    for needle, weight in needles:
        holders = [number for number, text in enumerate(texts) if needle in text]
        for number in holders:
            scores[number] += weight / len(holders) ** 0.5
    return cuts[scores.index(max(scores))]


def _needle(term: Term) -> tuple[str, float]:
    """Return the text that shows that a passage has a term, and what that is worth."""
    if term.exact:
        return words.fold(term.shown.strip('"')), 3
    # A stem's last letter may not be in the word: "studies" and "study" both become "studi".
    return term.parts[0].removesuffix("i"), 1


def _last_break(window: str) -> int:
    """Return where to cut: after the last paragraph, or else sentence, or else word."""
    for pattern in _BREAKS:
        ends = [found.end() for found in pattern.finditer(window, len(window) // 3)]
        if ends:
            return ends[-1]
    return len(window)
