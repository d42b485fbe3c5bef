"""What is asked of the router, and what it answers."""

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


class Choice(msgspec.Struct):
    provider: str
    model: str | None
    score: float
    reasons: list[str]
    cost: dict[str, Any]
