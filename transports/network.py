"""Accept connections, and keep each one's slowness and failures to itself."""

import asyncio
import contextlib
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio

from protocol.jsonrpc import log_failure
from protocol.registry import Registry
from transports.conversation import GONE
from transports.guard import Guard
from transports.lifetime import Lifetime

MOST_CONNECTIONS = 1024
TOO_MANY_CONNECTIONS = f"The server is at its limit of {MOST_CONNECTIONS:,} connections. Try again later."
GREETING_SECONDS = 10.0
"""For a TLS handshake, for an HTTP request's headers, and for the token on TCP."""
STALL_SECONDS = 30.0
"""For a peer to take, or to send, the next part of a message."""
LINGER_SECONDS = 1.0
CHUNK_BYTES = 256 * 1024
SLOWEST_BYTES = 1024 * 1024
"""A peer gets one more `STALL_SECONDS` for each such part of a large answer."""
KEEPALIVE_SECONDS = 60


class Link:
    """One connection's bytes. Any failure, a stall included, is one of `GONE`.

    It is built on asyncio's streams, which stay registered with the event loop between reads. anyio's do not.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, over_limit: bool) -> None:
        self.over_limit = over_limit
        """If set, the handler says so in its own protocol and returns."""
        self.own_address = str(writer.get_extra_info("sockname")[0])
        self._reader, self._writer = reader, writer
        _tune(writer.get_extra_info("socket"))

    async def receive(self) -> bytes:
        """b"" at the end."""
        return await self._reader.read(CHUNK_BYTES)

    async def send(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        if waiting := self._writer.transport.get_write_buffer_size():
            with anyio.fail_after(STALL_SECONDS * (1 + waiting / SLOWEST_BYTES)):
                await self._writer.drain()

    async def finish(self) -> None:
        """Closing with bytes unread would reset the connection, and the peer could lose our last words."""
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
    _connections: int = field(default=0, init=False)

    async def serve(self, listening: socket.socket, handler: Handler) -> None:
        """It goes on accepting while the server stops, so that probes hear that it is not ready."""
        _allow_enough_files()
        async with anyio.create_task_group() as connections:

            def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                connections.start_soon(self._attend, reader, writer, handler)

            patience = GREETING_SECONDS if self.tls else None
            server = await asyncio.start_server(
                accept, sock=listening, backlog=MOST_CONNECTIONS, ssl=self.tls, ssl_handshake_timeout=patience
            )
            with contextlib.closing(server):
                await anyio.sleep_forever()

    async def _attend(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handler: Handler
    ) -> None:
        over_limit = self._connections >= MOST_CONNECTIONS
        self._connections += not over_limit
        try:
            if self.tls is None:  # what counts as sent must have left the process, which may be about to end
                writer.transport.set_write_buffer_limits(0)
            link = Link(reader, writer, over_limit)
            await handler(link)
            await link.finish()
        except* GONE:
            pass
        except* Exception as errors:
            for error in errors.exceptions:
                log_failure(error)
        finally:
            self._connections -= not over_limit
            writer.transport.abort()


def _tune(connection: socket.socket) -> None:
    """Send small answers at once, and notice a peer that vanishes without a word."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if idle := getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None):
        connection.setsockopt(socket.IPPROTO_TCP, idle, KEEPALIVE_SECONDS)


def _allow_enough_files() -> None:
    """The usual limit of 256 or 1,024 descriptors would be met before the limit on connections."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4 * MOST_CONNECTIONS if hard == resource.RLIM_INFINITY else min(4 * MOST_CONNECTIONS, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
