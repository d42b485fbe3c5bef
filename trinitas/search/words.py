"""Text as the terms of the keyword index. Memories and queries both go through here."""

import functools
import re
import unicodedata
from typing import NamedTuple

import apsw.unicode

LONGEST_TERM = 64
STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could did didn't do does doesn't doing don't during each for from had has have having he her here hers
    herself him himself his how i i'm i've if in into is isn't it it's its just me more most my myself no nor
    not of on once only or other our ours out over own same she should so some such than that that's the
    their theirs them themselves then there these they this those through to too until up us very was we
    were what what's when where which while who whom whose why will with would you your yours""".split()
)

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces between words, or particles glued to them.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED += "\U00020000-\U0003134f"
_ASCII_WORD = r"[A-Za-z0-9]+"
_ANY_WORD = rf"[^\x00-/:-@\[-`{{-\x7f\s\u2000-\u206f\u3000-\u3040{_UNSPACED}]+"
# Words joined as in file names, dates and identifiers, perhaps ending as C++ and C# do.
_COMPOUND = r"{0}(?:(?:[-./:']|_+){0})*(?:\+\+|#(?!\w))?"
_ASCII_TOKEN = re.compile(_COMPOUND.format(_ASCII_WORD))
_JOINER = re.compile(r"[-./:_+#]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{2})(?=\d+$)")
_LAST_LATIN = "\u024f"
_FIRST_SCRIPT_WITH_VOWEL_MARKS = "\u0900"

# Questions say "did she buy" where answers say "bought", and a stemmer knows only regular endings.
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten
    fall:fell,fallen feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten
    freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard
    hide:hid,hidden hold:held keep:kept know:knew,known learn:learnt lose:lost make:made meet:met pay:paid
    ride:rode,ridden run:ran say:said see:saw,seen sell:sold send:sent sing:sang,sung sleep:slept
    speak:spoke,spoken spend:spent steal:stole,stolen swim:swam take:took,taken teach:taught tell:told
    think:thought throw:threw,thrown wear:wore,worn win:won write:wrote,written
"""
_BASE_FORMS = {
    form: base for base, forms in re.findall(r"(\w+):(\S+)", _IRREGULAR) for form in forms.split(",")
}


class Token(NamedTuple):
    """One stretch of text, such as `Running`, `getUserById`, `POL-358` or a run of Chinese."""

    text: str
    parts: tuple[str, ...]
    """Its terms in reading order, so that phrases can be matched."""
    whole: str | None = None
    """All its parts as one term, which lets an exact name outrank its words."""
    extras: tuple[str, ...] = ()
    """Further terms to find it by: the names within a path, or each character of an unspaced script."""


def tokens(text: str) -> list[Token]:
    return [_cached_token(piece) if len(piece) <= LONGEST_TERM else _token(piece) for piece in _pieces(text)]


def terms(text: str) -> list[str]:
    in_order: list[str] = []
    further: list[str] = []
    for _, parts, whole, extras in tokens(text):
        in_order += parts
        if whole or extras:
            further += filter(None, (whole, *extras))
    return in_order + further


def significant_terms(text: str) -> set[str]:
    """A text's terms without the stop words."""
    return {part for token in tokens(text) if token.text.lower() not in STOP_WORDS for part in token.parts}


def is_latin(text: str) -> bool:
    """Whether at least half of its letters are."""
    if text.isascii():
        return True
    letters = [letter for letter in text if letter.isalpha()]
    return 2 * sum(letter <= _LAST_LATIN for letter in letters) >= len(letters)


def fold(text: str) -> str:
    """For comparing text while ignoring case, in any script."""
    return unicodedata.normalize("NFKC", text).casefold()


def _pieces(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return _any_token().findall(unicodedata.normalize("NFKC", text).replace("’", "'"))


@functools.cache
def _any_token() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}]+|{_COMPOUND.format(_ANY_WORD)}")  # too slow to compile at start-up


def _token(text: str) -> Token:
    if not text.isascii() and re.match(f"[{_UNSPACED}]", text):
        pairs = tuple(text[start : start + 2] for start in range(len(text) - 1))
        return Token(text, pairs or (text,), extras=tuple(text) if pairs else ())
    bare = re.sub(r"'[sS]$", "", text).replace("'", "")
    words = [word for piece in _JOINER.split(bare) for word in _words(piece)]
    ending = "plusplus" if text.endswith("++") else "sharp" if text.endswith("#") else ""
    if len(text) > 1 and text.isupper() and text.lower() in STOP_WORDS:
        ending = "caps"  # AND, IT and US are more than "and", "it" and "us"
    whole = _stem("".join(words) + ending) if len(words) > 1 or ending else None
    names = re.split("/" if "/" in bare else "[.:]", bare)
    inner = [_token(name) for name in names] if len(names) > 1 else []
    extras = tuple(term for token in inner for term in (token.whole, *token.extras) if term)
    return Token(text, tuple(map(_stem, words)), whole, extras)


_cached_token = functools.lru_cache(maxsize=20_000)(_token)


def _words(piece: str) -> list[str]:
    if piece.isascii():
        return [hump.lower() for hump in _CAMEL_HUMP.split(piece) if hump]
    folded = (apsw.unicode.casefold(word) for word in apsw.unicode.word_iter(piece, emoji=True))
    # Accents are optional to people who type, but the marks of Indic scripts are their vowels.
    bare = (apsw.unicode.strip(word) if word < _FIRST_SCRIPT_WITH_VOWEL_MARKS else word for word in folded)
    return [kept for word in bare if (kept := re.sub(r"[\x00-/:-`{-\x7f\ufe0f]", "", word.lower()))]


def _stem(word: str) -> str:
    word = _BASE_FORMS.get(word, word[:LONGEST_TERM])
    if not (word.isascii() and word.isalpha()):
        return word
    (token,) = _porter_stemmer()(word.encode(), apsw.FTS5_TOKENIZE_DOCUMENT, None)
    return str(token[-1])


@functools.cache
def _porter_stemmer() -> apsw.FTS5Tokenizer:
    """SQLite's stemmer, used here only as a library: no database is behind it."""
    return apsw.Connection(":memory:").fts5_tokenizer("porter", ["ascii"])
