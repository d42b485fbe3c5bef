"""Complete the word that is being typed, and highlight a query's words in a text."""

import re

from trinitas.store import namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.text import words

MAX_COMPLETIONS = 3
MAX_SUFFIX_LENGTH = 4
MIN_STEM_LENGTH = 4
CHARACTERS_BEFORE_A_MATCH = 70
_WORD = re.compile(r"\w+")
_LAST_WORD = re.compile(r"(?<![\w\"./-])[^\W_]{2,40}$")

Parts = list[tuple[str, bool]]
"""Pieces of a text, each with whether it matched. So the page needs no offsets and parses no markup."""


def complete(tx: Transaction, query: str, within: Namespaces) -> list[str]:
    """Return what a query's last word may be the start of. There is nothing if it is in the index itself."""
    last_word = _LAST_WORD.search(query)
    terms = words.terms(last_word[0]) if last_word else []
    if not last_word or len(terms) != 1:
        return []
    numbers = namespaces.numbers(tx, within)
    if len(tx.keywords.newest_with(terms, numbers, 1)):
        return []

    prefix = words.fold(last_word[0])
    if completions := tx.keywords.terms_starting(prefix, numbers, MAX_COMPLETIONS):
        return completions
    # The index holds stems, and the prefix may be longer than one: "approva" is indexed as "approv".
    shortest = max(len(prefix) - MAX_SUFFIX_LENGTH, MIN_STEM_LENGTH)
    for length in reversed(range(shortest, len(prefix))):
        if len(tx.keywords.newest_with([prefix[:length]], numbers, 1)):
            return [prefix[:length]]
    return []


def lead_in(text: str, query: str) -> int:
    """Return how much of a text to skip, so that its first matching word is in a card's first lines."""
    (before, _), *matches = highlight(text, query)
    if not matches or len(before) <= CHARACTERS_BEFORE_A_MATCH:
        return 0
    earliest = len(before) - CHARACTERS_BEFORE_A_MATCH
    gap = re.search(r"[\n.!?]\s", before[earliest:]) or re.search(r"\s", before[earliest:])
    return earliest + (gap.end() if gap else 0)


def highlight(text: str, query: str) -> Parts:
    """Split a text into the words that match a query and the pieces between them."""
    query_terms = words.significant_terms(query)
    if not query_terms:
        return [(text, False)]
    parts: Parts = []
    position = 0
    for word in _WORD.finditer(text):
        if not query_terms.isdisjoint(words.terms(word[0])):
            parts += [(text[position : word.start()], False), (word[0], True)]
            position = word.end()
    return [*parts, (text[position:], False)]
