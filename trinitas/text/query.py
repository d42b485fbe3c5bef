"""Parse a query as people type it. Nothing in it is syntax, except that double quotes mark a phrase."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from trinitas.records import Record
from trinitas.text import languages, word_forms, words
from trinitas.text.languages import Language
from trinitas.text.periods import Period, periods

LONGEST_QUERY = 2000
MOST_TERMS = 48
LONGEST_SHOWN = 60
MOST_SUBJECT_TERMS = 24
SHORTEST_HASH = 7
HEX_WORD = r"(?<![\w-])[0-9a-f]{7,64}(?![\w-])"
_UUID = r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"

# What people say to an agent whatever the subject is.
_FILLER_WORDS = """add ahead change check code continue file fix get go good help know let like look make need
    new now ok okay please right run see show sure tell thanks thing think try update use want way work write
    yes
    actually alright also bye carry cheers continue cool done great hello hey hi lgtm lot maybe nice perfect
    proceed sorry sound still yeah yep"""

_PHRASE = re.compile(r'["“„]([^"“”„]+)["”“]')
_EVERYDAY_NUMBER = re.compile(r"\d\d?|(19|20)\d\d|\d+(st|nd|rd|th|s)")
_SIGN_OF_CODE = re.compile(r"[a-z][A-Z]|\w[_./]\w|[+#]$|\d|^[A-Z]{6,}$")


class Term(NamedTuple):
    """One word or phrase to look up."""

    shown: str
    """As the user typed it."""
    parts: tuple[str, ...]
    """One term of the index, or several for a phrase."""
    exact: bool
    """True for a quoted phrase or a name from code. Whoever types one means just that."""
    fragments: tuple[str, ...] = ()
    """What finds the word's other forms. See `word_forms`."""
    words: tuple[str, ...] = ()
    """The terms of the words that a name is made of."""

    @property
    def is_quoted(self) -> bool:
        """Whether it is a phrase in quotes."""
        return self.shown.startswith('"')

    @property
    def is_specific(self) -> bool:
        """Whether it singles one thing out, as a name from code, a quoted phrase or a number does."""
        return self.exact or self.parts[0].isdigit()


class Query(msgspec.Struct, frozen=True):
    """A parsed query."""

    text: str
    terms: list[Term]
    periods: list[Period]
    speakers: list[int]
    """The code that each word would have as a speaker's name."""
    language: Language
    unindexed: dict[int, list[int]] = {}
    """By key, how often each term is in a text that is searched in place of a memory's indexed one."""
    shown: Mapping[int, Record | None] = {}
    """The `Transaction.shown` of whoever asks."""

    def counts_in(self, text: str) -> list[int]:
        """Return how often a text has each term. A phrase counts as often as its rarest word."""
        counts = Counter(words.terms(text))
        return [min(counts[part] for part in term.parts) for term in self.terms]

    def with_texts(self, texts: Iterable[tuple[int, str]]) -> "Query":
        """Return a query for which the memories with these keys have these texts."""
        counts = {key: self.counts_in(text) for key, text in texts}
        return msgspec.structs.replace(self, unindexed=counts | self.unindexed)


def parse(text: str, now: datetime) -> Query:
    """Parse a query. `now` is the time that "yesterday" is counted from."""
    text = text.strip()[:LONGEST_QUERY]
    language = languages.guess(text)
    tokens = [token for token in words.tokens(text) if token.parts]
    content_words = [token for token in tokens if not _is_stop_word(token, language)]

    terms = {term.parts: term for term in _phrases(text)}
    for token in content_words or tokens:
        for term in _terms_of(token, language):
            terms.setdefault(term.parts, term)
    return Query(
        text=text,
        terms=list(terms.values())[:MOST_TERMS],
        periods=periods(text, now),
        speakers=list({words.speaker_code(token.parts[0]) for token in content_words}),
        language=language,
    )


def parse_subject(text: str, now: datetime) -> Query:
    """As `parse`, for a prompt or a note: only the terms that say what it is about are kept."""
    query = parse(text, now)

    def is_filler(term: Term) -> bool:
        return term.parts[0] in _filler() or term.shown.lower() in words.STOP_WORDS

    terms = [term for term in query.terms if term.exact or not is_filler(term)]
    return msgspec.structs.replace(query, terms=terms[:MOST_SUBJECT_TERMS])


def is_hash(word: str) -> bool:
    """Return whether a word is a hash or a UUID, and not a number or a word that has only those letters."""
    is_hex = re.fullmatch(HEX_WORD, word.lower()) and not (word.isdigit() or word.isalpha())
    return bool(is_hex or re.fullmatch(_UUID, word))


def without_hashes(text: str) -> str:
    """Return a query as a model should read it. To a model, any hash looks much like any other."""
    return re.sub(r"[\w-]{7,}", lambda word: "" if is_hash(word[0]) else word[0], text)


def count_subject_words(text: str) -> int:
    """Return how many different words of a text say what it is about."""
    return len(words.significant_terms(text) - _filler())


@functools.cache
def _filler() -> set[str]:
    return words.significant_terms(_FILLER_WORDS)


def _is_stop_word(token: words.Token, language: Language) -> bool:
    """Whether a token is too common in the query's language to be worth looking up."""
    word = token.text.lower()
    if token.whole:
        return False
    return word in words.STOP_WORDS or (language is Language.OTHER and word in languages.OTHER_STOP_WORDS)


def _phrases(text: str) -> Iterator[Term]:
    """Yield a term for each quoted phrase."""
    for phrase in _PHRASE.findall(text):
        parts = tuple(part for token in words.tokens(phrase) for part in token.parts)
        if parts:
            yield Term(f'"{phrase[:LONGEST_SHOWN]}"', parts, exact=True)


def _terms_of(token: words.Token, language: Language) -> Iterator[Term]:
    """Yield a term for a token as a whole, and one for each of its parts."""
    is_code = _is_code(token.text)
    if token.whole:
        yield Term(token.text[:LONGEST_SHOWN], (token.whole,), is_code, words=token.parts)
    if token.whole and is_hash(token.text):  # its pieces would match by chance
        return
    for part in token.parts:
        if token.whole and part in words.STOP_WORDS:
            continue
        fragments = () if is_code else word_forms.to_search(token, part, language)
        yield Term(_as_typed(token, part), (part,), is_code and not token.whole, fragments)


def _as_typed(token: words.Token, part: str) -> str:
    """Return the word of a token that a stem came from, or else the stem."""
    if len(token.parts) == 1:
        return token.text[:LONGEST_SHOWN]
    if not (part.isascii() and part.isalpha()):
        return part
    # A stem's last letter may not be in the word: "studies" becomes "studi".
    typed = re.search(f"{part[:-1] or part}[a-z]*", token.text.lower())
    return typed[0] if typed else part


def _is_code(text: str) -> bool:
    """True of `getUserById`, `a/b`, `POL-358` and `ECONNRESET`; not of `well-known`, `8th` or `2023`."""
    return bool(_SIGN_OF_CODE.search(text)) and not _EVERYDAY_NUMBER.fullmatch(text)
