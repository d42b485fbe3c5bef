"""Find the parts of a text by which a repeat of it can be recognised.

A text is reduced to its words, without case, accents, punctuation or escapes. Its *terms* are its rare words,
its numbers and its phrases, each written without spaces. Another text repeats it if one of that text's
`pieces` is such a term. So `12 Elm-Street`, `12%20elm%20street` and `12ElmStreet` all repeat each other.

`common_words.txt` has the words that are not rare: those that many of Python's modules and well-known
packages use in lower case, and some more from conversations about code.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from trinitas.text.words import STOP_WORDS, UNSPACED

LONGEST_TERM = 40
SHORTEST_PHRASE_BYTES = 6
"""That is two characters of Chinese."""
SHORTEST_PART = 5
"""Of a term that is found at the start or the end of a longer word, as in `-psecret`."""
LONG_WORD = 12
"""Of a longer word or number, either end is a term too."""
MOST_LISTED = 8
_ESCAPE = r"\\u([0-9a-fA-F]{4})|\\[nrt]"
_INVISIBLE = "[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]"
_WORD = rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+"
_NAME = r"(?<=[a-z,] )[A-Z][a-z]{2,}"
_ENDING = r"(?:s|es|d|ed|ing|ly)$"


def terms(text: str, *, shortest: int, phrase: int = 0) -> set[str]:
    """Return a text's rare words and numbers of at least `shortest` characters, and its phrases.

    A phrase has `phrase` words, not counting such as "the". With 0 there are none.
    """
    plain = _plain(text)
    words = _words(plain)
    found = {word for word in set(words) if len(word) >= shortest and not is_common(word)}
    for word in [word for word in found if len(word) > LONG_WORD]:
        ends = (word[:8], word[-4:] if word.isdigit() else word[-8:])
        found.update(itertools.filterfalse(is_common, ends))
    for chunk in set(plain.split()):  # an address or a code, such as 10.0.3.7 or xK9-q2
        if re.search(r"\d", chunk) and len(joined := "".join(_words(chunk))) > shortest:
            found.add(joined)
    if phrase:
        found.update(_phrases(words, phrase))
    return {term for term in found if len(term) <= LONGEST_TERM}


def terms_of_secret(text: str) -> set[str]:
    """Return the terms of a text of which every part matters. It is one itself, however common or short."""
    plain = _plain(text)
    words = _words(plain)
    telling = [word for word in words if word not in STOP_WORDS]
    found = terms(text, shortest=3, phrase=2) | {name.lower() for name in re.findall(_NAME, plain)}
    found |= {"".join(words), "".join(telling)} if telling else set()
    return {term for term in found - STOP_WORDS if 1 < len(term) <= LONGEST_TERM}


def vocabulary(text: str) -> set[str]:
    """Return all of a text's words, with the terms that short phrases of it would have."""
    return {*_words(_plain(text))} | terms(text, shortest=3, phrase=2) | terms(text, shortest=3, phrase=3)


def pieces(text: str) -> Iterator[str]:
    """Yield all in a text that could be a term: each run of words, and the starts and ends of rare ones."""
    # A backslash may be an escape or part of a path.
    for plain in {_plain(text), _plain(text.replace("\\", " "))} if "\\" in text else {_plain(text)}:
        words = _words(plain)
        for start in range(len(words)):
            run = ""
            for word in words[start : start + LONGEST_TERM]:
                run += word
                if len(run) > LONGEST_TERM:
                    break
                yield run
        for word in itertools.filterfalse(is_common, set(words)):
            for length in range(SHORTEST_PART, min(len(word), LONGEST_TERM + 1)):
                yield word[:length]
                yield word[-length:]


def as_written(term: str, text: str) -> str:
    """Return the words of a text that have a term, such as `GitHub` for `hub`. Failing that, the term."""
    spaced = r"[\W_]{0,3}".join(map(re.escape, term))
    matches = re.finditer(rf"(?i)\w{{0,20}}?{spaced}\w{{0,20}}", text)
    return next((match[0] for match in matches if term in pieces(match[0])), term)


def listed(found: Iterable[str], text: str) -> str:
    """Return the shortest of some terms as a text has them, for a message."""
    shortest = sorted(set(found), key=lambda term: (len(term), term))[:MOST_LISTED]
    return ", ".join(dict.fromkeys(as_written(term, text) for term in shortest))


def _plain(text: str) -> str:
    """Return a text without its escapes and accents."""
    import html  # slow to import

    text = re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), unquote(unquote(text)))
    text = re.sub(_ESCAPE, lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub(_INVISIBLE, "", unicodedata.normalize("NFKD", text)))


def _words(plain: str) -> list[str]:
    return re.findall(_WORD, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def _phrases(words: list[str], length: int) -> Iterator[str]:
    for start, first in enumerate(words):
        if first in STOP_WORDS:
            continue
        run, counted = "", 0
        for word in words[start : start + LONGEST_TERM]:
            run += word
            counted += word not in STOP_WORDS
            if counted >= length and len(run.encode()) >= SHORTEST_PHRASE_BYTES:
                yield run
                break


def is_common(word: str) -> bool:
    """Return whether a word in lower case comes up in ordinary talk about code."""
    common, stem = _common_words(), re.sub(_ENDING, "", word)
    return word in common or (len(stem) > 3 and stem in common)


@functools.cache
def _common_words() -> frozenset[str]:
    return STOP_WORDS.union(Path(__file__).with_name("common_words.txt").read_text("ascii").split())
