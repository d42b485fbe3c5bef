"""Providers from the AI Provider Registry, and models from LiteLLM's price list, in one shape."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

MILLION = 1_000_000

# LiteLLM's names, and those that people use, where the registry has another.
_PROVIDER_NAMES: dict[str, str] = dict(
    re.findall(
        r"(\S+)=(\S+)",
        """gemini=google together-ai=together fireworks-ai=fireworks moonshot=kimi cohere-chat=cohere
        nvidia-nim=nvidia dashscope=alibaba bedrock=amazon-bedrock bedrock-converse=amazon-bedrock
        vertex-ai-language-models=google-vertex vertex-ai-anthropic-models=google-vertex-anthropic
        vertex-ai-embedding-models=google-vertex vertex-ai-image-models=google-vertex azure-ai=azure
        vercel-ai-gateway=vercel friendliai=friendli gmi=gmicloud cloudflare=cloudflare-workers-ai
        snowflake=snowflake-cortex claude=anthropic grok=xai""",
    )
)
_MODES = {"chat": "chat", "responses": "chat", "embedding": "embeddings", "image_generation": "image"}
_ABILITIES = {
    "function_calling": "tools",
    "reasoning": "reasoning",
    "vision": "vision",
    "web_search": "search",
}
# Variants for other jobs, and entries that are price tiers or experiments rather than models.
_NOT_GENERAL = re.compile(
    r"audio|realtime|tts|transcribe|-live|guard|robotics|lyria|computer-use|deep-research|customtools|"
    r"openrouter/(auto|free|bodybuilder)|-exp\b|^ft:|^container$|preset/|commitment|(^|/)(low|medium|high|hd|standard|\d+-x-\d+|eu|us|global)[/.-]"
)


class Provider(msgspec.Struct):
    id: str
    api_style: str = "openai"
    free: bool = False
    supports: list[str] = []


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
    needs_responses_api: bool = False


class _Priced(msgspec.Struct):
    litellm_provider: str
    mode: str
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    input_cost_per_image: float | None = None
    output_cost_per_image: float | None = None
    max_input_tokens: float | None = None
    deprecation_date: str | None = None


def provider_id(name: str) -> str:
    name = name.strip().lower().replace("_", "-")
    return _PROVIDER_NAMES.get(name, name)


def parse_registry(text: str) -> Registry:
    given, providers = _object(text), []
    for entry in given["providers"] if isinstance(given.get("providers"), list) else ():
        with contextlib.suppress(msgspec.ValidationError):  # one odd entry must not cost the rest
            provider = msgspec.convert(entry, Provider)
            provider.supports = list(dict.fromkeys(name.replace("web_", "") for name in provider.supports))
            providers.append(provider)
    if not providers:
        raise ValueError("no providers")
    metadata = given["metadata"] if isinstance(given.get("metadata"), dict) else {}
    return Registry(
        {key: str(metadata[key])[:200] for key in ("name", "version", "last_updated") if key in metadata},
        providers,
    )


def parse_prices(text: str) -> list[Model]:
    if not (models := list(_models(_object(text)))):
        raise ValueError("no models")
    return models


def _object(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _models(entries: dict[str, Any]) -> Iterator[Model]:
    for key, entry in entries.items():
        try:
            priced = msgspec.convert(entry, _Priced)
        except msgspec.ValidationError:
            continue
        if (mode := _MODES.get(priced.mode)) is None or _NOT_GENERAL.search(key):
            continue
        mode = "embeddings" if "embed" in key else mode  # some resellers list every model as chat
        further = [ability for flag, ability in _ABILITIES.items() if entry.get(f"supports_{flag}") is True]
        yield Model(
            provider_id(priced.litellm_provider),
            key.removeprefix(f"{priced.litellm_provider}/"),
            frozenset([mode, "code", *further] if mode == "chat" else [mode]),
            _per_million(priced.input_cost_per_token),
            _per_million(priced.output_cost_per_token),
            int(priced.max_input_tokens or 0) or None,
            (priced.output_cost_per_image or priced.input_cost_per_image) if mode == "image" else None,
            priced.deprecation_date,
            priced.mode == "responses",
        )


def _per_million(price: float | None) -> float | None:
    return None if price is None or price < 0 else round(price * MILLION, 6)
