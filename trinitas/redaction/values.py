"""Tell which names call for a secret, and which values could be one."""

import re

from trinitas.redaction.masks import MASK_START, is_placeholder
from trinitas.text import distinctive

SECRET_NAME = r"""
    (?P<password>pass(?:word|wd|phrase|code) | (?:(?<=db_)|(?<=smtp_))pass | (?-i:(?<=_)PASS) | (?<![a-z])pwd
        | (?-i:SSHPASS|REDISCLI_AUTH))
    | (?<!existing)secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?
    | (?<!unexpected[ ])token
    | credentials?
    | (?:api|access|private|auth|account|encryption|signing)[_ -]?key
    | (?-i:(?<=[A-Z]_)KEY)
"""
"""The end of a name that calls for a secret. It needs re.IGNORECASE and re.VERBOSE.

A new name must also pass `_NAME_HINTS` here and `_MAY_START` in `assignments`.
"""
WEAK_NAME = r"""
    (?P<weak_password> (?<![a-z])(?:pass|pw|psk) | (?-i:(?<=[a-z])Pass) | requirepass )
    | (?<![a-z])auth(?:key)? | masterauth
"""
"""The end of a name that calls for a secret only if its value looks like one."""
FOREIGN_PASSWORDS = (
    *("passwort", "kennwort", "wachtwoord", "mot de passe", "contraseña", "senha", "hasło", "lösenord"),
    *("пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
NAME_END_LENGTH = 30
LONGEST_LOCATION = 300

_NAME_HINTS = (
    "pass",
    "pw",
    "psk",
    "secret",
    "token",
    "credential",
    "key",
    "bearer",
    "auth",
    "cookie",
    "sig=",
    "login",
    "pin ",
    *FOREIGN_PASSWORDS,
)
_ENDS_IN_SECRET_NAME = rf"(?ix)(?:{SECRET_NAME})$"
_ENDS_IN_WEAK_NAME = rf"(?ix)(?:{WEAK_NAME})$"

_PATH = r"~?/[\w.-]{1,20}/|\.\.?/|[\w/.-]+\.(json|pem|ya?ml|txt|key|env)$"
_LOCATION = r"""(?x)\w+://.* | [~.]?/\S* | [A-Z]:\\.* | \.[a-z][\w.-]* | [a-z\d_.-]+(?:/[a-z\d_.-]*)+
    | (?:[a-z\d._+-]+@)?(?:[a-z\d_-]+\.)+[a-z]{1,10}(?::\d+)?(?:/\S*)?
    | [\d.]+\.\d+(?::\d+)? | [a-z\d-]+:\d+"""
_CODE_NAME = r"[A-Za-z][a-z]+(?:[A-Z][a-z]{2,})+(?:\(\))?|v\d[\d.]*|\*+[^*]+\*+\W?"
_TYPE_OR_STATE = (
    r"(?i)str|string|none|null|nil|true|false|required|optional|empty|unset|bytes|text|undefined|done|"
    r"changed|oauth[12]\S{0,2}|(argon2|bcrypt|pbkdf2|sha-?\d+|base64|md5|aes-?\d+)(id|url)?(-[a-z]+)?"
)
_UNLIKE_A_WORD = r"[!@#$%^&*+=~].|\d|[a-z][A-Z]"
_PARTICIPLE = r"[A-Za-z]+\d*-[a-z]+ed"  # "RS256-signed"
_CLASS_NAME = r"([A-Z][a-z]{1,20})+"
_STAND_IN = r"""(?x)[<\[{(]\D*$ | \$(?:[A-Z_][A-Z_\d]*|\d|env:\w+)$ | %\w+%$  # a slot or a variable
    | [A-Z_]*(?:PASS|PASSWORD|PASSWD|PASSPHRASE|PWD|TOKEN|SECRET|KEY)$  # a name in a usage line
    | [\d.]+:[\d:]+(?:/tcp)?$  # ports, as in `docker run --name mongo -p 27017:27017`
    | \W*$
    """
_USUAL_DEFAULTS = "postgres clickhouse mongodb mariadb rabbitmq grafana vagrant ubuntu redacted".split()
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


def kind_hinted_by(name: str) -> str | None:
    """Like `kind_named_by`, but also for names that may mean something else, such as `smtpPass`."""
    found = re.search(_ENDS_IN_WEAK_NAME, name[-NAME_END_LENGTH:])
    return kind_named_by(name) or (found and ("password" if found["weak_password"] else "secret"))


def is_unlike_a_word(value: str) -> bool:
    """Whether a value would stand out as a secret in a sentence."""
    return len(value) >= 6 and bool(re.search(_UNLIKE_A_WORD, value)) and not re.fullmatch(_CODE_NAME, value)


def is_distinctive(secret: str, *, may_be_plain: bool) -> bool:
    """Whether a secret can be masked wherever it comes up, without taking ordinary words with it."""
    if not 6 <= len(secret) <= LONGEST_LOCATION or secret.lower() in _USUAL_DEFAULTS or MASK_START in secret:
        return False
    if secret.isalpha() and distinctive.is_common(secret.lower()):
        return False
    return may_be_plain or (is_unlike_a_word(secret) and bool(re.search(r"[\d!@#%^*]", secret)))


def is_location(value: str) -> bool:
    """Whether a value is a file, a host, a URL or a mail address."""
    return len(value) <= LONGEST_LOCATION and bool(re.match(_PATH, value) or re.fullmatch(_LOCATION, value))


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
