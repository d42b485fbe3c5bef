"""The pieces of a memory by which its repeats are recognised, and the look-up of what else has them.

Phrases are cut from the keyword index's own terms, so that the index can find them in a store of any size.
"""

import functools
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from trinitas.memory.layers import LAYERS
from trinitas.records import Record
from trinitas.store import memories, namespaces, passages
from trinitas.store.database import Transaction
from trinitas.text import distinctive, words

PHRASE_WORDS = 6
AGENTS_PHRASE_WORDS = 12
"""An agent says much in the same words each time."""
LEAST_SUBJECT_WORDS = 3
SHORTEST_RARE_WORD = 4
MOST_HOLDERS = 500
BY_A_MODEL = ("review", "conclusion", "summary", *LAYERS)
_IDENTIFIER = r"\d{6}|[^\W\d_]{3}[-_]?(?!19|20)\d{4}|(?=\w*\d\w*\d)(?=\w*[^\W\d_]{2})\w{10}"
_ADDRESS = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+"

Terms = tuple[str, ...]
"""Words in a row, as the keyword index has them."""


class Clue(NamedTuple):
    """A piece of a memory. An identifier is such as `ACME-7731`, or an email address."""

    kind: Literal["word", "phrase", "identifier"]
    terms: Terms


def of(record: Record) -> list[Clue]:
    """Return a memory's phrases, its rare words and, if it was kept on purpose, its identifiers."""
    found = [Clue("phrase", joined(row)) for row in phrases(record)]
    found += [Clue("word", terms) for terms in rare_words(record.content)]
    if is_kept_on_purpose(record):
        tokens = words.tokens(record.content)
        found += [Clue("identifier", one.parts) for one in tokens if re.search(_IDENTIFIER, one.text[:200])]
        found += [Clue("identifier", terms_of(address)) for address in re.findall(_ADDRESS, record.content)]
    return [clue for clue in dict.fromkeys(found) if clue.terms]


def rare_words(text: str) -> list[Terms]:
    """Return the words and numbers of a text that are not in everyday use."""
    return [terms_of(word) for word in sorted(distinctive.terms(text, shortest=SHORTEST_RARE_WORD))]


def phrases(record: Record) -> list[list[Terms]]:
    """Return each run of a memory's words that says enough, or the whole of a short note."""
    its_words = words_of(record.content)
    length = phrase_length(record)
    if record.is_curated and LEAST_SUBJECT_WORDS <= len(its_words) < length:
        return [its_words]
    stop_terms = _stop_terms()
    return [
        row
        for row in rows(its_words, length)
        if sum(not stop_terms.issuperset(word) for word in row) >= LEAST_SUBJECT_WORDS
    ]


def phrase_length(record: Record) -> int:
    return PHRASE_WORDS if record.is_curated or record.role == "user" else AGENTS_PHRASE_WORDS


def words_of(text: str) -> list[Terms]:
    """Return the terms of each word. A path is one word. In a script without spaces, each term is."""
    found: list[Terms] = []
    for token in words.tokens(text):
        found += [(part,) for part in token.parts] if words.is_unspaced(token.text) else [token.parts]
    return found


def rows(some_words: list[Terms], length: int) -> Iterator[list[Terms]]:
    """Yield each run of so many words."""
    return (some_words[start : start + length] for start in range(len(some_words) - length + 1))


def joined(row: list[Terms]) -> Terms:
    return tuple(term for word in row for term in word)


def terms_of(text: str) -> Terms:
    return tuple(words.terms_of(words.tokens(text))[0])


@functools.cache
def _stop_terms() -> frozenset[str]:
    return frozenset(terms_of(" ".join(words.STOP_WORDS)))


def is_kept_on_purpose(record: Record) -> bool:
    """Return whether a memory is a prompt or a note. Only the user may choose to forget those."""
    return record.role == "user" or (record.is_curated and record.type not in BY_A_MODEL)


class Index:
    """Finds the memories of some namespaces that have a clue, leaving out those that are `gone`."""

    def __init__(self, tx: Transaction, within: list[str], gone: Collection[int] = ()) -> None:
        self._tx, self._gone = tx, gone
        self._namespaces = namespaces.numbers(tx, within) or []
        self._records: dict[int, Record] = {}

    def holders(self, terms: Terms) -> list[Record]:
        """Return them without their text."""
        ids = self._tx.keywords.keys_with(terms, self._namespaces, MOST_HOLDERS)
        keys = [key for key in dict.fromkeys(id % passages.STEP for id in ids) if key not in self._gone]
        for key in keys:
            if key not in self._records:
                for record in memories.by_keys(self._tx, [key]):  # one at a time, since each may be large
                    record.content = ""
                    self._records[key] = record
        return [self._records[key] for key in keys if key in self._records]
