"""Mask secrets in text and in JSON.

Each module holds one kind of rule. Every pattern either consumes what it scans or scans a bounded stretch,
so the time is linear in the text. The patterns are strings, which `re` compiles when they are first used:
compiling them all would slow every start, and most text needs few.
"""

import re
from typing import Any

from trinitas.redaction import (
    answers,
    assignments,
    commands,
    connections,
    known_keys,
    masks,
    random_strings,
    source_code,
    tables,
    values,
)
from trinitas.redaction.masks import MASK_START, Secret, mask

__all__ = ["cut", "mask", "redact", "redact_json", "redact_known", "secrets_in", "without"]

LONGEST_WORD = 300
"""`cut` keeps words up to this length whole."""
CONTEXT_LENGTH = 2500
"""How far to each side of a cut a rule may need to look."""
SHORTEST_WITH_A_SECRET = len("pwd=abc")
MOST_REPEATED = 20
"""How many secrets of each module's rules are also looked for in the rest of the text."""

_ID_NAME = r"(?:^|[_-])(?i:ids?)$|[a-z]Ids?$"
_VISIBLE_TO_X = b" " * 33 + b"x" * 223


def redact(text: str) -> str:
    """Replace each secret in `text` with `[REDACTED:kind]`."""
    return _masked(text, commands.Finder())[0]


def secrets_in(text: str) -> dict[str, str]:
    """Return the secrets that only their place in `text` gives away, each with its kind.

    They are those that can be told from ordinary words wherever else they come up.
    """
    return _masked(text, commands.Finder())[1]


def without(text: str, secrets: dict[str, str]) -> str:
    """Mask these secrets, which are given with their kinds, wherever one stands as a word of its own."""
    found = []
    for secret, kind in secrets.items():
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                found.append(Secret(start, end, kind))
    return masks.replace(text, found)


def _masked(text: str, finder: commands.Finder) -> tuple[str, dict[str, str]]:
    if len(text) < SHORTEST_WITH_A_SECRET:
        return text, {}
    has_long_word = _has_long_word(text)
    if has_long_word or known_keys.BLOCK_START in text:
        text = known_keys.mask_keys(text)
    secrets: dict[str, str] = {}
    for find in (answers.find, finder.find, connections.find, assignments.find, source_code.find):
        found = [one for one in find(text) if not text.endswith(MASK_START, 0, one.start)]
        for start, end, kind in found[:MOST_REPEATED]:
            if values.is_distinctive(text[start:end], may_be_plain=find in (answers.find, finder.find)):
                secrets[text[start:end]] = kind
        text = masks.replace(text, found) if found else text
    text = without(tables.mask_cells(text), secrets)
    return random_strings.mask_random_strings(text) if has_long_word else text, secrets


def redact_known(text: str) -> str:
    """Mask only keys of known shapes. This suits names and ids, which may rightly look random."""
    return known_keys.mask_keys(text)


def redact_json(value: Any, key: str = "") -> Any:
    """Mask the keys and values of JSON at any depth. `key` is the name under which `value` stands."""
    return _redact_value(value, key, commands.Finder())


def _redact_value(value: Any, key: str, finder: commands.Finder) -> Any:
    if isinstance(value, dict):
        return _redact_object(value, finder)
    if isinstance(value, list):
        return [_redact_value(item, key, finder) for item in value]
    kind = values.kind_named_by(key) if key and type(value) in (str, int) else None
    if kind and values.could_be_secret(str(value), kind, is_literal=True):
        return mask(kind)
    if not isinstance(value, str):
        return value
    is_id = key and re.search(_ID_NAME, key[-values.NAME_END_LENGTH :]) and " " not in value
    return redact_known(value) if is_id else _masked(value, finder)[0]


def cut(text: str, longest: int) -> str:
    """The start of `text`, at most `longest` characters of it, ending where it splits no secret.

    The result is not masked, and masking may lengthen it. Only the text around the cut is examined.
    """
    if len(text) <= longest:
        return text
    end, step = max(longest, 0), 1
    while True:
        end = known_keys.before_private_key(text, _word_start(text, end))
        if end == 0 or _is_safe_end(text, end):
            return text[:end]
        end, step = max(end - step, 0), step * 2


def _word_start(text: str, position: int) -> int:
    """The start of the word that a cut at `position` would split. A very long or a first word is split."""
    if text[position].isspace():
        return position
    for start in range(position, max(position - LONGEST_WORD, 0), -1):
        if text[start - 1].isspace():
            return start
    return position


def _is_safe_end(text: str, end: int) -> bool:
    """Whether what precedes `end` is masked in the same way with and without what follows."""
    start = max(end - CONTEXT_LENGTH, 0)
    return redact(text[start : end + CONTEXT_LENGTH]).startswith(redact(text[start:end]))


def _redact_object(fields: dict[str, Any], finder: commands.Finder) -> dict[str, Any]:
    masked: dict[str, Any] = {}
    for name, value in fields.items():
        masked_name = _masked(name, finder)[0]
        if masked_name in masked:  # two secrets became the same mask
            masked_name = f"{masked_name} {len(masked)}"
        masked[masked_name] = _redact_value(value, name, finder)
    return masked


def _has_long_word(text: str) -> bool:
    """Whether a word is long enough to be a key. Most prose has none, and is spared the slowest patterns."""
    return b"x" * known_keys.SHORTEST_KEY in text.encode(errors="replace").translate(_VISIBLE_TO_X)
