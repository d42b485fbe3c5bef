"""Validate and normalise users' arguments. Each error names the argument."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec

from trinitas.errors import InvalidInput

LONGEST_NAME = 256
LONGEST_LABEL = 2000
MAX_LABELS = 200
MAX_DEPTH = 100

Word = TypeVar("Word", bound=str)
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f]")


def text(value: object, argument: str, longest: int) -> str:
    """Check that a value is text and not blank. Lone surrogates, which UTF-8 cannot hold, become U+FFFD."""
    if not isinstance(value, str):
        raise InvalidInput(f"{argument} must be a string, not {type(value).__name__}.")
    if not value or value.isspace():
        raise InvalidInput(f"{argument} is empty. Give it some text.")
    if len(value) > longest:
        raise InvalidInput(
            f"{argument} has {len(value):,} characters; the limit is {longest:,}. Shorten or split it."
        )
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def name(value: object, argument: str) -> str:
    """Check a short text of one line, and trim it."""
    trimmed = text(value, argument, LONGEST_NAME).strip()
    if _CONTROL.search(trimmed):
        raise InvalidInput(f"{argument} holds a line break or another control character. Leave it out.")
    return trimmed


def optional_name(value: object, argument: str) -> str | None:
    """As `name`, except that None and "" give None."""
    return None if value in (None, "") else name(value, argument)


def labels(values: Iterable[str] | str | None, argument: str) -> list[str]:
    """Check tags or refs, and return each once in the order given. A string is split at its commas."""
    if not values:
        return []
    given = values.split(",") if isinstance(values, str) else values
    first_spelling: dict[str, str] = {}
    for value in given:
        if not str(value).strip():
            continue
        label = text(value, argument, LONGEST_LABEL).strip()
        key = label.casefold() if argument == "tags" else label
        first_spelling.setdefault(key, label)
    unique = list(first_spelling.values())
    if len(unique) > MAX_LABELS:
        raise InvalidInput(f"{argument} has {len(unique):,} entries; the limit is {MAX_LABELS}.")
    return unique


def types(values: Iterable[str] | str | None) -> tuple[str, ...]:
    """Check names of types, and put them in lower case."""
    return tuple(kind.lower() for kind in labels(values, "type"))


def json_object(value: object, argument: str, longest: int) -> dict[str, Any]:
    """Check a dictionary that must be stored as JSON, and return it as it would be read back."""
    if not isinstance(value, dict):
        raise InvalidInput(f"{argument} must be an object, not {type(value).__name__}.")
    if not value:
        return {}
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, default=msgspec.to_builtins)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{argument} cannot be stored as JSON: {error}") from None
    decoded = dict(json.loads(text(encoded, argument, longest)))
    could_be_too_deep = encoded.count("[") + encoded.count("{") > MAX_DEPTH
    if could_be_too_deep and _depth(decoded) > MAX_DEPTH:
        raise InvalidInput(f"{argument} is nested deeper than the limit of {MAX_DEPTH}.")
    return decoded


def one_of(value: Word, argument: str, choices: Sequence[str]) -> Word:
    """Check that a value is among the choices."""
    if value not in choices:
        raise InvalidInput(f"{argument} must be one of {', '.join(choices)}, not {str(value)[:40]!r}.")
    return value


def count(value: int, argument: str, least: int = 1) -> int:
    """Check a whole number, and cap it at what any database accepts."""
    if not isinstance(value, int) or value < least:
        raise InvalidInput(f"{argument} must be a whole number of at least {least}.")
    return min(value, 2**31)


def _depth(value: dict[str, Any]) -> int:
    """How many levels of objects and lists a JSON object has."""
    depth = 0
    level: list[Any] = [value]
    while level:
        depth += 1
        children: list[Any] = []
        for container in level:
            children += container.values() if isinstance(container, dict) else container
        level = [child for child in children if isinstance(child, dict | list)]
    return depth
