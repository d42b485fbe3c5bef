"""Guess whether a text is English, from its script, its accents and its most common words.

Two things depend on the answer: the default embedding model reads only English, and only English has a
stemmer here. Which other language a text is in does not matter.
"""

import enum
import re

SAMPLE_CHARACTERS = 2000
LEAST_OTHER_SIGNS = 2
"""One is not enough: "MIT licence" and "café menu" are English."""
LEAST_PROSE_WORDS = 15
"""So many plain words with no English one among them are another language, whether or not we know it."""

# English words that are common in other languages too, and so prove nothing.
_SHARED_WORDS = frozenset("a an as at by do for i in is let me my no on so to was we will".split())
_ENGLISH_WORDS = frozenset(
    """about after all and any are be because been before but can could did does doesn't don't each from had
    have her his how i'm if into is it it's its not of only or our should than that the their them then there
    these they this those use used were what when where which while who why with would you your""".split()
)
OTHER_STOP_WORDS = frozenset(
    """der das den dem des ein eine einen einer und ist sind nicht mit von auf aus bei wir wird werden wurde
    wie wer welche welcher welches warum wann wo zu zum zur im nach sich auch noch kein keine oder
    ich muss kann
    le les une est sont pas dans pour avec sur nous vous qui que quel quelle pourquoi du au aux cette et
    el los las una para por con como cual cuando donde es se del al fue en de la lo su un
    uma dos nas nos foi qual quando onde sao nao em ao da
    il gli della delle nel nella che sono di perche quale
    het een van niet zijn voor wat hoe wij ook
    och att inte det som ikke og er av til jag jeg hur hvad hva vad
    nie na od czy jak ktory oraz dla ze je jsou kde
    bir ve bu ile icin ne nedir nasil neden hangi
    este sunt din pentru cu ce
    yang dan untuk dengan tidak itu apa dari
    ja ei ovat miten kuin egy nem hogy
    и в во не на с по к у о из за от для что как это где когда почему какой какая какие кто мы я""".split()
)
_PLAIN_WORD = re.compile(r"""[("'“„«¿¡]*([^\W\d_]+(?:'[^\W\d_]+)?)[.,;:!?)"'”“»]*""")
_LATIN_RANGES = re.compile("[\x00-\u024f\u1e00-\u1eff]+")


class Language(enum.Enum):
    """What a text seems to be written in."""

    ENGLISH = enum.auto()
    OTHER = enum.auto()
    UNKNOWN = enum.auto()
    """Code, or a few words that give no sign either way."""


def guess(text: str) -> Language:
    """Return the language of the start of a text."""
    sample = text[:SAMPLE_CHARACTERS]
    is_ascii = sample.isascii()
    if not is_ascii and _is_mostly_another_script(sample):
        return Language.OTHER
    pieces = sample.replace("’", "'").split()
    lowered = [piece.lower() for piece in pieces]
    english_signs = sum(map(_ENGLISH_WORDS.__contains__, lowered))
    other_signs = sum(map(OTHER_STOP_WORDS.__contains__, lowered))
    if not is_ascii:
        other_signs += sum(map(_is_accented_word, pieces))
    if english_signs and english_signs >= other_signs:
        return Language.ENGLISH
    if other_signs >= LEAST_OTHER_SIGNS or (_SHARED_WORDS.isdisjoint(lowered) and _is_prose(pieces)):
        return Language.OTHER
    return Language.UNKNOWN


def _is_mostly_another_script(text: str) -> bool:
    """Whether over a third of the letters are not Latin. Technical text is full of English names."""
    other_letters = sum(map(str.isalpha, _LATIN_RANGES.sub("", text)))
    return other_letters > 0 and 3 * other_letters > sum(map(str.isalpha, text))


def _is_accented_word(piece: str) -> bool:
    """Whether a piece of text is a word with a letter that English lacks."""
    if piece.isascii():
        return False
    word = _PLAIN_WORD.fullmatch(piece)
    return word is not None and not word[1].isascii()


def _is_prose(pieces: list[str]) -> bool:
    """Whether these pieces of text are many, and nearly all plain words."""
    if len(pieces) < LEAST_PROSE_WORDS:
        return False
    plain = sum(_PLAIN_WORD.fullmatch(piece) is not None for piece in pieces)
    return plain >= 0.9 * len(pieces)
