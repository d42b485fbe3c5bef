"""Split text into the terms of the keyword index. Memories and queries both go through here."""

import functools
import re
import unicodedata
import zlib
from typing import NamedTuple

import apsw.unicode

LONGEST_TERM = 64
FIRST_SPEAKER_CODE = 4
"""Lower codes stand for no name."""
STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could did didn't do does doesn't doing don't during each for from had has have having he her here hers
    herself him himself his how i i'm i've if in into is isn't it it's its just me more most my myself no nor
    not of on once only or other our ours out over own same she should so some such than that that's the
    their theirs them themselves then there these they this those through to too until up us very was we
    were what what's when where which while who whom whose why will with would you your yours""".split()
)

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces between words, or particles glued to them.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
UNSPACED += "\U00020000-\U0003134f"
_ASCII_WORD = r"[A-Za-z0-9]+"
_ANY_WORD = rf"[^\x00-/:-@\[-`{{-\x7f\s\u2000-\u206f\u3000-\u3040{UNSPACED}]+"
# Words joined as in file names, dates and identifiers, perhaps ending as C++ and C# do.
_COMPOUND = r"{0}(?:(?:[-./:']|_+){0})*(?:\+\+|#(?!\w))?"
_ASCII_TOKEN = re.compile(_COMPOUND.format(_ASCII_WORD))
_JOINER = re.compile(r"[-./:_+#]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})|(?<=[a-zA-Z]{2})(?=\d+$)")
_SCRIPTS_WITH_VOWEL_MARKS = range(0x0900, 0x1E00)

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
    """Split a text into its tokens, in reading order."""
    return [_cached_token(piece) if _is_worth_caching(piece) else _token(piece) for piece in _pieces(text)]


def terms(text: str) -> list[str]:
    """Return a text's terms in reading order, followed by the further terms that it can be found by."""
    in_order, further = terms_of(tokens(text))
    return in_order + further


def terms_of(some_tokens: list[Token]) -> tuple[list[str], list[str]]:
    """Return the terms of these tokens in reading order, and their further terms."""
    in_order: list[str] = []
    further: list[str] = []
    for _, parts, whole, extras in some_tokens:
        in_order += parts
        if whole:
            further.append(whole)
        further += extras
    return in_order, further


def significant_terms(text: str) -> set[str]:
    """Return a text's terms without the stop words."""
    pieces = set(_pieces(text)).difference(STOP_WORDS)  # most need not be analysed
    found = (_cached_token(piece) if _is_worth_caching(piece) else _token(piece) for piece in pieces)
    return {part for token in found if token.text.lower() not in STOP_WORDS for part in token.parts}


def fold(text: str) -> str:
    """Return a text in a form that ignores case, in any script."""
    return unicodedata.normalize("NFKC", text).casefold()


def speaker_code(term: str) -> int:
    """Return the number that stands for a speaker's name in the catalog."""
    return max(zlib.crc32(term.encode()), FIRST_SPEAKER_CODE)


def is_unspaced(word: str) -> bool:
    """Whether a word is in a script that is indexed as pairs of characters."""
    return not word.isascii() and _unspaced_letter().match(word) is not None


def _is_worth_caching(piece: str) -> bool:
    """Whether a piece may come again. Runs of an unspaced script seldom do, and their tokens are large."""
    if piece.isascii():
        return len(piece) <= LONGEST_TERM
    return len(piece) <= LONGEST_TERM and not is_unspaced(piece)


def _pieces(text: str) -> list[str]:
    """Return the stretches of a text that each become a token."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return _any_token().findall(unicodedata.normalize("NFKC", text).replace("’", "'"))


# These two patterns are too slow to compile at start-up.


@functools.cache
def _any_token() -> re.Pattern[str]:
    return re.compile(f"[{UNSPACED}]+|{_COMPOUND.format(_ANY_WORD)}")


@functools.cache
def _unspaced_letter() -> re.Pattern[str]:
    return re.compile(f"[{UNSPACED}]")


def _token(text: str) -> Token:
    """Work out the terms of one piece of text."""
    if is_unspaced(text):
        return _unspaced_token(text)
    bare = re.sub(r"'[sS]$", "", text).replace("'", "")
    words = [word for piece in _JOINER.split(bare) for word in _words(piece)]
    suffix = _suffix(text)
    whole = _stem("".join(words) + suffix) if len(words) > 1 or suffix else None
    return Token(text, tuple(map(_stem, words)), whole, _inner_names(bare))


_cached_token = functools.lru_cache(maxsize=20_000)(_token)


def _unspaced_token(text: str) -> Token:
    """Index a run of characters by each pair of them, and by each one."""
    if len(text) == 1:
        return Token(text, (text,))
    pairs = tuple(text[start : start + 2] for start in range(len(text) - 1))
    return Token(text, pairs, extras=tuple(text))


def _suffix(text: str) -> str:
    """Spell out what tells `C++` and `C#` from `C`, and `IT` from `it`, since the index holds no signs."""
    if len(text) > 1 and text.isupper() and text.lower() in STOP_WORDS:
        return "caps"
    if text.endswith("++"):
        return "plusplus"
    return "sharp" if text.endswith("#") else ""


def _inner_names(text: str) -> tuple[str, ...]:
    """Return the terms for the names within a path or a dotted name, such as `settings.py` in a path."""
    names = re.split("/" if "/" in text else "[.:]", text)
    if len(names) == 1:
        return ()
    return tuple(term for token in map(_token, names) for term in (token.whole, *token.extras) if term)


def _words(piece: str) -> list[str]:
    """Split a piece with no joining signs into lower-case words, at the humps of camelCase too."""
    if piece.isascii():
        return [hump.lower() for hump in _CAMEL_HUMP.split(piece) if hump]
    return list(filter(None, map(_normalised, apsw.unicode.word_iter(piece, emoji=True))))


def _normalised(word: str) -> str:
    """Drop a word's case, accents and signs. The marks of Indic scripts stay, since they are its vowels."""
    word = apsw.unicode.casefold(word).replace("ı", "i")  # in Turkish, its capital is "I"
    if ord(word[0]) not in _SCRIPTS_WITH_VOWEL_MARKS:
        word = apsw.unicode.strip(word)
    return re.sub(r"[\x00-/:-`{-\x7f\ufe0f]", "", word.lower())


def _stem(word: str) -> str:
    """Return the stem of a word that may be English. Any other word stays as it is."""
    word = _BASE_FORMS.get(word, word[:LONGEST_TERM])
    if not (word.isascii() and word.isalpha()):
        return word
    (token,) = _porter_stemmer()(word.encode(), apsw.FTS5_TOKENIZE_DOCUMENT, None)
    return str(token[-1])


@functools.cache
def _porter_stemmer() -> apsw.FTS5Tokenizer:
    """SQLite's stemmer, used here only as a library: no database is behind it."""
    return apsw.Connection(":memory:").fts5_tokenizer("porter", ["ascii"])
