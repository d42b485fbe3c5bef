"""When a lesson applies: the value of `when`."""

from typing import Any, Literal, NamedTuple, get_args

from trinitas.errors import InvalidInput
from trinitas.memory import validation

Kind = Literal["always", "file", "command", "topic", "finish"]

FORMS = "always, file:GLOB, command:PREFIX, topic:WORDS or finish"
WHEN = "when"
"""The key in a lesson's `details`. Without it, the lesson always applies."""
_WITH_A_VALUE = ("file", "command", "topic")


class Trigger(NamedTuple):
    """A parsed `when`. `value` is its glob, prefix or words."""

    kind: Kind
    value: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.value}" if self.value else self.kind


ALWAYS = Trigger("always")


def parse(when: object) -> Trigger:
    """Return the trigger that a `when` names. None and "" mean always."""
    name, _, value = (validation.optional_name(when, WHEN) or "always").partition(":")
    for kind in get_args(Kind):
        if kind == name.strip().lower() and (kind in _WITH_A_VALUE) == bool(value.strip()):
            return Trigger(kind, " ".join(value.split()))
    raise InvalidInput(f"when must be {FORMS}, not {str(when)[:60]!r}.")


def in_details(details: dict[str, Any]) -> Trigger:
    """Return a stored lesson's trigger. One that came in an import and cannot be read means always."""
    try:
        return parse(details.get(WHEN))
    except InvalidInput:
        return ALWAYS


def set_in(details: dict[str, Any], trigger: Trigger) -> dict[str, Any]:
    """Return a lesson's `details` with another trigger."""
    others = {name: value for name, value in details.items() if name != WHEN}
    return others if trigger == ALWAYS else others | {WHEN: str(trigger)}
