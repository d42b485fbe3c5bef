"""One chat completion, through whatever a provider's bad day puts in its way."""

import contextlib
import email.utils
import logging
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

import httpx
import msgspec

from trinitas.errors import InvalidInput, ModelError
from trinitas.files import downloads
from trinitas.memory import redaction
from trinitas.orchestrator.limits import Pace, Spending
from trinitas.results.budget import count_tokens
from trinitas.routing.router import router_for
from trinitas.settings import OPENAI_URL, Settings

log = logging.getLogger("trinitas.orchestrator")

ASSUMED_PRICE = (5.0, 25.0)
"""For a model whose price is not known. It is a dear one's, so that the cap still protects."""
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120.0
LARGEST_ANSWER_BYTES = 8 * 2**20
_WORTH_RETRYING = (408, 409, 425, 429)

Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Provider:
    base_url: str
    model: str
    api_key: str | None = field(default=None, repr=False)
    per_minute: int = 60
    """0 for no limit."""
    price: tuple[float, float] = ASSUMED_PRICE
    """US dollars for a million tokens in, and out."""

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.price[0] + output_tokens * self.price[1]) / 1e6


class Answer(NamedTuple):
    text: str
    model: str
    usage: dict[str, float]


class _Usage(msgspec.Struct):
    prompt_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None
    completion_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


class _Failed(Exception):
    def __init__(self, cause: str, *, may_pass: bool = True, wait: float | None = None) -> None:
        super().__init__(cause)
        self.may_pass, self.wait = may_pass, wait


class Orchestrator(contextlib.AbstractContextManager["Orchestrator"]):
    """It is safe to share between threads."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        *,
        max_cost: float | None = None,
        timeout: float = 120.0,
        retries: int = 4,
        max_tokens: int = 8192,
    ) -> None:
        """`providers` go by their ids in the registry. The first serves where a route names none of them."""
        self.spending = Spending(max_cost)
        self.providers = dict(providers)
        self._paces = {name: Pace(provider.per_minute) for name, provider in providers.items()}
        self._timeout, self._retries, self._max_tokens = timeout, retries, max_tokens
        self._client = httpx.Client(timeout=httpx.Timeout(timeout, connect=min(timeout, 10)))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        key, url = (settings.orchestrator_api_key or "").strip(), settings.orchestrator_base_url
        if not key and url == OPENAI_URL:
            raise InvalidInput(
                "--live needs TRINITAS_ORCHESTRATOR_API_KEY, or TRINITAS_ORCHESTRATOR_BASE_URL for a local "
                "model."
            )
        if not (key.isascii() and key.isprintable() and url.lower().startswith(("http://", "https://"))):
            raise InvalidInput(
                "TRINITAS_ORCHESTRATOR_BASE_URL must be an http(s) URL, and the key one line of ASCII."
            )
        if settings.orchestrator_price:
            first, _, second = settings.orchestrator_price.partition(",")
            price = float(first), float(second)
        else:
            price = router_for(settings).price_of(settings.orchestrator_model) or ASSUMED_PRICE
        provider = Provider(url, settings.orchestrator_model, key, settings.orchestrator_rpm, price)
        return cls(
            {"default": provider},
            max_cost=settings.orchestrator_max_cost,
            timeout=settings.orchestrator_timeout,
            retries=settings.orchestrator_retries,
        )

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def ask(self, messages: Messages, label: str = "call", provider: str | None = None) -> Answer:
        """Raises `ModelError` once the retries are used up, or at a failure that no retry would mend."""
        name = provider if provider in self.providers else next(iter(self.providers))
        chosen, pace = self.providers[name], self._paces[name]
        sent = sum(count_tokens(message["content"]) for message in messages)
        attempt = 0
        while True:
            attempt += 1
            with self.spending.up_to(chosen.cost(sent, self._max_tokens)):
                pace.wait()
                started = time.monotonic()
                opening = f"{label}: {chosen.model} at {downloads.shown(chosen.base_url)}, try {attempt}"
                try:
                    answer = self._counted(chosen, self._post(chosen, messages), sent)
                    usage = "{input_tokens} tokens in, {output_tokens} out, ${cost:.4f}".format(
                        **answer.usage
                    )
                    log.info("%s: ok in %.1f s, %s", opening, time.monotonic() - started, usage)
                    return answer
                except _Failed as error:
                    failure, cause = error, _scrubbed(str(error), chosen)
            log.info("%s: failed in %.1f s, %s", opening, time.monotonic() - started, cause)
            if not failure.may_pass or attempt > self._retries or (failure.wait or 0) > LONGEST_WAIT_SECONDS:
                raise ModelError(f"{opening} failed: {cause}")
            if failure.wait is not None:
                pace.pause(failure.wait)
            else:
                time.sleep(min(FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1), 30) * random.uniform(0.5, 1))

    def _post(self, provider: Provider, messages: Messages) -> _Completion:
        # OpenAI's newer models refuse the older name, and most other servers know no other.
        limit = "max_completion_tokens" if provider.base_url.startswith(OPENAI_URL) else "max_tokens"
        request = {
            "model": provider.model,
            "messages": [dict(one) for one in messages],
            limit: self._max_tokens,
        }
        headers = {"authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
        base, _, query = provider.base_url.partition("?")
        url = (
            f"{base.rstrip('/').removesuffix('/chat/completions')}/chat/completions{'?' * bool(query)}{query}"
        )
        deadline = time.monotonic() + self._timeout
        try:
            with self._client.stream("POST", url, json=request, headers=headers) as response:
                body = downloads.body(response, deadline, LARGEST_ANSWER_BYTES)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Failed(
                f"{type(error).__name__}: {error}", may_pass=isinstance(error, httpx.HTTPError)
            ) from None
        if not response.is_success:
            status = response.status_code
            raise _Failed(
                f"HTTP {status} {body[:4000].decode(errors='replace')}",
                may_pass=status >= 500 or status in _WORTH_RETRYING,
                wait=_seconds_in(response.headers.get("retry-after", "")),
            )
        try:
            return msgspec.json.decode(body, type=_Completion)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise _Failed("the answer is not a chat completion in JSON") from None

    def _counted(self, provider: Provider, completion: _Completion, sent: int) -> Answer:
        content, usage = completion.choices[0].message.content, completion.usage or _Usage()
        text = (
            "".join(str(part.get("text", "")) for part in content)
            if isinstance(content, list)
            else content or ""
        )
        counts = usage.prompt_tokens or sent, usage.completion_tokens or count_tokens(text)
        self.spending.add(*counts, cost := provider.cost(*counts))
        if completion.choices[0].finish_reason == "length":
            raise _Failed(f"the answer was cut off at {self._max_tokens:,} tokens", may_pass=False)
        if not text.strip():
            raise _Failed("the answer is empty")
        return Answer(
            text,
            provider.model,
            {"input_tokens": counts[0], "output_tokens": counts[1], "cost": round(cost, 6)},
        )


def _scrubbed(cause: str, provider: Provider) -> str:
    """A provider's error may quote the key."""
    hidden = cause.replace(provider.api_key, redaction.mask("key")) if provider.api_key else cause
    return "".join(filter(str.isprintable, " ".join(redaction.redact(hidden).split())))[:300]


def _seconds_in(retry_after: str) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        date = email.utils.parsedate_tz(retry_after)
        seconds = email.utils.mktime_tz(date) - time.time() if date else float(retry_after)
        return seconds if seconds >= 0 else None
    return None
