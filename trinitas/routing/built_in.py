"""A few well-known providers and models, for when no catalogue has ever been fetched."""

from trinitas.routing.catalogue import Model, Provider, Registry

DATE = "2026-07"

_GENERAL = "chat code tools reasoning vision"
# Each provider's API style, and whether it has a free tier.
_PROVIDERS = {
    "anthropic": ("anthropic", False),
    "openai": ("openai", False),
    "google": ("google", True),
    "xai": ("openai", False),
    "deepseek": ("openai", False),
    "mistral": ("openai", True),
    "groq": ("openai", True),
    "perplexity": ("openai", False),
    "cohere": ("cohere", True),
}
# The numbers are `Model`'s input price, output price, context and image price.
MODELS = [
    Model(provider, name, frozenset(abilities.split()), *numbers)
    for provider, name, abilities, *numbers in (
        ("anthropic", "claude-opus-4-8", _GENERAL, 5, 25, 1_000_000),
        ("anthropic", "claude-sonnet-4-6", _GENERAL, 3, 15, 1_000_000),
        ("anthropic", "claude-haiku-4-5", _GENERAL, 1, 5, 200_000),
        ("openai", "gpt-5.5", f"{_GENERAL} search", 5, 30, 1_050_000),
        ("openai", "gpt-5.4-mini", f"{_GENERAL} search", 0.75, 4.5, 272_000),
        ("openai", "text-embedding-3-large", "embeddings", 0.13, 0, 8191),
        ("openai", "text-embedding-3-small", "embeddings", 0.02, 0, 8191),
        ("openai", "gpt-image-2", "image"),
        ("google", "gemini-3.1-pro-preview", f"{_GENERAL} search", 2, 12, 1_048_576),
        ("google", "gemini-3.5-flash", f"{_GENERAL} search", 1.5, 9, 1_048_576),
        ("google", "gemini-3.1-flash-lite", f"{_GENERAL} search", 0.25, 1.5, 1_048_576),
        ("google", "gemini-embedding-2", "embeddings", 0.2, 0, 8192),
        ("google", "gemini-3.1-flash-image-preview", "image", None, None, None, 0.045),
        ("xai", "grok-4.3", f"{_GENERAL} search", 1.25, 2.5, 1_000_000),
        ("deepseek", "deepseek-v4-pro", "chat code tools", 0.435, 0.87, 1_000_000),
        ("mistral", "mistral-large-3", "chat code tools vision", 0.5, 1.5, 262_144),
        ("mistral", "mistral-embed", "embeddings", 0.1, 0, 8192),
        ("groq", "openai/gpt-oss-120b", "chat code tools reasoning", 0.15, 0.6, 131_072),
        ("perplexity", "sonar-pro", "chat search", 3, 15, 200_000),
        ("cohere", "embed-v4.0", "embeddings", 0.12, 0, 128_000),
    )
]


def _abilities_of(provider: str) -> list[str]:
    abilities: set[str] = set()
    for model in MODELS:
        if model.provider == provider:
            abilities |= model.abilities
    return sorted(abilities)


REGISTRY = Registry(
    {"name": "Trinitas's built-in table", "last_updated": DATE},
    [Provider(id, style, free, _abilities_of(id)) for id, (style, free) in _PROVIDERS.items()],
)
