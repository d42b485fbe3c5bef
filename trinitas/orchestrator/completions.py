"""Send one request to an OpenAI-compatible chat endpoint, and parse the response."""

import email.utils
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

import httpx
import msgspec

from trinitas.files import downloads
from trinitas.settings import OPENAI_URL

ASSUMED_PRICE = (5.0, 25.0)
"""For a model whose price is not known. It is high, so that the spending cap still protects."""
MAX_RESPONSE_BYTES = 8 * 2**20
_RETRYABLE_STATUSES = (408, 409, 425, 429)
_NEW_LIMIT_FIELD = "max_completion_tokens"
_NOT_A_COMPLETION = "the answer is not a chat completion in JSON"
LEAST_SHARE_READ = 0.85
SHORTEST_CHECKED = 1000
"""A prompt of fewer tokens fits any context."""
_PIECE = re.compile(
    r"""
    [\u0e00-\u0e7f]{1,4} | [\u3040-\u30ff]{1,3} | [\u3400-\u9fff\uac00-\ud7af]{1,2}  # Thai, kana, Han, Hangul
    | [A-Z]?[a-z]{1,10} | [A-Z]{1,5} | [^\W\d_A-Za-z]{1,6}  # a word, or part of a long one
    | \d{1,3}
    | [^\w\s]{2,} | (?<=\s)[^\w\s] | [^\w\s](?![^\W\d])  # signs, except one that joins the word after it
    | \s{2,}
    """,
    re.VERBOSE,
)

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

    def __str__(self) -> str:
        return f"{self.model} at {downloads.shown(self.base_url)}"


class AttemptFailed(Exception):
    """One request failed. `retry_after` is the delay in seconds that the provider asked for, if any."""

    def __init__(self, cause: str, *, retryable: bool = True, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retryable = retryable
        self.retry_after = retry_after


class StoppedEarly(AttemptFailed):
    """The model began an answer, but a limit or a filter ended it."""


class Reply(NamedTuple):
    """What a model wrote. A count of 0, or None, means that the provider did not say."""

    text: str
    input_tokens: int
    output_tokens: int
    model: str | None = None
    dollars: float | None = None
    failure: AttemptFailed | None = None
    """Why the text cannot be used, although it is paid for."""


def cost_at(price: tuple[float, float], input_tokens: int, output_tokens: int) -> float:
    """Return the cost of a call in US dollars, given the prices of a million tokens in and out."""
    return (input_tokens * price[0] + output_tokens * price[1]) / 1e6


class _Usage(msgspec.Struct):
    prompt_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None
    completion_tokens: Annotated[int, msgspec.Meta(ge=0, le=2**40)] | None = None


class _Error(msgspec.Struct):
    """An error in a response of status 200. OpenRouter sends that status before the model has finished."""

    code: int | str | None = None
    message: str | None = None


class _Message(msgspec.Struct):
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text", "")) for part in self.content)
        return self.content or ""


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None
    error: _Error | str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: _Error | str | None = None


class ChatClient:
    """Asks one provider for completions, and remembers what it calls the limit on an answer's tokens."""

    def __init__(self, http: httpx.Client, provider: Provider, max_tokens: int) -> None:
        self._http, self._provider, self._max_tokens = http, provider, max_tokens
        # The reasoning models of OpenAI and Azure reject `max_tokens`. Most other servers know nothing else.
        self._limit_field = _NEW_LIMIT_FIELD if provider.base_url.startswith(OPENAI_URL) else "max_tokens"

    def request(self, messages: Messages, timeout: float) -> Reply:
        """Ask for one completion. Raises `AttemptFailed` if none arrives within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        limit_field = self._limit_field
        response, body = self._post(messages, limit_field, deadline)
        wants_new_field = response.status_code == HTTPStatus.BAD_REQUEST and _NEW_LIMIT_FIELD.encode() in body
        if wants_new_field and limit_field != _NEW_LIMIT_FIELD:
            response, body = self._post(messages, _NEW_LIMIT_FIELD, deadline)
            if response.is_success:
                self._limit_field = _NEW_LIMIT_FIELD
        if not response.is_success:
            raise AttemptFailed(
                f"HTTP {response.status_code} {body[:4000].decode(errors='replace')}",
                retryable=_is_temporary(response.status_code),
                retry_after=_parse_retry_after(response.headers.get("retry-after", "")),
            )
        return self._reply_in(body, messages)

    def _post(self, messages: Messages, limit_field: str, deadline: float) -> tuple[httpx.Response, bytes]:
        provider = self._provider
        payload = {
            "model": provider.model,
            "messages": [dict(message) for message in messages],
            limit_field: self._max_tokens,
        }
        headers = {"authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
        url = _endpoint(provider.base_url)
        try:
            with self._http.stream("POST", url, json=payload, headers=headers) as response:
                return response, downloads.body(response, deadline, MAX_RESPONSE_BYTES)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            retryable = isinstance(error, httpx.HTTPError)
            raise AttemptFailed(f"{type(error).__name__}: {error}", retryable=retryable) from None

    def _reply_in(self, body: bytes, messages: Messages) -> Reply:
        try:
            completion = msgspec.json.decode(body, type=_Completion)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise AttemptFailed(_NOT_A_COMPLETION) from None
        if not completion.choices:
            raise _failure_for(completion.error) if completion.error else AttemptFailed(_NOT_A_COMPLETION)

        choice, usage = completion.choices[0], completion.usage or _Usage()
        tokens_read = usage.prompt_tokens or 0
        error = completion.error or choice.error
        if error:
            failure: AttemptFailed | None = _failure_for(error)
        else:
            failure = _cut_prompt(messages, tokens_read) or self._cut_answer(choice.finish_reason, usage)
        return Reply(choice.message.text, tokens_read, usage.completion_tokens or 0, failure=failure)

    def _cut_answer(self, finish_reason: str | None, usage: _Usage) -> AttemptFailed | None:
        """Return the failure to report if the model did not finish its answer."""
        if finish_reason == "length":
            limit = usage.completion_tokens or self._max_tokens  # a server's own limit may be lower than ours
            return StoppedEarly(f"the answer was cut off at {limit:,} tokens", retryable=False)
        if finish_reason == "content_filter":
            return StoppedEarly("the provider's content filter stopped the answer", retryable=False)
        if finish_reason == "error":
            return AttemptFailed("the model failed in the middle of its answer")
        return None


def fewest_tokens(text: str) -> int:
    """Estimate the tokens in a text. The estimate errs low."""
    return sum(1 for _ in _PIECE.finditer(text))


def was_cut(prompt: str, tokens_read: int) -> bool:
    """Return whether `tokens_read` is too few for the whole prompt. 0 means that it is not known.

    Ollama shortens a prompt that exceeds its context to half of that context, and answers as if all were
    well. Our usual estimate of tokens can be four times the true count, so it is no guide. The count is
    compared with the pieces that a tokenizer splits a text into, each of which takes a token or more.
    """
    is_guess = abs(4 * tokens_read - len(prompt)) < len(prompt) / 50  # some gateways just divide by four
    if not tokens_read or is_guess:
        return False
    fewest = fewest_tokens(prompt)
    return fewest >= SHORTEST_CHECKED and tokens_read < LEAST_SHARE_READ * fewest


def _cut_prompt(messages: Messages, tokens_read: int) -> AttemptFailed | None:
    """Return the failure to report if the model did not get the whole prompt."""
    prompt = "\n".join(message["content"] for message in messages)
    if not was_cut(prompt, tokens_read):
        return None
    return AttemptFailed(
        f"the model read only {tokens_read:,} tokens of at least {fewest_tokens(prompt):,}, so "
        "its answer was not used. Send less, or give it a longer context: for Ollama, restart that with a "
        "higher OLLAMA_CONTEXT_LENGTH.",
        retryable=False,
    )


def _failure_for(error: _Error | str) -> AttemptFailed:
    """Return the failure for an error in a response's body. Its code, if a number, is an HTTP status."""
    if isinstance(error, str):
        error = _Error(message=error)
    code = str(error.code or "")
    is_status = re.fullmatch("[0-9]{3}", code)
    return AttemptFailed(
        f"error {code} {(error.message or '')[:4000]}", retryable=not is_status or _is_temporary(int(code))
    )


def _is_temporary(status: int) -> bool:
    return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _RETRYABLE_STATUSES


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
