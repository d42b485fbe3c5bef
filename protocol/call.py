"""What a handler knows of the request that it serves, and how it reports on the way."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from protocol.errors import Json, RequestId
from protocol.jsonrpc import notification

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
    """False once its token has been revoked."""
    before_request: Callable[[], None] = lambda: None
    """May raise `RpcError` to refuse one."""


@dataclass
class Call:
    """Handlers run on worker threads. `progress` and `log` are for them, and block until sent."""

    peer: Peer
    client: str | None = None
    capabilities: Json = field(default_factory=dict)
    send: Callable[[Json], None] | None = None
    progress_token: RequestId | None = None
    log_level: str | None = None
    over: bool = False
    """Set once the request is answered or cancelled. A long handler should then stop."""
    _reported: float = float("-inf")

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
