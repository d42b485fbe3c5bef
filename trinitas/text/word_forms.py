"""Match other forms of a word in any language, by the runs of letters that they share.

A word that may not be English is indexed by its fragments too: `kopie` by `^kop`, `kopi` and `opie`. Another
form of it has most of the same fragments, whether it differs by an ending, by a prefix or by being part of a
compound. That needs no dictionary, and no knowledge of which language it is.
"""

import functools
from collections.abc import Iterable

from trinitas.text import words
from trinitas.text.languages import Language

FRAGMENT_LETTERS = 4
ABJAD_FRAGMENT_LETTERS = 3
"""Hebrew and Arabic leave out most vowels, so their words are shorter."""
LONG_WORD = 8
LONGEST_WORD = 40

_ABJADS = range(0x0590, 0x0780)
# A term can hold no ASCII sign but "_", and no word starts with that.
_FRAGMENT_MARK, _START_MARK = "_", "0"


def to_index(tokens: Iterable[words.Token], language: Language) -> list[str]:
    """Return the fragments that a passage is indexed by, each once.

    Most text of no known language is English or code, so there only long words are worth the space.
    """
    shortest_ascii = {Language.OTHER: 0, Language.UNKNOWN: LONG_WORD, Language.ENGLISH: LONGEST_WORD + 1}
    shortest = shortest_ascii[language]
    found: list[str] = []
    for token in tokens:
        if token.text.isascii():
            if len(token.text) < shortest or (language is Language.UNKNOWN and token.whole):
                continue
        elif words.is_unspaced(token.text):
            continue
        for part in token.parts:
            found += fragments(part)
    return list(dict.fromkeys(found))


def to_search(token: words.Token, part: str, language: Language) -> tuple[str, ...]:
    """Return the fragments to look up for one part of a query's token."""
    if words.is_unspaced(token.text) or (token.text.isascii() and language is Language.ENGLISH):
        return ()
    return fragments(part)


@functools.lru_cache(maxsize=5000)
def fragments(term: str) -> tuple[str, ...]:
    """Return a term's fragments, from its start to its end. A number or a hash has none."""
    if len(term) > LONGEST_WORD or any(map(str.isdigit, term)):
        return ()
    size = ABJAD_FRAGMENT_LETTERS if ord(term[0]) in _ABJADS else FRAGMENT_LETTERS
    marked = _START_MARK + term
    runs = (marked[start : start + size] for start in range(len(marked) - size + 1))
    return tuple(_FRAGMENT_MARK + run for run in dict.fromkeys(runs))
