"""A query as people type it. Nothing in it is syntax, except that double quotes mark a phrase."""

import re
from datetime import datetime
from typing import NamedTuple

import msgspec

from trinitas.search import words
from trinitas.search.indexing import speaker_code
from trinitas.search.periods import Period, periods

LONGEST_QUERY = 2000
MOST_TERMS = 48

_PHRASE = re.compile(r'["“„]([^"“”„]+)["”“]')
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(what|which) (year|month|day|date|time)\b", re.IGNORECASE)


class Term(NamedTuple):
    shown: str
    """As the user typed it."""
    parts: tuple[str, ...]
    """One term of the index, or several for a phrase."""
    exact: bool
    """A quoted phrase or a name from code. Whoever types one means just that."""


class Query(msgspec.Struct, frozen=True):
    text: str
    terms: list[Term]
    periods: list[Period]
    speakers: dict[int, str]
    """The code that each word would have as a speaker's name."""
    asks_when: bool
    is_latin: bool


def parse(text: str, now: datetime) -> Query:
    text = text.strip()[:LONGEST_QUERY]
    tokens = [token for token in words.tokens(text) if token.parts]
    telling = [token for token in tokens if token.whole or token.text.lower() not in words.STOP_WORDS]
    terms: dict[tuple[str, ...], Term] = {}
    for phrase in _PHRASE.findall(text):
        if parts := tuple(part for token in words.tokens(phrase) for part in token.parts):
            terms[parts] = Term(f'"{phrase[:60]}"', parts, exact=True)
    for token in telling or tokens:
        if token.whole:
            terms.setdefault((token.whole,), Term(token.text[:60], (token.whole,), _is_code(token.text)))
        for part in token.parts:
            if not (token.whole and part in words.STOP_WORDS):
                exact = not token.whole and _is_code(token.text)
                terms.setdefault((part,), Term(_shown(token, part), (part,), exact))
    return Query(
        text=text,
        terms=list(terms.values())[:MOST_TERMS],
        periods=periods(text, now),
        speakers={speaker_code(token.parts[0]): token.text for token in telling},
        asks_when=bool(_ASKS_WHEN.search(text)),
        is_latin=words.is_latin(text),
    )


def _shown(token: words.Token, part: str) -> str:
    if len(token.parts) == 1:
        return token.text[:60]
    typed = re.search(re.escape(part[:-1] or part) + "[a-z]*", token.text.lower())
    return typed[0] if typed and part.isascii() and part.isalpha() else part


def _is_code(text: str) -> bool:
    """True of `getUserById`, `a/b`, `POL-358` and `ECONNRESET`; not of `well-known`, `8th` or `2023`."""
    if re.fullmatch(r"\d\d?|(19|20)\d\d|\d+(st|nd|rd|th|s)", text):
        return False
    return bool(re.search(r"[a-z][A-Z]|\w[_./]\w|[+#]$|\d|^[A-Z]{6,}$", text))
