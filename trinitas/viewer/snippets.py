"""Complete the word that is being typed, and mark a query's words in a text."""

import re

from trinitas.search import words
from trinitas.store import namespaces
from trinitas.store.database import Transaction

COMPLETIONS = 3
LONGEST_ENDING = 4
_WORD = re.compile(r"\w+")

Parts = list[tuple[str, bool]]
"""Pieces of a text, each with whether it matched. The page need not count characters, or parse markup."""


def completed(tx: Transaction, query: str, within: tuple[str, ...] | None) -> str:
    """The query, with what its last word may become if that is no word of the store yet."""
    typed = re.search(r"(?<![\w\"./-])[^\W_]{2,40}$", query)
    terms = words.terms(typed[0]) if typed else []
    if not typed or len(terms) != 1:
        return query
    numbers = namespaces.numbers(tx, within)
    if len(tx.keywords.newest_with(terms, numbers, 1)):
        return query
    start = words.fold(typed[0])
    found = tx.keywords.terms_starting(start, numbers, COMPLETIONS)
    # The index holds stems, and "approva" has gone past the end of "approv".
    stems = (start[:end] for end in range(len(start) - 1, max(len(start) - LONGEST_ENDING, 4) - 1, -1))
    found = found or [stem for stem in stems if len(tx.keywords.newest_with([stem], numbers, 1))][:1]
    return " ".join([query[: typed.start()], *found]) if found else query


def marked(text: str, query: str) -> Parts:
    """Split a text at the words that it shares with a query."""
    wanted = words.significant_terms(query)
    parts: Parts = []
    place = 0
    for word in _WORD.finditer(text) if wanted else ():
        if not wanted.isdisjoint(words.terms(word[0])):
            parts += [(text[place : word.start()], False), (word[0], True)]
            place = word.end()
    return [*parts, (text[place:], False)]
