"""MCP on a plain socket, framed as on stdio. The token comes first, in an `Authorization` line or header."""

import re
from collections.abc import AsyncIterator
from functools import partial

import anyio

from protocol import limits
from protocol.call import Peer
from protocol.codec import encode, recover_id
from protocol.errors import UNAUTHORIZED, UNAVAILABLE, RpcError
from protocol.framing import Authorization, Event, Frame, Framer, Framing
from transports.conversation import converse
from transports.guard import bearer, until_revoked
from transports.network import GREETING_SECONDS, TOO_MANY_CONNECTIONS, Link, Network, stall_deadline

_HTTP_REQUEST = re.compile(rb"[A-Z-]+ \S+ HTTP/\d")
_NO_TOKEN = 'Unauthorized. Send "Authorization: Bearer TOKEN" as the first line.'


async def serve_tcp(network: Network, link: Link) -> None:
    """Check a connection's token, and then serve it to its end."""
    if link.over_limit or network.lifetime.stopping:
        problem = TOO_MANY_CONNECTIONS if link.over_limit else "The server is stopping."
        await _write(link, Framing.LINE, encode(RpcError(UNAVAILABLE, problem).reply(None)))
        return
    reader = _Reader(link)
    peer = await network.guard.admit("tcp", "")
    with anyio.fail_after(None if peer else GREETING_SECONDS):
        first = await reader.first(None if peer else limits.HEADER_BYTES)
    # A web page can send a request here, whose headers and body would look like a frame.
    if isinstance(first, Frame) and isinstance(first.payload, bytes) and _HTTP_REQUEST.match(first.payload):
        return
    if isinstance(first, Authorization):
        try:
            peer = await network.guard.admit("tcp", bearer(first.value))
        except RpcError as error:
            await _write(link, first.framing, encode(error.reply(None)))
            return
    if peer is None:
        await _refuse(link, first)
    elif first is not None:
        await _talk(network, link, peer, reader.onwards_from(first))


async def _talk(network: Network, link: Link, peer: Peer, events: AsyncIterator[Event]) -> None:
    with network.lifetime.working():
        async with converse(network.registry, partial(until_revoked, peer)) as conversation:
            with network.lifetime.until_stopping():
                async for event in events:
                    if isinstance(event, Frame):
                        await conversation.accept(event.payload, peer, partial(_write, link, event.framing))


async def _refuse(link: Link, first: Event | None) -> None:
    framing, request_id = Framing.LINE, None
    if isinstance(first, Authorization):
        framing = first.framing
    elif first is not None and isinstance(first.payload, bytes):
        framing, request_id = first.framing, recover_id(first.payload, first.payload)
    await _write(link, framing, encode(RpcError(UNAUTHORIZED, _NO_TOKEN).reply(request_id)))


async def _write(link: Link, framing: Framing, payload: bytes) -> None:
    await link.send(framing.wrap(payload))


class _Reader:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._framer = Framer()
        self._ready: list[Event] = []
        self._ended = False

    async def first(self, within_bytes: int | None) -> Event | None:
        received = 0
        while not (self._ready or self._ended or (within_bytes and received > within_bytes)):
            received += await self._read()
        return self._ready.pop(0) if self._ready else None

    async def onwards_from(self, first: Event) -> AsyncIterator[Event]:
        yield first
        while True:
            for event in self._ready:
                yield event
            if self._ended:
                return
            await self._read()

    async def _read(self) -> int:
        deadline = stall_deadline() if self._framer.is_mid_message else None
        data = await self._link.receive(deadline)
        self._ready, self._ended = list(self._framer.feed(data)), not data
        return len(data)
