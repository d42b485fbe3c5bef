"""Mask secrets in text.

Four passes run in turn: keys of known shapes, passwords in URLs, values assigned to telling names, and
strings that look random. Each pattern either consumes what it scans or scans a bounded stretch, so the time
is linear in the text.
"""

import itertools
import re
from typing import Any

_KNOWN_SHAPES = {
    "anthropic": r"sk-ant-[\w-]{16,}",
    "openai": r"sk-[\w-]{20,}",
    "github": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "slack": r"(?:xox[a-z]|xapp)-[\w.-]{10,}(?<!\.)|hooks\.slack\.com/services/[\w/]{20,}",
    "aws": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "stripe": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}",
    "jwt": r"(?<![-_])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*",
    "token": r"(?:glpat-|trn_|pypi-AgE)[\w-]{20,}|(?:hf|npm)_[A-Za-z0-9]{30,}|SG\.[\w-]{20,24}\.[\w-]{30,}",
}
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,50}-----|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,})+)"
)
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_KNOWN = re.compile(
    f"(?P<private_key>{_PRIVATE_KEY})|{_START}(?:"
    + "|".join(f"(?P<{kind}>{shape})" for kind, shape in _KNOWN_SHAPES.items())
    + ")",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\[]{0,100}:)(?!\d+[?#])([^\s/]{1,200})(?=@[\w\[])")
_NAME = (
    r"(?P<password>pass(?:word|wd|phrase)|(?<=_)(?:pass|pwd))"
    r"|secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?|token|credentials?"
    r"|(?:api|access|private|auth|account)[_ -]?key"
)
_ASSIGNMENT = re.compile(
    rf"""(?:{_NAME}|(?P<scheme>\bbearer|authorization:[ ]basic))
    (?P<sign>(?(scheme)[ ]|(?:\\?["'])?[ \t]{{0,20}}(?::=|=>|=(?!=)|:|\bis\b:?)[ \t]{{0,20}}))
    (?:(?P<quote>\\?["'`])(?P<quoted>[^\n]{{1,300}}?)(?P=quote)|(?P<bare>[^\s"'`&;,]{{1,2000}}))""",
    re.IGNORECASE | re.VERBOSE,
)
_TELLING_KEY = re.compile(rf"(?:{_NAME})$", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\[REDACTED|\$[{(A-Z_a-z]+[})]?$|\$[{(]|<.*>$|\{.*\}$|%\(?\w*\)?s$|[*x.…•]+$|(?i:your[_ -])"
)
_CODE = re.compile(
    r"[\[({]|[A-Za-z_][\w.]*[\[(]|[A-Za-z_]+(\.[A-Za-z_]+)+\)?$|(?i:[a-z_]*(pass|secret|token|key)[a-z_]*\)?$)"
)
_NOT_VALUES = frozenset(
    "str string none null nil true false required optional empty unset bytes text undefined".split()
)
_HINTS = ("pass", "pwd", "secret", "token", "credential", "key", "bearer", "basic")

_LONG_WORD = re.compile(r"(?:://[^\s?#\"'<>]*+|(?P<word>[A-Za-z0-9+/_-]{24,}+={0,2}))")
_PUBLIC_BEFORE = ("base64,", "ssh-rsa ", "ssh-ed25519 ", "sha256:", "SHA256:")
_PUBLIC_START = ("sha1-", "sha256-", "sha384-", "sha512-")
_HEX = re.compile(r"(?<![A-Za-z0-9])(?:0x)?(?:[0-9a-f]{4,}|[0-9A-F]{4,})(?![A-Za-z0-9])")
_LETTER_RUN = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_UNSPEAKABLE = re.compile(
    r"^[^aeiouy]*$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouy]|[^aeiou][xz]|[^aeioubdn]j", re.IGNORECASE
)
LEAST_RANDOM = 20


def mask(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def redact(text: str) -> str:
    text = redact_known(text)
    if "://" in text:
        text = _URL_PASSWORD.sub(
            lambda url: url[0] if _PLACEHOLDER.match(url[2]) else url[1] + mask("password"), text
        )
    lowered = text.lower()
    if any(hint in lowered for hint in _HINTS):
        text = _ASSIGNMENT.sub(_mask_assignment, text)
    return _LONG_WORD.sub(_mask_if_random, text) if len(text) >= LEAST_RANDOM else text


def redact_known(text: str) -> str:
    """Only keys of known shapes. It suits names and ids, which may rightly look random."""
    return _KNOWN.sub(_mask_known, text) if len(text) > 14 else text


def redact_json(value: Any, key: str = "") -> Any:
    """Keys and values at any depth. A value under a key such as "password" counts as assigned to it."""
    if isinstance(value, dict):
        tidy: dict[str, Any] = {}
        for name, inner in value.items():
            masked = redact(name)
            tidy[f"{masked} {len(tidy)}" if masked in tidy else masked] = redact_json(inner, name)
        return tidy
    if isinstance(value, list):
        return [redact_json(inner, key) for inner in value]
    telling = _TELLING_KEY.search(key[-30:]) if type(value) in (str, int) else None
    if telling and _is_secret(str(value), is_password=bool(telling["password"]), is_literal=True):
        return mask("password" if telling["password"] else "secret")
    return redact(value) if isinstance(value, str) else value


def _mask_known(found: re.Match[str]) -> str:
    if found.lastgroup == "openai" and not re.search(r"[A-Z0-9]|[a-z]{20}", found[0]):
        return found[0]  # "sk-learn-compatible-estimators"
    return mask(str(found.lastgroup))


def _mask_assignment(found: re.Match[str]) -> str:
    part = "bare" if found["bare"] else "quoted"
    value = found[part].rstrip(".)") if found["bare"] and "(" not in found[part] else found[part]
    is_password, in_prose = bool(found["password"]), "is" in found["sign"].lower() or bool(found["scheme"])
    ends_line = found.string[found.end() : found.end() + 1] in "\r\n" and value == found[part]
    # A plain word after "password:" may open a sentence, and one after " = " may be a variable.
    is_literal = (
        part == "quoted" or found["sign"] == "=" or (":" in found["sign"] and ends_line and not in_prose)
    )
    if (part == "bare" and _CODE.match(value) and not found["scheme"]) or not _is_secret(
        value, is_password, is_literal
    ):
        return found[0]
    start = found.start(part) - found.start()
    return found[0][:start] + mask("password" if is_password else "secret") + found[0][start + len(value) :]


def _is_secret(value: str, is_password: bool, is_literal: bool) -> bool:
    if _PLACEHOLDER.match(value) or value.lower() in _NOT_VALUES:
        return False
    is_wordy = not re.search(r"[\d!@#$%^&*+=~].|\d|[a-z][A-Z]", value)
    if not (is_password or is_literal) and re.fullmatch(r"([A-Z][a-z]{1,20})+", value):
        return False  # the name of a type
    if is_password:
        return len(value) >= 3 if is_literal else len(value) >= 6 and not is_wordy
    return (
        len(value) >= 8
        and " " not in value
        and not value.isdigit()
        and (not is_wordy or (is_literal and len(value) >= 16))
    )


def _mask_if_random(found: re.Match[str]) -> str:
    """A URL's path is matched only to pass over it: the ids of documents and videos look random too."""
    word = found["word"]
    if not word or word.startswith(_PUBLIC_START) or found.string.endswith(_PUBLIC_BEFORE, 0, found.start()):
        return found[0]
    return mask("secret") if _looks_random(word[:400]) else word


def _looks_random(word: str) -> bool:
    """True if much of it is neither hex nor speakable, and changes often among case and digits."""
    word = _HEX.sub("-", word)
    rest = _LETTER_RUN.sub(lambda run: run[0] if _UNSPEAKABLE.search(run[0]) else "-", word)
    odd = sum(len(piece) for piece in re.findall(r"[A-Za-z0-9]{3,}", rest))
    kinds = [(letter.isdigit(), letter.isupper()) for letter in word if letter.isalnum()]
    changes = sum(one != other for one, other in itertools.pairwise(kinds))
    return len(kinds) >= LEAST_RANDOM and odd >= 0.5 * len(kinds) and changes >= 0.25 * len(kinds)
