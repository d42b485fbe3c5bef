"""Mask long strings that look random, which catches keys of unknown shapes."""

import re
import string

from trinitas.redaction.masks import mask

FEWEST_CHARACTERS = 20
"""The letters and digits that a random string has, hex aside."""
SAMPLE_LENGTH = 400

# A URL's path is matched only to pass over it: the ids of documents and videos look random too.
_URL_OR_LONG_WORD = r"://[^\s?#\"'<>]*+|(?P<word>[A-Za-z0-9+/_-]{24,}+={0,2})"
_PUBLIC_PREFIXES = ("base64,", "ssh-rsa ", "ssh-ed25519 ", "sha256:", "SHA256:")
# Checksums, ULIDs, and the ids that model providers and Stripe give to their objects.
_PUBLIC_ID = (
    r"sha\d+-|[0-7][0-9A-HJKMNP-TV-Z]{25}$|"
    r"(call|toolu|chatcmpl|msg|req|resp|run|thread|asst|file|price|prod|cus|sub|pi|ch|evt|acct)[_-][A-Za-z0-9]+$"
)
_HEX = r"(?<![A-Za-z0-9])(?:0x)?(?:[0-9a-f]{4,}|[0-9A-F]{4,})(?![A-Za-z0-9])"
_LETTER_RUN = r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])"
_UNPRONOUNCEABLE = r"(?i)^[^aeiouy]*$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouy]|[^aeiou][xz]|[^aeioubdn]j"
_FRAGMENT = r"[A-Za-z0-9]{3,}"
_CHARACTER_CLASS = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode(),
    b"a" * 26 + b"A" * 26 + b"0" * 10,
)
_CLASS_CHANGES = (b"aA", b"a0", b"Aa", b"A0", b"0a", b"0A")


def mask_random_strings(text: str) -> str:
    """Replace each long random word with a mask, unless it is a known kind of public id."""
    return re.sub(_URL_OR_LONG_WORD, _mask_if_random, text)


def _mask_if_random(found: re.Match[str]) -> str:
    word = found["word"]
    if not word or re.match(_PUBLIC_ID, word) or found.string.endswith(_PUBLIC_PREFIXES, 0, found.start()):
        return found[0]
    return mask("secret") if _looks_random(word[:SAMPLE_LENGTH]) else word


def _looks_random(word: str) -> bool:
    """Whether, hex aside, it changes often among cases and digits, and half of it is not words."""
    word = re.sub(_HEX, "-", word)
    classes = word.encode().translate(_CHARACTER_CLASS, delete=b"+/_-=")
    return (
        len(classes) >= FEWEST_CHARACTERS
        and sum(map(classes.count, _CLASS_CHANGES)) >= len(classes) / 4
        and _count_gibberish(word) >= len(classes) / 2
    )


def _count_gibberish(word: str) -> int:
    """How many letters and digits are left once the pronounceable runs are taken out."""
    rest = re.sub(_LETTER_RUN, lambda run: run[0] if re.search(_UNPRONOUNCEABLE, run[0]) else "-", word)
    return sum(map(len, re.findall(_FRAGMENT, rest)))
