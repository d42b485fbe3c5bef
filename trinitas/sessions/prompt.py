"""A prompt, as a hook passes it on, and the answer to it."""

from typing import Any

import msgspec


class Prompt(msgspec.Struct):
    """What a user has typed, and where."""

    text: str
    session_id: str | None = None
    """The session whose own memories are left out, since the agent still has them."""
    is_follow_up: bool = False
    """Whether the session has had a real prompt before."""


class Reminders(msgspec.Struct):
    """What memory has for a prompt."""

    items: list[dict[str, Any]]
