"""Send one request to an OpenAI-compatible chat endpoint, and parse the response."""

import email.utils
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import httpx
import msgspec

from trinitas.files import downloads
from trinitas.settings import OPENAI_URL

ASSUMED_PRICE = (5.0, 25.0)
"""For a model whose price is not known. It is high, so that the spending cap still protects."""
MAX_RESPONSE_BYTES = 8 * 2**20
_RETRYABLE_STATUSES = (408, 409, 425, 429)

Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Provider:
    """An OpenAI-compatible endpoint, and the model to use there."""

    base_url: str
    model: str
    api_key: str | None = field(default=None, repr=False)
    per_minute: int = 60
    """The most calls in a minute, or 0 for no limit."""
    price: tuple[float, float] = ASSUMED_PRICE
    """US dollars for a million input tokens, and for a million output tokens."""

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """Return the cost of a call in US dollars."""
        return cost_at(self.price, input_tokens, output_tokens)

    def __str__(self) -> str:
        return f"{self.model} at {downloads.shown(self.base_url)}"


class Reply(NamedTuple):
    """What a model wrote. A count of 0, or None, means that the provider did not say."""

    text: str
    input_tokens: int
    output_tokens: int
    model: str | None = None
    dollars: float | None = None
    is_truncated: bool = False


def cost_at(price: tuple[float, float], input_tokens: int, output_tokens: int) -> float:
    """Return the cost of a call in US dollars, given the prices of a million tokens in and out."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6


class AttemptFailed(Exception):
    """One request failed. `retry_after` is the delay in seconds that the provider asked for, if any."""

    def __init__(self, cause: str, *, retryable: bool = True, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retryable = retryable
        self.retry_after = retry_after


class Usage(msgspec.Struct):
    prompt_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None
    completion_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: Usage | None = None

    @property
    def text(self) -> str:
        content = self.choices[0].message.content
        if isinstance(content, list):
            return "".join(str(part.get("text", "")) for part in content)
        return content or ""

    def as_reply(self) -> Reply:
        usage, is_truncated = self.usage or Usage(), self.choices[0].finish_reason == "length"
        return Reply(
            self.text, usage.prompt_tokens or 0, usage.completion_tokens or 0, is_truncated=is_truncated
        )


def request(
    client: httpx.Client, provider: Provider, messages: Messages, max_tokens: int, timeout: float
) -> Reply:
    """Ask for one completion. Raises `AttemptFailed` if there is no valid one within `timeout` seconds."""
    # OpenAI's newer models reject `max_tokens`, and most other servers accept nothing else.
    limit_field = "max_completion_tokens" if provider.base_url.startswith(OPENAI_URL) else "max_tokens"
    payload = {
        "model": provider.model,
        "messages": [dict(message) for message in messages],
        limit_field: max_tokens,
    }
    headers = {"authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
    deadline = time.monotonic() + timeout
    try:
        with client.stream("POST", _endpoint(provider.base_url), json=payload, headers=headers) as response:
            body = downloads.body(response, deadline, MAX_RESPONSE_BYTES)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        retryable = isinstance(error, httpx.HTTPError)
        raise AttemptFailed(f"{type(error).__name__}: {error}", retryable=retryable) from None
    if not response.is_success:
        status = response.status_code
        raise AttemptFailed(
            f"HTTP {status} {body[:4000].decode(errors='replace')}",
            retryable=status >= 500 or status in _RETRYABLE_STATUSES,
            retry_after=_parse_retry_after(response.headers.get("retry-after", "")),
        )
    try:
        return msgspec.json.decode(body, type=Completion).as_reply()
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise AttemptFailed("the answer is not a chat completion in JSON") from None


def _endpoint(base_url: str) -> str:
    """The URL to post to. The base may already end in the endpoint's path, and may have a query."""
    base, _, query = base_url.partition("?")
    url = base.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    return f"{url}?{query}" if query else url


def _parse_retry_after(header: str) -> float | None:
    """The seconds to wait, from a header that holds either a number or a date."""
    try:
        date = email.utils.parsedate_tz(header)
        seconds = email.utils.mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return seconds if seconds >= 0 else None
