"""Mask keys that their shape gives away: providers' API keys, JWTs and private key blocks."""

import re

from trinitas.redaction.masks import mask

SHORTEST_KEY = 15
LONGEST_BLOCK = 100_000
BLOCK_START = "-----BEGIN "

_SHAPES = {
    "anthropic": r"sk-ant-[\w-]{16,}",
    "openai": r"sk-[\w-]{20,}",
    "github": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "slack": r"(?:xox[a-z]|xapp)-[\w.-]{10,}(?<!\.)|hooks\.slack\.com/services/[\w/]{20,}",
    "aws": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "stripe": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}",
    "age": r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{20,}",
    "jwt": r"(?<![-_])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*",
    "token": r"(?:glpat-|trn_|pypi-AgE)[\w-]{20,}|(?:hf|npm)_[A-Za-z0-9]{30,}|SG\.[\w-]{20,24}\.[\w-]{30,}",
}
_ANY_SHAPE = "|".join(f"(?P<{kind}>{shape})" for kind, shape in _SHAPES.items())
# A key may also follow an escape that ends in a letter or digit, such as \n or %20.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_HEADER_START = BLOCK_START + r"[A-Z0-9 ]{0,30}PRIVATE KEY"
_BLOCK_HEADER = _HEADER_START + r"[A-Z ]{0,10}-----"
_UP_TO_FOOTER = r"(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,50}-----"
_BASE64_LINES = r"(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,})+"
_BLOCK = f"{_BLOCK_HEADER}(?:{_UP_TO_FOOTER}|{_BASE64_LINES})"

_KEY = f"(?a)(?P<private_key>{_BLOCK})|{_WORD_START}(?:{_ANY_SHAPE})"
_PRIVATE_KEY = "(?a)" + _BLOCK
_TO_FOOTER_OR_END = "(?s)" + _HEADER_START + r".*?(-----END [^\n]*|$)"
_OPENAI_SIGN = r"[A-Za-z0-9]{16}|^sk-(proj|svcacct|admin)-"


def mask_keys(text: str) -> str:
    """Replace each key of a known shape with a mask that names its kind."""
    return re.sub(_KEY, _mask_key, text) if len(text) >= SHORTEST_KEY else text


def drop_private_keys(text: str) -> str:
    """Remove each private key block. One with no footer takes the rest of the text with it."""
    return re.sub(_TO_FOOTER_OR_END, "", text)


def before_private_key(text: str, position: int) -> int:
    """The start of the private key block that `position` falls within, or else `position`."""
    start = text.rfind(BLOCK_START, 0, position)
    block = re.compile(_PRIVATE_KEY).match(text, start, position + LONGEST_BLOCK) if start >= 0 else None
    return start if block and block.end() > position else position


def _mask_key(found: re.Match[str]) -> str:
    if found.lastgroup == "openai" and not re.search(_OPENAI_SIGN, found[0]):
        return found[0]  # a name such as "sk-1234-fix-login-redirect-loop"
    return mask(str(found.lastgroup))
