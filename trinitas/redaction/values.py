"""Tell which names call for a secret, and which values could be one."""

import re

from trinitas.redaction.masks import is_placeholder

SECRET_NAME = r"""
    (?P<password>pass(?:word|wd|phrase) | (?:(?<=db_)|(?<=smtp_))pass | (?-i:(?<=_)PASS) | (?<![a-z])pwd
        | (?-i:SSHPASS|REDISCLI_AUTH))
    | secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?
    | (?<!unexpected[ ])token
    | credentials?
    | (?:api|access|private|auth|account|encryption|signing)[_ -]?key
    | (?-i:(?<=[A-Z]_)KEY)
"""
"""The end of a name that calls for a secret. It needs re.IGNORECASE and re.VERBOSE.

A new name must also pass `_NAME_HINTS` here and `_MAY_START` in `assignments`.
"""
NAME_END_LENGTH = 30

_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key", "bearer", "basic", "cli_auth")
_ENDS_IN_SECRET_NAME = rf"(?ix)(?:{SECRET_NAME})$"

_PATH = r"~?/[\w.-]{1,20}/|\.\.?/|[\w/.-]+\.(json|pem|ya?ml|txt|key|env)$"
_TYPE_OR_STATE = (
    r"(?i)str|string|none|null|nil|true|false|required|optional|empty|unset|bytes|text|undefined|done|"
    r"changed|(argon2|bcrypt|pbkdf2|sha-?\d+|base64|md5|aes-?\d+)(id|url)?(-[a-z]+)?"
)
_UNLIKE_A_WORD = r"[!@#$%^&*+=~].|\d|[a-z][A-Z]"
_PARTICIPLE = r"[A-Za-z]+\d*-[a-z]+ed"  # "RS256-signed"
_CLASS_NAME = r"([A-Z][a-z]{1,20})+"
_STAND_IN = r"""(?x)[<\[{(]\D*$ | \$(?:[A-Z_][A-Z_\d]*|\d|env:\w+)$ | %\w+%$  # a slot or a variable
    | [A-Z_]*(?:PASS|PASSWORD|PASSWD|PASSPHRASE|PWD|TOKEN|SECRET|KEY)$  # a name in a usage line
    | [\d.]+:[\d:]+(?:/tcp)?$  # ports, as in `docker run --name mongo -p 27017:27017`
    | \W*$
    """
# Words that stand around an option, or the word "password", in a sentence about it.
PROSE_WORDS = frozenset(
    """also and are argument arguments because but can does flag flags for from has here instead into may must
    not now only option options parameter prompt prompts requires should switch takes than that the then
    this value was when which will with without works""".split()
)


def may_name_secret(text: str) -> bool:
    """A quick test that spares most text the patterns for names."""
    lowered = text.lower()
    return any(hint in lowered for hint in _NAME_HINTS)


def kind_named_by(name: str) -> str | None:
    """The kind of secret that a field of this name holds: "password", "secret" or None."""
    end = name[-NAME_END_LENGTH:]
    found = re.search(_ENDS_IN_SECRET_NAME, end) if may_name_secret(end) else None
    if found is None:
        return None
    return "password" if found["password"] else "secret"


def could_be_secret(value: str, kind: str, *, is_literal: bool) -> bool:
    """Whether `value` could be a secret of this kind.

    `is_literal` says that its place marks it as a value, as quotes do. Elsewhere a plain word is taken for
    prose or a variable.
    """
    if is_placeholder(value) or re.fullmatch(_TYPE_OR_STATE, value) or re.match(_PATH, value):
        return False
    is_word = not re.search(_UNLIKE_A_WORD, value)
    if kind == "password":
        return len(value) >= 3 if is_literal else len(value) >= 6 and not is_word
    if len(value) < 8 or " " in value or value.isdigit() or re.fullmatch(_PARTICIPLE, value):
        return False
    if is_literal:
        return not is_word or len(value) >= 16
    return not is_word and not re.fullmatch(_CLASS_NAME, value)


def could_be_argument(value: str) -> bool:
    """Whether a word that stands where a command or a login file has its password could be a real one."""
    if re.match(_STAND_IN, value) or value.lower() in PROSE_WORDS:
        return False
    return could_be_secret(value, "password", is_literal=True)
