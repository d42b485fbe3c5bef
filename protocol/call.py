"""What a handler knows of the request that it serves, and how it reports and asks on the way."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from protocol.errors import MISSING_CAPABILITY, Json, RequestId, RpcError
from protocol.jsonrpc import notification
from protocol.questions import Answers, InputRequired, Question, is_declared

STREAMABLE_HTTP = "http"
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


async def _always() -> bool:
    return True


@dataclass(frozen=True)
class Peer:
    """The far end of a connection, as its transport saw it."""

    transport: str
    grant: object = None
    """What the application made of the peer's token."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """HTTP headers, by their names in lower case."""
    is_welcome: Callable[[], Awaitable[bool]] = _always
    """Tells whether its token is still good."""
    before_request: Callable[[], None] = lambda: None
    """Is called before each request, and may raise `RpcError` to refuse it."""
    takes_requests: bool = True
    """False if nothing but the reply can be sent to it."""


@dataclass
class Call:
    """One request, as its handler sees it on a worker thread. `progress` and `log` block until sent."""

    peer: Peer
    client: str | None = None
    capabilities: Json = field(default_factory=dict)
    send: Callable[[Json], None] | None = None
    progress_token: RequestId | None = None
    log_level: str | None = None
    over: bool = False
    """Set once the request is answered or cancelled. A long handler should then stop."""
    roots: list[Json] = field(default_factory=list)
    """The client's open folders, if the registry `needs_roots` and the client names any."""
    notes: Json = field(default_factory=dict)
    """What the handler wants to know when it is run again after a question. The client may read it."""
    answers: Answers = field(default_factory=dict)
    _reported: float = float("-inf")

    def can_ask(self, capability: str) -> bool:
        """Return whether the client takes questions of a kind: "roots", "elicitation" or "sampling"."""
        return is_declared(capability, self.capabilities)

    def ask(self, name: str, question: Question) -> Json | None:
        """Return the client's answer to one question, as `ask_all` does."""
        return self.ask_all({name: question})[name]

    def ask_all(self, questions: Mapping[str, Question]) -> Answers:
        """Return the client's answers, or end the handler so that it is run again when they are there.

        An answer is returned once, so to use its name again is to ask again.
        """
        missing: Json = {one.capability: {} for one in questions.values() if not self.can_ask(one.capability)}
        if missing:
            problem = f"This needs a client with {' and '.join(missing)}."
            raise RpcError(MISSING_CAPABILITY, problem, {"requiredCapabilities": missing})
        if not questions.keys() <= self.answers.keys():
            raise InputRequired(questions)
        return {name: self.answers.pop(name) for name in questions}

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        if self.progress_token is not None and done > self._reported:
            self._reported = done
            params = {"progressToken": self.progress_token, "progress": done}
            details = {"total": total, "message": message}
            self._notify("notifications/progress", params | {k: v for k, v in details.items() if v})

    def log(self, level: str, data: object) -> None:
        if self.log_level in LOG_LEVELS[: LOG_LEVELS.index(level) + 1]:
            self._notify("notifications/message", {"level": level, "data": data})

    def _notify(self, method: str, params: Json) -> None:
        if not self.over and self.send is not None:
            self.send(notification(method, params))
