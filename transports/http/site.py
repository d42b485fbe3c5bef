"""What one HTTP port serves, and the checks that every request passes first."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import anyio
import anyio.to_thread
import h11

from protocol import limits
from protocol.call import STREAMABLE_HTTP, Peer
from protocol.errors import FORBIDDEN, UNAVAILABLE, RpcError
from transports.guard import bearer
from transports.http.authorization import ProtectedResource
from transports.http.exchange import NO_SUCH_PAGE, Exchange, Refusal
from transports.http.legacy_sse import MESSAGES_PATH, LegacySse
from transports.http.shared_sessions import SessionStore, SharedStreamable
from transports.http.streamable import SESSION_HEADER, Streamable
from transports.network import TOO_MANY_CONNECTIONS, Link, Network
from transports.websocket import serve_websocket

READY_SECONDS = 3.0
METRICS_PATH = "/metrics"
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Route = Callable[[Exchange, Peer], Awaitable[None]]
Admit = Callable[[], Awaitable[Peer]]
"""Gives the caller of a request. Raises `Refusal` unless its token is good."""


@dataclass(frozen=True)
class WebApp:
    """Pages that are served beside MCP, under one path."""

    name: str
    """The first part of its paths, and the transport of its callers."""
    route: Callable[[Exchange, Admit], Awaitable[None]]

    def owns(self, exchange: Exchange) -> bool:
        """Whether a request is for it. Its bare path still takes MCP, as any unused path does."""
        if exchange.path.rstrip("/") != f"/{self.name}":
            return exchange.path.startswith(f"/{self.name}/")
        return exchange.is_get and "event-stream" not in exchange.headers.get("accept", "")


@dataclass(frozen=True)
class Options:
    """What a `Site` serves besides MCP, and how it keeps sessions."""

    is_ready: Callable[[], bool]
    """Answers the readiness probe. It may block."""
    health_path: str = "/health"
    ready_path: str = "/ready"
    session_seconds: float = 3600.0
    shared_sessions: SessionStore | None = None
    """Where replicas keep sessions. Without it, this process keeps its own."""
    resource: ProtectedResource | None = None
    """Set if clients can log in at an identity provider."""
    metrics: Callable[[], Awaitable[bytes]] | None = None
    metrics_need_token: bool = True
    app: WebApp | None = None


class Site:
    """Serves the connections of one HTTP port."""

    def __init__(
        self,
        network: Network,
        options: Options,
        *,
        websocket_only: bool = False,
        pages: Callable[[Exchange], Awaitable[None]] | None = None,
    ) -> None:
        """With `pages` it serves those in place of MCP, and leaves it to them whom to admit."""
        self._pages = pages
        self._network = network
        self._options = options
        self._websocket_only = websocket_only
        self._probing = anyio.CapacityLimiter(2)  # probes need no token, so they get no handler's thread
        streamable, sse = Streamable(network, options.session_seconds), LegacySse(network)
        if options.shared_sessions:
            streamable = SharedStreamable(network, options.session_seconds, options.shared_sessions)
        self._mcp: dict[str, Route] = {
            "POST": streamable.post,
            "GET": streamable.get,
            "DELETE": streamable.delete,
        }
        self._sse: dict[str, dict[str, Route]] = {"/sse": {"GET": sse.get}, MESSAGES_PATH: {"POST": sse.post}}

    async def serve(self, link: Link) -> None:
        connection = h11.Connection(h11.SERVER, max_incomplete_event_size=limits.HEADER_BYTES)
        is_first = True
        while True:
            exchange = Exchange(link, connection)
            try:
                if link.over_limit:
                    raise Refusal(503, TOO_MANY_CONNECTIONS)
                if not await exchange.read_head(is_first):
                    return
                await self._route(exchange)
            except Refusal as refusal:
                await exchange.respond(refusal.status, {"error": str(refusal)}, refusal.headers)
            finally:
                if exchange.status:
                    self._network.responses[exchange.status] += 1
            if connection.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return
            connection.start_next_cycle()
            is_first = False

    async def _route(self, exchange: Exchange) -> None:
        path = exchange.path.rstrip("/")
        app = self._app_for(exchange)
        self._check_where_from(exchange, allows_own_origin=app is not None)
        if exchange.method == "OPTIONS":
            await exchange.respond(204)
        elif path in (self._options.health_path, self._options.ready_path):
            await self._probe(exchange, asks_ready=path == self._options.ready_path)
        elif self._network.lifetime.stopping:
            raise Refusal(503, "The server is stopping.", {"connection": "close"})
        elif self._pages:
            with self._network.lifetime.working():
                await self._pages(exchange)
        elif app:
            with self._network.lifetime.working():
                await app.route(exchange, partial(self._admit, exchange, app.name))
        elif path.startswith("/.well-known/") and exchange.is_get:
            await self._describe_resource(exchange, path)
        elif path == METRICS_PATH and exchange.is_get:
            await self._send_metrics(exchange)
        elif path == "/ws" or self._websocket_only:
            peer = await self._admit(exchange, "websocket", exchange.query.get("token", ""))
            if exchange.headers.get("upgrade", "").lower() != "websocket":
                raise Refusal(426, "Connect here with a WebSocket client.", {"upgrade": "websocket"})
            await serve_websocket(self._network, exchange.link, peer, *exchange.for_upgrade())
        else:
            await self._serve_mcp(exchange, path)

    async def _serve_mcp(self, exchange: Exchange, path: str) -> None:
        peer = await self._admit(exchange, "sse" if path in self._sse else STREAMABLE_HTTP)
        methods = self._sse.get(path, self._mcp)
        if exchange.method not in methods:
            allowed = ", ".join(methods)
            problem = f"This path takes {allowed}. For Streamable HTTP, send POST to /mcp."
            raise Refusal(405, problem, {"allow": allowed})
        with self._network.lifetime.working():
            await methods[exchange.method](exchange, peer)

    def _app_for(self, exchange: Exchange) -> WebApp | None:
        app = self._options.app
        return app if app and not self._websocket_only and app.owns(exchange) else None

    def _check_where_from(self, exchange: Exchange, allows_own_origin: bool) -> None:
        guard, headers = self._network.guard, exchange.headers
        if not guard.knows_host(headers.get("host", "localhost"), exchange.link.own_address):
            raise Refusal(403, "This Host is not allowed. Start the server with --allow-host to allow it.")
        if (origin := headers.get("origin")) is None:
            return
        if allows_own_origin and exchange.is_same_origin:
            return
        if not origin.isascii() or not guard.accepts_origin(origin):
            raise Refusal(
                403, "This Origin is not allowed. Start the server with --allow-origin to allow it."
            )
        if guard.shares_with(origin):
            asked = headers.get("access-control-request-headers", "")
            exchange.response_headers |= {
                "access-control-allow-origin": origin,
                "access-control-allow-methods": ", ".join(self._mcp),
                "access-control-allow-headers": asked if asked.isascii() else "",
                "access-control-expose-headers": f"{SESSION_HEADER}, retry-after, www-authenticate",
                "vary": "origin",
            }

    async def _admit(self, exchange: Exchange, transport: str, token_in_url: str = "") -> Peer:
        """The caller of a request. Raises `Refusal` unless its token is good."""
        token_in_header = bearer(exchange.headers.get("authorization", ""))
        token = token_in_header or token_in_url
        resource = self._options.resource
        try:
            peer = await self._network.guard.admit(transport, token, exchange.headers)
        except RpcError as error:
            if error.code == UNAVAILABLE:
                raise Refusal(503, str(error)) from None
            if error.code == FORBIDDEN:
                raise Refusal(403, str(error), self._challenge("insufficient_scope", str(error))) from None
            raise Refusal(401, str(error), self._challenge("invalid_token", str(error))) from None
        if peer is None:
            raise Refusal(401, "Unauthorized", self._challenge("invalid_token" if token else ""))
        if resource and resource.is_from_issuer(peer.grant):
            if not token_in_header:  # addresses end up in logs
                problem = "Send an access token in the Authorization header, not in the URL."
                raise Refusal(401, problem, self._challenge("invalid_token", problem))
            exchange.headers_by_status[403] = self._challenge("insufficient_scope")
        return peer

    def _challenge(self, error: str, description: str = "") -> dict[str, str]:
        resource = self._options.resource
        return resource.challenge(error, description) if resource else {"www-authenticate": "Bearer"}

    async def _describe_resource(self, exchange: Exchange, path: str) -> None:
        """Say where to log in. Clients try other well-known paths too, and must hear that there is none."""
        resource = self._options.resource
        if resource is None or path not in resource.metadata_paths:
            raise Refusal(404, NO_SUCH_PAGE)
        await exchange.respond(200, resource.metadata())

    async def _send_metrics(self, exchange: Exchange) -> None:
        if self._options.metrics is None:
            raise Refusal(404, "Metrics are turned off.")
        if self._options.metrics_need_token:
            await self._admit(exchange, STREAMABLE_HTTP)
        await exchange.respond_with(200, await self._options.metrics(), _METRICS_TYPE)

    async def _probe(self, exchange: Exchange, asks_ready: bool) -> None:
        exchange.require_get()
        is_ok = await self._is_ready() if asks_ready else True
        await exchange.respond(200 if is_ok else 503, {"status": "ok" if is_ok else "unavailable"})

    async def _is_ready(self) -> bool:
        """Whether the server can take work. A check that takes too long counts as no."""
        if self._network.lifetime.stopping:
            return False
        with anyio.move_on_after(READY_SECONDS):
            return await anyio.to_thread.run_sync(
                self._options.is_ready, abandon_on_cancel=True, limiter=self._probing
            )
        return False
