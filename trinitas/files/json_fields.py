"""Read the fields of other programs' JSON, in which any value may be missing or have another shape."""

import json
from typing import Any

import msgspec


def object_in(value: Any, *keys: str) -> dict[str, Any]:
    """Return the object that these keys lead to, or an empty one if the value has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list, or none if the value is no list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string_in(value: Any, key: str) -> str:
    """Return the string under a key, or "" if the value has another shape."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, str) else ""


def exit_code_in(value: Any, key: str) -> int | None:
    """Return the whole number under a key, however it is spelled, or None if there is none."""
    try:
        return msgspec.convert(object_in(value).get(key), int, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return None


def decoded(text: Any) -> Any:
    """Return the value in a string of JSON, or None if it is anything else."""
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return None
