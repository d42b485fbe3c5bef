"""The router's input and output. They are apart from it so that declaring a tool does not import httpx."""

from typing import Any, Literal

import msgspec

TaskType = Literal["chat", "code", "reasoning", "vision", "search", "embeddings", "image", "tools"]


class Constraints(msgspec.Struct):
    prefer_free: bool = False
    exclude_providers: list[str] | None = None
    api_style: str | None = None
    max_cost: float | None = None
    """US dollars for a million tokens, whether in or out, or for one image."""
    min_context: int | None = None
    providers: list[str] | None = None
    """The only providers to choose from. By default, those of the `providers` setting."""


class Choice(msgspec.Struct):
    """A recommended model. `model` is None if only the provider is known."""

    provider: str
    model: str | None
    score: float
    reasons: list[str]
    cost: dict[str, Any]
