"""What one HTTP port serves, and the checks that every request passes first."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import anyio
import anyio.to_thread
import h11

from protocol import limits
from protocol.call import STREAMABLE_HTTP, Peer
from transports.guard import bearer
from transports.http.exchange import Exchange, Refusal
from transports.http.legacy_sse import MESSAGES_PATH, LegacySse
from transports.http.streamable import SESSION_HEADER, Streamable
from transports.network import TOO_MANY_CONNECTIONS, Link, Network
from transports.websocket import serve_websocket

READY_SECONDS = 3.0

Route = Callable[[Exchange, Peer], Awaitable[None]]


@dataclass(frozen=True)
class Options:
    is_ready: Callable[[], bool]
    """It may block."""
    health_path: str = "/health"
    ready_path: str = "/ready"
    session_seconds: float = 3600.0


class Site:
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
            if connection.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return
            connection.start_next_cycle()
            is_first = False

    async def _route(self, exchange: Exchange) -> None:
        path = exchange.path.rstrip("/")
        self._check_where_from(exchange)
        if exchange.method == "OPTIONS":
            await exchange.respond(204)
        elif path in (self._options.health_path, self._options.ready_path):
            await self._probe(exchange, asks_ready=path == self._options.ready_path)
        elif self._network.lifetime.stopping:
            raise Refusal(503, "The server is stopping.", {"connection": "close"})
        elif self._pages:
            with self._network.lifetime.working():
                await self._pages(exchange)
        elif path == "/ws" or self._websocket_only:
            peer = self._admit(exchange, "websocket", exchange.query.get("token", ""))
            if exchange.headers.get("upgrade", "").lower() != "websocket":
                raise Refusal(426, "Connect here with a WebSocket client.", {"upgrade": "websocket"})
            await serve_websocket(self._network, exchange.link, peer, *exchange.for_upgrade())
        else:
            peer = self._admit(exchange, "sse" if path in self._sse else STREAMABLE_HTTP)
            methods = self._sse.get(path, self._mcp)
            if exchange.method not in methods:
                allowed = ", ".join(methods)
                problem = f"This path takes {allowed}. For Streamable HTTP, send POST to /mcp."
                raise Refusal(405, problem, {"allow": allowed})
            with self._network.lifetime.working():
                await methods[exchange.method](exchange, peer)

    def _check_where_from(self, exchange: Exchange) -> None:
        guard, headers = self._network.guard, exchange.headers
        if not guard.knows_host(headers.get("host", "localhost"), exchange.link.own_address):
            raise Refusal(403, "This Host is not allowed. Start the server with --allow-host to allow it.")
        if (origin := headers.get("origin")) is None:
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
                "access-control-expose-headers": f"{SESSION_HEADER}, retry-after",
                "vary": "origin",
            }

    def _admit(self, exchange: Exchange, transport: str, token_in_url: str = "") -> Peer:
        token = bearer(exchange.headers.get("authorization", "")) or token_in_url
        peer = self._network.guard.admit(transport, token, exchange.headers)
        if peer is None:
            raise Refusal(401, "Unauthorized", {"www-authenticate": "Bearer"})
        return peer

    async def _probe(self, exchange: Exchange, asks_ready: bool) -> None:
        if exchange.method not in ("GET", "HEAD"):
            raise Refusal(405, "This path takes GET.", {"allow": "GET, HEAD"})
        well = not asks_ready
        if asks_ready and not self._network.lifetime.stopping:
            with anyio.move_on_after(READY_SECONDS):
                well = await anyio.to_thread.run_sync(
                    self._options.is_ready, abandon_on_cancel=True, limiter=self._probing
                )
        await exchange.respond(200 if well else 503, {"status": "ok" if well else "unavailable"})
