"""Mask secrets in text.

Four passes run in turn: keys of known shapes, passwords in URLs, values assigned to telling names, and
strings that look random. Each pattern either consumes what it scans or scans a bounded stretch, so the time
is linear in the text.
"""

import itertools
import re
from collections.abc import Callable
from typing import Any, cast


class _Pattern:
    """Compiled on first use. Most text needs few of these, and a hook has no time for the rest."""

    def __init__(self, *source: Any) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, method := getattr(re.compile(*self._source), name))
        return method


_compiled = cast(Callable[..., re.Pattern[str]], _Pattern)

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
_KNOWN = _compiled(
    f"(?P<private_key>{_PRIVATE_KEY})|{_START}(?:"
    + "|".join(f"(?P<{kind}>{shape})" for kind, shape in _KNOWN_SHAPES.items())
    + ")",
    re.ASCII,
)
_URL_PASSWORD = _compiled(
    r"(://[^\s/:@\[]{0,100}:)(?!\d+[?#/])([^\s/]{1,200}|[^\s@]{1,60})(?=@[\w\[])|"
    r"(\bcurl\b[^\n]{0,200}? (?:-u|--user) [\"']?[^\s:]{1,100}:)([^\s\"']+)"
)
_NAME = r"""(?P<password>pass(?:word|wd|phrase)|(?:(?<=db_)|(?<=smtp_))pass|(?-i:(?<=_)PASS)|(?<![a-z])pwd)
    |secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?|(?<!unexpected[ ])token|credentials?
    |(?:api|access|private|auth|account|encryption|signing)[_ -]?key|(?-i:(?<=[A-Z]_)KEY)"""
_ASSIGNMENT = _compiled(
    rf"""(?:
        (?P<scheme>\bbearer|authorization:[ ](?:basic|token))[ ]
        |(?P<flag>--(?:[a-z]{{1,20}}-)?)?(?P<name>{_NAME})
        (?:\\?["']\]?|\*\*)?(?::[ ](?:str|string)(?=[ ]=))?  # the end of a key, of bold text or of a type
        (?P<sign>
            [ \t]{{0,20}}(?::=|=>|=(?!=)|:(?:\*\*(?=[ ]))?)[ \t]{{0,20}}
            |(?P<prose>(?:[ ](?:for|of|to)(?:[ ][\w.-]{{1,30}}){{1,4}}?)?[ ]is:?[ ])
            |>(?=[^<\s]{{1,200}}</)
            |(?(flag)[ ](?!-)|(?!))
        )
    )(?:(?P<quote>\\?["'`])(?P<quoted>[^\n]{{1,300}}?)(?P=quote)|(?P<bare>[^\s"'`]{{1,2000}}?)(?={{END}}))""".replace(
        "{END}", r"[\s\"'`]|$|[&;,](?:\s|$|[\w ]{1,30}=)|</"
    ),
    re.IGNORECASE | re.VERBOSE,
)
_TELLING_KEY = _compiled(rf"(?:{_NAME})$", re.IGNORECASE | re.VERBOSE)
_ID_KEY = _compiled(r"(?:^|[_-])(?i:ids?)$|[a-z]Ids?$")
_PLACEHOLDER = _compiled(
    r"\[REDACTED|\$[{(A-Z_a-z]+[})]?$|\$[{(]|<.*>$|\{.*\}$|%\(?\w*\)?s$|[*x.…•]+$|(?i:your[_ -])"
)
_CODE = _compiled(
    r"[\[({]|[a-z_][\w.]*[\[(]|(self|this|os|env|args|config|settings|process)\.|"
    r"(?i:([\w.]*[._])?(password|passwd|pass|secret|token|key)(_\w*)?\)?$)"
)
_PATH = _compiled(r"~?/[\w.-]{1,20}/|\.\.?/|[\w/.-]+\.(json|pem|ya?ml|txt|key|env)$")
_NOT_VALUES = _compiled(
    r"(str|string|none|null|nil|true|false|required|optional|empty|unset|bytes|text|undefined|done|changed|"
    r"(argon2|bcrypt|pbkdf2|sha-?\d+|base64|md5|aes-?\d+)(id)?(-[a-z]+)?)",
    re.IGNORECASE,
)
_HINTS = ("pass", "pwd", "secret", "token", "credential", "key", "bearer", "basic")

_LONG_WORD = _compiled(r"(?:://[^\s?#\"'<>]*+|(?P<word>[A-Za-z0-9+/_-]{24,}+={0,2}))")
_PUBLIC_BEFORE = ("base64,", "ssh-rsa ", "ssh-ed25519 ", "sha256:", "SHA256:")
# Checksums, ULIDs, and the ids that model providers and Stripe give to their objects.
_PUBLIC = _compiled(
    r"sha\d+-|[0-7][0-9A-HJKMNP-TV-Z]{25}$|"
    r"(call|toolu|chatcmpl|msg|req|resp|run|thread|asst|file|price|prod|cus|sub|pi|ch|evt|acct)[_-][A-Za-z0-9]+$"
)
_HEX = _compiled(r"(?<![A-Za-z0-9])(?:0x)?(?:[0-9a-f]{4,}|[0-9A-F]{4,})(?![A-Za-z0-9])")
_LETTER_RUN = _compiled(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_UNSPEAKABLE = _compiled(
    r"^[^aeiouy]*$|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouy]|[^aeiou][xz]|[^aeioubdn]j", re.IGNORECASE
)
LEAST_RANDOM = 20
SHORTEST_KEY = 15
_SOLID = b" " * 33 + b"x" * 223


def mask(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def redact(text: str) -> str:
    has_long_word = _has_long_word(text)
    if has_long_word or "-----BEGIN" in text:
        text = _KNOWN.sub(_mask_known, text)
    if "://" in text or "curl" in text:
        text = _URL_PASSWORD.sub(_mask_url_password, text)
    if _has_hint(text):
        text = _ASSIGNMENT.sub(_mask_assignment, text)
    return _LONG_WORD.sub(_mask_if_random, text) if has_long_word else text


def redact_known(text: str) -> str:
    """Only keys of known shapes. It suits names and ids, which may rightly look random."""
    return _KNOWN.sub(_mask_known, text) if len(text) >= SHORTEST_KEY else text


def _has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS))


def _has_long_word(text: str) -> bool:
    """Most prose has none, and is spared the slowest patterns."""
    return b"x" * SHORTEST_KEY in text.encode(errors="replace").translate(_SOLID)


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
    may_tell = type(value) in (str, int) and _has_hint(key[-30:])
    telling = _TELLING_KEY.search(key[-30:]) if may_tell else None
    if telling and _is_secret(str(value), is_password=bool(telling["password"]), is_literal=True):
        return mask("password" if telling["password"] else "secret")
    if not isinstance(value, str):
        return value
    return redact_known(value) if key and _ID_KEY.search(key[-30:]) and " " not in value else redact(value)


def _mask_known(found: re.Match[str]) -> str:
    if found.lastgroup == "openai" and not re.search(r"[A-Za-z0-9]{16}|^sk-(proj|svcacct|admin)-", found[0]):
        return found[0]  # "sk-1234-fix-login-redirect-loop"
    return mask(str(found.lastgroup))


def _mask_url_password(found: re.Match[str]) -> str:
    before, password = filter(None, found.groups())
    return found[0] if _PLACEHOLDER.match(password) else before + mask("password")


def _mask_assignment(found: re.Match[str]) -> str:
    part = "bare" if found["bare"] else "quoted"
    value = found[part].rstrip(".)") if found["bare"] and "(" not in found[part] else found[part]
    is_password, sign = bool(found["password"]), found["sign"] or ""
    in_prose = bool(found["prose"] or found["scheme"])
    # A plain word after "password:" may open a sentence, and one after " = " may be a variable.
    ends_line = found.string[found.end() : found.end() + 1] in "\r\n" and value == found[part]
    is_literal = part == "quoted" or sign in ("=", ">") or (":" in sign and ends_line and not in_prose)
    is_code = part == "bare" and _CODE.match(value) and not (found["scheme"] or _is_variable_set(found))
    if (
        is_code
        or (in_prose and not is_password and len(value) < 12)
        or not _is_secret(value, is_password, is_literal)
    ):
        return found[0]
    start = found.start(part) - found.start()
    return found[0][:start] + mask("password" if is_password else "secret") + found[0][start + len(value) :]


def _is_variable_set(found: re.Match[str]) -> bool:
    """`DB_PASSWORD=anything`, as in a shell or an .env file, where no value is code."""
    return found["sign"] == "=" and found["name"].isupper() and not re.search(r"[\[(]", found["bare"])


def _is_secret(value: str, is_password: bool, is_literal: bool) -> bool:
    if _PLACEHOLDER.match(value) or _NOT_VALUES.fullmatch(value) or _PATH.match(value):
        return False
    is_wordy = not re.search(r"[!@#$%^&*+=~].|\d|[a-z][A-Z]", value)
    if is_password:
        return len(value) >= 3 if is_literal else len(value) >= 6 and not is_wordy
    if len(value) < 8 or " " in value or value.isdigit() or re.fullmatch(r"[A-Za-z]+\d*(-[a-z]+ed)", value):
        return False
    if is_literal:
        return not is_wordy or len(value) >= 16
    return not (is_wordy or re.fullmatch(r"([A-Z][a-z]{1,20})+", value))  # the latter is the name of a type


def _mask_if_random(found: re.Match[str]) -> str:
    """A URL's path is matched only to pass over it: the ids of documents and videos look random too."""
    word = found["word"]
    if not word or _PUBLIC.match(word) or found.string.endswith(_PUBLIC_BEFORE, 0, found.start()):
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
