"""Parse the two catalogues: providers from the AI Provider Registry, and models from LiteLLM's prices."""

import contextlib
import re
from typing import Any, NamedTuple

import msgspec

MILLION = 1_000_000

# Other names for providers, from LiteLLM or common use, each with the registry's id.
_PROVIDER_ALIASES = {
    "gemini": "google",
    "together-ai": "together",
    "fireworks-ai": "fireworks",
    "moonshot": "kimi",
    "cohere-chat": "cohere",
    "nvidia-nim": "nvidia",
    "dashscope": "alibaba",
    "bedrock": "amazon-bedrock",
    "bedrock-converse": "amazon-bedrock",
    "vertex-ai-language-models": "google-vertex",
    "vertex-ai-anthropic-models": "google-vertex-anthropic",
    "vertex-ai-embedding-models": "google-vertex",
    "vertex-ai-image-models": "google-vertex",
    "azure-ai": "azure",
    "vercel-ai-gateway": "vercel",
    "friendliai": "friendli",
    "gmi": "gmicloud",
    "cloudflare": "cloudflare-workers-ai",
    "snowflake": "snowflake-cortex",
    "claude": "anthropic",
    "grok": "xai",
}
_MODES = {"chat": "chat", "responses": "chat", "embedding": "embeddings", "image_generation": "image"}
_ABILITIES = {
    "function_calling": "tools",
    "reasoning": "reasoning",
    "vision": "vision",
    "web_search": "search",
}
# Special-purpose variants, and entries that are price tiers or experiments rather than models.
_EXCLUDED_MODELS = re.compile(
    r"audio|realtime|tts|transcribe|-live|guard|robotics|lyria|computer-use|deep-research|customtools|"
    r"openrouter/(auto|free|bodybuilder)|-exp\b|^ft:|^container$|preset/|commitment|(^|/)(low|medium|high|hd|standard|\d+-x-\d+|eu|us|global)[/.-]"
)


class Provider(msgspec.Struct):
    id: str
    api_style: str = "openai"
    free: bool = False
    supports: list[str] = []

    def can_do(self, task: str) -> bool:
        """Whether the registry lists this provider for a task. Chat counts for code too."""
        return task in self.supports or (task == "code" and "chat" in self.supports)


class Registry(NamedTuple):
    metadata: dict[str, Any]
    providers: list[Provider]


class Model(NamedTuple):
    provider: str
    name: str
    abilities: frozenset[str]
    input_price: float | None = None
    """US dollars for a million tokens, as is `output_price`."""
    output_price: float | None = None
    context: int | None = None
    image_price: float | None = None
    retires: str | None = None
    """An ISO date."""
    needs_responses_api: bool = False


class _PriceEntry(msgspec.Struct):
    litellm_provider: str
    mode: str
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    input_cost_per_image: float | None = None
    output_cost_per_image: float | None = None
    max_input_tokens: float | None = None
    deprecation_date: str | None = None


def provider_id(name: str) -> str:
    """Return the registry's id for a provider's name."""
    name = name.strip().lower().replace("_", "-")
    return _PROVIDER_ALIASES.get(name, name)


def parse_registry(text: str) -> Registry:
    """Parse the AI Provider Registry, skipping bad entries. Raises `ValueError` if it has no providers."""
    document = _json_object(text)
    entries = document.get("providers")
    if not isinstance(entries, list):
        entries = []
    providers = []
    for entry in entries:
        with contextlib.suppress(msgspec.ValidationError):
            provider = msgspec.convert(entry, Provider)
            provider.supports = list(dict.fromkeys(name.replace("web_", "") for name in provider.supports))
            providers.append(provider)
    if not providers:
        raise ValueError("no providers")
    return Registry(_metadata(document.get("metadata")), providers)


def parse_prices(text: str) -> list[Model]:
    """Parse LiteLLM's price list, skipping bad entries. Raises `ValueError` if it has no models."""
    parsed = (_model(key, entry) for key, entry in _json_object(text).items())
    models = [model for model in parsed if model is not None]
    if not models:
        raise ValueError("no models")
    return models


def _json_object(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _metadata(raw: object) -> dict[str, str]:
    if not isinstance(raw, dict):
        return {}
    return {key: str(raw[key])[:200] for key in ("name", "version", "last_updated") if key in raw}


def _model(key: str, raw: Any) -> Model | None:
    """Convert one entry of the price list. Returns None if it is invalid, or not a model that we route to."""
    try:
        entry = msgspec.convert(raw, _PriceEntry)
    except msgspec.ValidationError:
        return None
    mode = _MODES.get(entry.mode)
    if mode is None or _EXCLUDED_MODELS.search(key):
        return None
    if "embed" in key:  # some resellers list every model as chat
        mode = "embeddings"

    abilities = [mode]
    if mode == "chat":
        abilities.append("code")
        abilities += [ability for flag, ability in _ABILITIES.items() if raw.get(f"supports_{flag}") is True]
    image_price = entry.output_cost_per_image or entry.input_cost_per_image
    return Model(
        provider=provider_id(entry.litellm_provider),
        name=key.removeprefix(f"{entry.litellm_provider}/"),
        abilities=frozenset(abilities),
        input_price=_per_million(entry.input_cost_per_token),
        output_price=_per_million(entry.output_cost_per_token),
        context=int(entry.max_input_tokens or 0) or None,
        image_price=image_price if mode == "image" else None,
        retires=entry.deprecation_date,
        needs_responses_api=entry.mode == "responses",
    )


def _per_million(price: float | None) -> float | None:
    return None if price is None or price < 0 else round(price * MILLION, 6)
