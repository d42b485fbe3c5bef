"""One HTTP request and its response."""

import contextlib
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from urllib.parse import parse_qsl

import anyio
import h11

from protocol import limits
from protocol.codec import encode
from transports import network
from transports.network import Link, stall_deadline

IDLE_SECONDS = 120.0
KEEP_ALIVE_SECONDS = 15.0
RETRY_SECONDS = 2
NO_SUCH_PAGE = "There is no such page."
_HEADERS_TOO_LARGE = f"The headers are over the limit of {limits.HEADER_BYTES >> 10} KiB."
_EVENT_STREAM = {"content-type": "text/event-stream", "x-accel-buffering": "no"}


class Refusal(Exception):
    """A request is refused with this status, and answered with `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


class Exchange:
    """Reads one request from a connection, and sends its response whole or as a stream of events."""

    def __init__(self, link: Link, connection: h11.Connection) -> None:
        self.link = link
        self.method = self.path = ""
        self.query: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        self.response_headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
        self.headers_by_status: dict[int, Mapping[str, str]] = {503: {"retry-after": str(RETRY_SECONDS)}}
        """Headers that the response gets only if it has this status."""
        self.status: int | None = None
        """That of the response, once it has begun."""
        self._connection = connection

    async def read_head(self, is_first: bool) -> bool:
        """Read the request's line and headers. Return False if the peer left or stayed silent instead."""
        if not self._connection.trailing_data[0]:
            with anyio.move_on_after(network.GREETING_SECONDS if is_first else IDLE_SECONDS):
                self._connection.receive_data(await self.link.receive())
            if not self._connection.trailing_data[0]:
                return False
        too_slow = f"The headers must arrive within {network.GREETING_SECONDS:g} s."
        request = await self._next_event(anyio.current_time() + network.GREETING_SECONDS, too_slow)
        if not isinstance(request, h11.Request):
            return False
        self._request = request
        self.method = request.method.decode()
        self.path, _, query = request.target.decode().partition("?")
        self.query = dict(parse_qsl(query)) if query else {}
        self.headers = {name.decode(): value.decode(errors="replace") for name, value in request.headers}
        header_bytes = sum(len(name) + len(value) + 4 for name, value in request.headers)
        if len(request.target) + header_bytes > limits.HEADER_BYTES:
            raise Refusal(431, _HEADERS_TOO_LARGE)
        if self.headers.get("content-length", "0") == "0" and "transfer-encoding" not in self.headers:
            self._connection.next_event()  # the end of a request that has no body
        return True

    async def read_body(self) -> bytes:
        if int(self.headers.get("content-length", 0)) > limits.MESSAGE_BYTES:
            raise Refusal(413, limits.MESSAGE_TOO_LARGE)
        if self._connection.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        body = bytearray()
        while self._connection.their_state is h11.SEND_BODY:
            event = await self._next_event(stall_deadline(), "The body stopped arriving.")
            if isinstance(event, h11.Data):
                body += event.data
            if len(body) > limits.MESSAGE_BYTES:
                raise Refusal(413, limits.MESSAGE_TOO_LARGE)
        return bytes(body)

    def for_upgrade(self) -> tuple[bytes, bytes]:
        """The request's bytes, and those that followed it, for the protocol that takes over."""
        return h11.Connection(h11.CLIENT).send(self._request) or b"", self._connection.trailing_data[0]

    @property
    def is_get(self) -> bool:
        """Whether the method is GET, or HEAD, which is answered in the same way."""
        return self.method in ("GET", "HEAD")

    def require_get(self) -> None:
        """Raise `Refusal` unless the method is GET or HEAD."""
        if not self.is_get:
            raise Refusal(405, "This path takes GET.", {"allow": "GET, HEAD"})

    @property
    def is_same_origin(self) -> bool:
        """False if a page at another host or port sent the request. A proxy may have changed the scheme."""
        origin = self.headers.get("origin")
        return origin is None or origin.partition("://")[2] == self.headers.get("host")

    @property
    def has_answered(self) -> bool:
        return self._connection.our_state not in (h11.IDLE, h11.SEND_RESPONSE)

    async def respond(
        self, status: int, body: object = None, headers: Mapping[str, str] | None = None
    ) -> None:
        """Send `body` as JSON."""
        await self.respond_with(status, b"" if body is None else encode(body), "application/json", headers)

    async def respond_with(
        self, status: int, data: bytes, kind: str, headers: Mapping[str, str] | None = None
    ) -> None:
        described = {"content-type": kind} if data else {}
        if status != HTTPStatus.NO_CONTENT:
            described["content-length"] = str(len(data))
        content = [h11.Data(data)] if data and self.method != "HEAD" else []
        await self._send(self._head(status, {**described, **(headers or {})}), *content, h11.EndOfMessage())

    async def start_events(self) -> None:
        if not self.has_answered:
            await self._send(self._head(200, _EVENT_STREAM))

    async def send_event(self, data: bytes, name: bytes = b"message") -> None:
        await self.start_events()
        await self._send(h11.Data(b"event: %b\ndata: %b\n\n" % (name, data)))

    async def end_events(self) -> None:
        await self._send(h11.EndOfMessage())

    async def until_disconnected(self) -> None:
        """Wait for the peer to leave. Meanwhile a stream gets comments, so that nobody gives up on it."""
        while True:
            with anyio.move_on_after(KEEP_ALIVE_SECONDS) as quiet:
                if len(self._connection.trailing_data[0]) > limits.HEADER_BYTES:
                    await anyio.sleep_forever()  # further requests wait in the socket
                self._connection.receive_data(data := await self.link.receive())
                if not data:
                    return
            if quiet.cancelled_caught and self._connection.our_state is h11.SEND_BODY:
                await self._send(h11.Data(b": keep-alive\n\n"))

    def _head(self, status: int, headers: Mapping[str, str]) -> h11.Response:
        self.status = status
        fields = {**self.response_headers, **self.headers_by_status.get(status, {}), **headers}
        if self._connection.their_state is not h11.DONE:
            fields["connection"] = "close"  # the rest of the request will not be read
        return h11.Response(
            status_code=status, headers=list(fields.items()), reason=HTTPStatus(status).phrase
        )

    async def _send(self, *events: h11.Event) -> None:
        await self.link.send(b"".join(self._connection.send(event) or b"" for event in events))

    async def _next_event(self, deadline: float, too_slow: str) -> object:
        with _explained(too_slow):
            while (event := self._connection.next_event()) is h11.NEED_DATA:
                self._connection.receive_data(await self.link.receive(deadline))
        return event


@contextlib.contextmanager
def _explained(too_slow: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Refusal(408, too_slow) from None
    except h11.RemoteProtocolError as error:
        status = error.error_status_hint
        raise Refusal(
            status, _HEADERS_TOO_LARGE if status == 431 else "This is not valid HTTP/1.1."
        ) from None
