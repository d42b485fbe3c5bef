"""Accept connections, and keep each one's slowness and failures to itself."""

import asyncio
import contextlib
import logging
import math
import socket
import ssl
import struct
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from protocol.jsonrpc import GONE, log_failure
from protocol.registry import Registry
from protocol.workers import WriteQueue
from transports.guard import Guard
from transports.lifetime import Lifetime

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 1024
TOO_MANY_CONNECTIONS = f"The server is at its limit of {MOST_CONNECTIONS:,} connections. Try again later."
GREETING_SECONDS = 10.0
"""For a TLS handshake, for an HTTP request's headers, and for the token on TCP."""
STALL_SECONDS = 30.0
"""For a peer to take, or to send, the next part of a message."""
LINGER_SECONDS = 1.0
RECEIVE_BYTES = 256 * 1024
SEND_BYTES = 64 * 1024
"""The part of an answer that a peer must take within `STALL_SECONDS`."""
KEEPALIVE_SECONDS = 60
RESERVED_FILES = 128
"""Descriptors that connections leave to the rest of the process, such as its database."""
ACCEPT_RETRY_SECONDS = 0.1
WARNING_INTERVAL_SECONDS = 60.0

_RESET_ON_CLOSE = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


def stall_deadline() -> float:
    """The time by which the next part of a message that has begun must arrive."""
    return anyio.current_time() + STALL_SECONDS


class Link:
    """One connection's bytes. Any failure, a stall included, is one of `GONE`.

    It is built on asyncio's streams, which stay registered with the event loop between reads. anyio's do not.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, over_limit: bool) -> None:
        self.over_limit = over_limit
        """If set, the handler says so in its own protocol and returns."""
        self.own_address = str(writer.get_extra_info("sockname")[0])
        self.writes = WriteQueue()
        """Keeps the order of writes where one connection carries several sessions, as on HTTP."""
        self._reader, self._writer = reader, writer
        self._unsent = bytearray()
        _tune(writer.get_extra_info("socket"))

    async def receive(self, deadline: float | None = None) -> bytes:
        """The next bytes, or b"" at the end. Raises TimeoutError if none have come by `deadline`."""
        if deadline is None:
            return await self._reader.read(RECEIVE_BYTES)
        with anyio.fail_after(deadline - anyio.current_time()):
            return await self._reader.read(RECEIVE_BYTES)

    async def send(self, data: bytes) -> None:
        """Send `data` part by part, and drop the connection if the peer stops taking the parts.

        All callers send from one buffer, so that two at once, or a cancelled one, cannot garble a message.
        """
        self._unsent += data
        while True:
            if self._writer.is_closing():
                raise ConnectionResetError
            if not self._unsent:
                return
            self._writer.write(self._unsent[:SEND_BYTES])
            del self._unsent[:SEND_BYTES]
            if self._writer.transport.get_write_buffer_size():
                await self._drain()

    async def _drain(self) -> None:
        try:
            with anyio.fail_after(STALL_SECONDS):
                await self._writer.drain()
        except TimeoutError:
            self._reset()
            raise

    def _reset(self) -> None:
        """End the connection now. A plain close would wait behind the bytes that the peer is not taking."""
        connection = self._writer.get_extra_info("socket")
        if connection is not None:
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._writer.transport.abort()

    async def finish(self) -> None:
        """Send what is left, and close once the peer has had a moment to do so.

        Closing with bytes unread would reset the connection, and the peer could lose our last words.
        """
        await self.send(b"")
        if self._writer.can_write_eof():
            self._writer.write_eof()
        else:
            self._writer.close()
        with anyio.move_on_after(LINGER_SECONDS):
            while await self.receive():
                pass
        self._writer.close()
        with anyio.fail_after(STALL_SECONDS):
            await self._writer.wait_closed()


Handler = Callable[[Link], Awaitable[None]]


@dataclass
class Network:
    """What all of a process's listeners share."""

    registry: Registry
    guard: Guard
    lifetime: Lifetime
    tls: ssl.SSLContext | None = None
    responses: Counter[int] = field(default_factory=Counter, init=False)
    """How many HTTP responses were sent, by status."""
    _connections: int = field(default=0, init=False)
    _open_sockets: int = field(default=0, init=False)
    """Unlike `_connections`, this counts those that are in a TLS handshake or being refused."""
    _last_warning: float = field(default=-math.inf, init=False)

    @property
    def connections(self) -> int:
        """How many connections are being served."""
        return self._connections

    async def serve(self, listening: socket.socket, handler: Handler) -> None:
        """Accept connections until cancelled, and give each to `handler`.

        It goes on accepting while the server stops, so that probes hear that it is not ready.
        """
        most_sockets = _socket_budget()
        with listening:
            listening.setblocking(False)
            listening.listen(MOST_CONNECTIONS)
            async with anyio.create_task_group() as connections:
                while True:
                    connection = await self._accept(listening, most_sockets)
                    self._open_sockets += 1
                    connections.start_soon(self._attend, connection, handler)

    async def _accept(self, listening: socket.socket, most_sockets: int) -> socket.socket:
        """The next connection. While there is no descriptor for it, it waits in the system's backlog.

        asyncio's own server logs and retries once for every place in the backlog, so it is not used.
        """
        while True:
            problem = f"the limit on open files leaves room for {most_sockets:,}"
            if self._open_sockets < most_sockets:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listening)
                    return connection
                except ConnectionError:  # the peer left while it waited
                    continue
                except OSError as error:
                    problem = error.strerror or type(error).__name__
            self._warn_of_waiting(problem)
            await anyio.sleep(ACCEPT_RETRY_SECONDS)

    def _warn_of_waiting(self, problem: str) -> None:
        now = anyio.current_time()
        if now - self._last_warning >= WARNING_INTERVAL_SECONDS:
            self._last_warning = now
            log.warning("New connections must wait: %s.", problem)

    async def _attend(self, connection: socket.socket, handler: Handler) -> None:
        """Serve one connection to its end. Nothing that goes wrong with it is raised."""
        try:
            reader, writer = await _open_streams(connection, self.tls)
            await self._run(handler, reader, writer)
        except* GONE:
            pass
        except* Exception as errors:
            for error in errors.exceptions:
                log_failure(error)
        finally:
            self._open_sockets -= 1

    async def _run(
        self, handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        over_limit = self._connections >= MOST_CONNECTIONS
        self._connections += not over_limit
        try:
            # What counts as sent must have left the process, which may be about to end.
            # asyncio's TLS pauses at the limit, and its plain sockets above it.
            writer.transport.set_write_buffer_limits(1 if self.tls else 0, 0)
            link = Link(reader, writer, over_limit)
            await handler(link)
            await link.finish()
        finally:
            self._connections -= not over_limit
            writer.transport.abort()


async def _open_streams(
    connection: socket.socket, tls: ssl.SSLContext | None
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Wrap an accepted socket in streams, after the TLS handshake if there is one."""
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await loop.connect_accepted_socket(
        lambda: protocol, connection, ssl=tls, ssl_handshake_timeout=GREETING_SECONDS if tls else None
    )
    return reader, asyncio.StreamWriter(transport, protocol, reader, loop)


def _tune(connection: socket.socket) -> None:
    """Send small answers at once, and notice a peer that vanishes without a word."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        connection.setsockopt(socket.IPPROTO_TCP, idle, KEEPALIVE_SECONDS)
    # The system would otherwise take megabytes at once, and hide whether the peer is reading.
    if unsent_limit := getattr(socket, "TCP_NOTSENT_LOWAT", None):
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, unsent_limit, SEND_BYTES)


def _socket_budget() -> int:
    """How many sockets may be open at once, after raising the limit on descriptors as far as is useful.

    The usual limit of 256 or 1,024 would be met before the limit on connections.
    """
    files = max(4 * MOST_CONNECTIONS, 1024)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard != resource.RLIM_INFINITY:
            files = min(files, hard)
        if 0 <= soft < files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files - min(RESERVED_FILES, files * 2 // 3)
