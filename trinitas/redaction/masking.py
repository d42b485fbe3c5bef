"""Make text safe to keep or send, by taking out its private sections and its secrets."""

from typing import TypeVar, cast

from trinitas import redaction
from trinitas.redaction import known_keys, private_sections
from trinitas.settings import Settings

T = TypeVar("T")


def masked(value: T, settings: Settings) -> T:
    """Text or JSON without its private sections and, unless redaction is off, without its secrets."""
    public = private_sections.strip_json(value)
    return cast(T, redaction.redact_json(public) if settings.redact_secrets else public)


def shortened(text: str, longest: int) -> str:
    """The start of a text, without private sections or half a secret. It costs far less than masking."""
    return redaction.cut(private_sections.strip(text), longest)


def without_private_keys(text: str) -> str:
    """Text without private keys and sections, whose single lines would not be recognised later."""
    return known_keys.drop_private_keys(private_sections.strip(text))
