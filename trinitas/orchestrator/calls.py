"""Call a model, with retries, a rate limit and a spending cap."""

import contextlib
import logging
import random
import time
from collections.abc import Mapping
from typing import NamedTuple, Self

import httpx

from trinitas import redaction
from trinitas.errors import InvalidInput, ModelError
from trinitas.orchestrator.agents import AGENTS, Agent
from trinitas.orchestrator.completions import (
    ASSUMED_PRICE,
    AttemptFailed,
    ChatClient,
    Messages,
    Provider,
    StoppedEarly,
    cost_at,
)
from trinitas.orchestrator.limits import RateLimiter, Spending
from trinitas.results.budget import count_tokens
from trinitas.routing.router import router_for
from trinitas.settings import OPENAI_URL, Settings

log = logging.getLogger("trinitas.orchestrator")

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 120.0


class CutOff(ModelError):
    """The model could be reached, but did not finish its answer."""


class Answer(NamedTuple):
    """A model's reply. `usage` has `input_tokens`, `output_tokens` and the `cost` in US dollars."""

    text: str
    model: str
    usage: dict[str, float]


class Orchestrator(contextlib.AbstractContextManager["Orchestrator"]):
    """A client for one or more providers. It is safe to share between threads."""

    def __init__(
        self,
        providers: Mapping[str, Provider | Agent],
        *,
        max_cost: float | None = None,
        timeout: float = 120.0,
        retries: int = 4,
        max_tokens: int = 8192,
        max_calls: int | None = None,
        redact_secrets: bool = True,
    ) -> None:
        """`providers` are keyed by their ids in the registry. The first is the default."""
        self.spending = Spending(max_cost, max_calls)
        self.providers = dict(providers)
        self._limiters = {name: RateLimiter(provider.per_minute) for name, provider in providers.items()}
        self._timeout, self._retries, self._max_tokens = timeout, retries, max_tokens
        self._redact_secrets = redact_secrets
        self._client = httpx.Client(timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))
        self._models = {
            name: one if isinstance(one, Agent) else ChatClient(self._client, one, max_tokens)
            for name, one in providers.items()
        }

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Make an orchestrator for the agent, or else the endpoint, in the `orchestrator_*` settings."""
        provider: Provider | Agent
        if settings.orchestrator_agent:
            provider = AGENTS[settings.orchestrator_agent](
                settings, _price(settings, settings.orchestrator_agent_model)
            )
        else:
            provider = _endpoint_in(settings)
        return cls(
            {"default": provider},
            max_cost=settings.orchestrator_max_cost,
            timeout=settings.orchestrator_timeout,
            retries=settings.orchestrator_retries,
            max_calls=settings.orchestrator_agent_calls if settings.orchestrator_agent else None,
            redact_secrets=settings.redact_secrets,
        )

    def __exit__(self, *exception: object) -> None:
        self.stop_agents()
        self._client.close()

    def stop_agents(self) -> None:
        """End the agents' programs that any thread is waiting for. Those calls, and later ones, fail."""
        for provider in self.providers.values():
            if isinstance(provider, Agent):
                provider.processes.close()

    def ask(self, messages: Messages, label: str = "call", provider: str | None = None) -> Answer:
        """Return a model's answer, retrying after temporary failures. `label` names the call in the log.

        Raises `ModelError` when the retries are used up, or at a failure that a retry cannot fix.
        """
        name = provider if provider in self.providers else next(iter(self.providers))
        chosen, limiter = self.providers[name], self._limiters[name]
        if self._redact_secrets:  # a memory may be from before a rule, or from while redaction was off
            messages = [{**message, "content": redaction.redact(message["content"])} for message in messages]
        estimated_input = sum(count_tokens(message["content"]) for message in messages)
        attempt = 0
        while True:
            attempt += 1
            prefix = f"{label}: {chosen}, try {attempt}"
            try:
                with self.spending.up_to(cost_at(chosen.price, estimated_input, self._max_tokens)):
                    limiter.wait()
                    started = time.monotonic()
                    answer = self._attempt(name, messages, estimated_input)
            except AttemptFailed as failure:
                cause = _safe_message(failure, chosen)
                log.info("%s: failed in %.1f s, %s", prefix, time.monotonic() - started, cause)
                may_retry, retry_after = self._may_retry(failure, attempt), failure.retry_after
                error = CutOff if isinstance(failure, StoppedEarly) else ModelError
            else:
                usage = "{input_tokens} tokens in, {output_tokens} out, ${cost:.4f}".format(**answer.usage)
                log.info("%s: ok in %.1f s, %s", prefix, time.monotonic() - started, usage)
                return answer
            if not may_retry:  # raised outside `except`, since the failure may quote the API key
                raise error(f"{prefix} failed: {cause}")
            if retry_after is None:
                time.sleep(_backoff_seconds(attempt))
            else:
                limiter.pause(retry_after)

    def _attempt(self, name: str, messages: Messages, estimated_input: int) -> Answer:
        """Send one request and record its cost, which is due even if the answer cannot be used."""
        provider = self.providers[name]
        reply = self._models[name].request(messages, self._timeout)
        text = reply.text
        input_tokens = reply.input_tokens or estimated_input
        output_tokens = reply.output_tokens or count_tokens(text)
        cost = reply.dollars or cost_at(provider.price, input_tokens, output_tokens)
        self.spending.add(input_tokens, output_tokens, cost)
        if reply.failure:
            raise reply.failure
        if not text.strip():
            raise AttemptFailed("the answer is empty")
        return Answer(
            text,
            reply.model or provider.model,
            {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": round(cost, 6)},
        )

    def _may_retry(self, failure: AttemptFailed, attempt: int) -> bool:
        if not failure.retryable or attempt > self._retries:
            return False
        return failure.retry_after is None or failure.retry_after <= MAX_RETRY_AFTER_SECONDS


def _endpoint_in(settings: Settings) -> Provider:
    """The endpoint that the settings name. Raises `InvalidInput` if they name none."""
    key, url = (settings.orchestrator_api_key or "").strip(), settings.orchestrator_base_url
    if not key and url == OPENAI_URL:
        raise InvalidInput(
            "--live needs a model. Use an agent that you have with --agent claude, codex or gemini. Or set "
            "TRINITAS_ORCHESTRATOR_API_KEY, or TRINITAS_ORCHESTRATOR_BASE_URL for a local model."
        )
    if not (key.isascii() and key.isprintable() and url.lower().startswith(("http://", "https://"))):
        raise InvalidInput(
            "TRINITAS_ORCHESTRATOR_BASE_URL must be an http(s) URL, and the key one line of ASCII."
        )
    model = settings.orchestrator_model
    return Provider(url, model, key, settings.orchestrator_rpm, _price(settings, model))


def _price(settings: Settings, model: str | None) -> tuple[float, float]:
    """The model's input and output prices: from the settings, or else from the price list."""
    if settings.orchestrator_price:
        input_price, _, output_price = settings.orchestrator_price.partition(",")
        return float(input_price), float(output_price)
    listed = router_for(settings).price_of(model) if model else None
    return listed or ASSUMED_PRICE


def _backoff_seconds(attempt: int) -> float:
    """Exponential backoff, with jitter."""
    return min(FIRST_BACKOFF_SECONDS * 2.0 ** (attempt - 1), MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)


def _safe_message(failure: AttemptFailed, provider: Provider | Agent) -> str:
    """A failure as one short line without secrets. A provider's error may quote the API key."""
    message = str(failure)
    if isinstance(provider, Provider) and provider.api_key:
        message = message.replace(provider.api_key, redaction.mask("key"))
    line = " ".join(redaction.redact(message).split())
    return "".join(filter(str.isprintable, line))[:300]
