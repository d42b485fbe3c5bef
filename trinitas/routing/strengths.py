"""What families of models are good at. No catalogue says, so this is a judgement, made in 2026-07.

A family is a pattern, so a new version is known as soon as the price list has it.
"""

import functools
import re
from typing import NamedTuple

UNKNOWN = 0.4
"""The strength of a model in no known family."""
SEARCH_FACTOR = 0.85
"""Scales a family's general strength for search, unless it has a strength of its own for that."""
_VERSION = r"(?P<version>\d(?:[.-]\d\d?(?![\db]))?)"


class Family(NamedTuple):
    maker: str
    pattern: str
    """A regular expression for its models' names, in which `#` stands for the version."""
    general: float
    by_task: dict[str, float] = {}  # noqa: RUF012
    is_open: bool = False
    """Its weights are open, so other providers host it, and their free tiers cover it."""

    def strength(self, task: str) -> float:
        """How good the family is at a task, from 0 to 1."""
        if task in self.by_task:
            return self.by_task[task]
        return self.general * SEARCH_FACTOR if task == "search" else self.general


class Release(NamedTuple):
    family: Family
    version: float


# A model belongs to the first family that matches.
FAMILIES = [
    Family("anthropic", "claude-fable-#", 0.96, {"code": 0.99, "reasoning": 1.0}),
    Family("anthropic", "claude-opus-#", 0.95, {"code": 1.0, "tools": 0.99, "reasoning": 0.98}),
    Family("anthropic", "claude-sonnet-#", 0.92, {"chat": 0.97, "code": 0.95, "tools": 0.97}),
    Family("anthropic", "claude-haiku-#", 0.76),
    Family("openai", "gpt-oss-120b", 0.7, {"vision": 0.1}, is_open=True),
    Family("openai", "gpt-#-codex(?!-mini)", 0.75, {"code": 0.95}),
    Family("openai", "gpt-#-mini", 0.79),
    Family("openai", "gpt-#-nano", 0.6),
    Family("openai", "gpt-#-pro", 0.85, {"reasoning": 1.0}),
    Family("openai", "gpt-#$", 0.96, {"reasoning": 0.99}),
    Family("openai", "text-embedding-#-large", 0.95),
    Family("openai", "text-embedding-#-small", 0.85),
    Family("openai", "gpt-image-#$", 1.0),
    Family("google", "gemini-#-pro-image", 0.97),
    Family("google", "gemini-#-flash-image", 0.9),
    Family("google", "imagen-#", 0.82),
    Family("google", "gemini-embedding-(?:00)?#", 0.95),
    Family("google", "gemini-#-flash-lite", 0.68),
    Family("google", "gemini-#-flash", 0.86, {"vision": 0.92}),
    Family("google", "gemini-#-pro", 0.91, {"vision": 1.0, "reasoning": 0.95}),
    Family("xai", "grok-#(?:-latest)?$", 0.8, {"search": 0.78}),
    Family("deepseek", "deepseek-v#(?!.*flash)", 0.78, {"code": 0.8}, is_open=True),
    Family("deepseek", "deepseek-(?:reasoner|r1)$", 0.68, {"reasoning": 0.76}, is_open=True),
    Family("kimi", "kimi-k#", 0.78, {"code": 0.82, "tools": 0.82}, is_open=True),
    Family("zai", "glm-#$", 0.76, {"code": 0.81}, is_open=True),
    Family("minimax", "minimax-m#", 0.74, {"code": 0.78}, is_open=True),
    Family("alibaba", "qwen#-(?:max|coder-plus|coder-480b|235b|plus)", 0.73, is_open=True),
    Family("mistral", "devstral-(?:medium-)?latest", 0.55, {"code": 0.75}),
    Family("mistral", "mistral-(?:large|medium)-(?:latest|3)", 0.72),
    Family("mistral", "mistral-embed", 0.72),
    Family("meta", "llama-#-(?:70b|maverick)", 0.6, is_open=True),
    Family("perplexity", "sonar-pro", 0.55, {"search": 1.0}),
    Family("perplexity", "sonar(?:-reasoning-pro)?$", 0.5, {"search": 0.86}),
    Family("perplexity", "pplx-embed", 0.7),
    Family("cohere", "embed-v#", 0.9),
]


@functools.lru_cache(maxsize=20_000)
def release_of(name: str) -> Release | None:
    """Return a model's family and version, if known. A snapshot date and a reseller's prefix are ignored."""
    unprefixed = name.lower().rpartition("/")[2]
    base_name = re.sub(r"-20\d\d-?\d\d-?\d\d|@.*", "", unprefixed)
    for family, pattern in zip(FAMILIES, _patterns(), strict=True):
        if match := pattern.search(base_name):
            version = match.groupdict().get("version") or "0"
            return Release(family, float(version.replace("-", ".")))
    return None


@functools.cache
def _patterns() -> list[re.Pattern[str]]:
    return [re.compile(r"(?:^|\.)" + family.pattern.replace("#", _VERSION)) for family in FAMILIES]
