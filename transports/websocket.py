"""MCP over a WebSocket, one message in each text frame. `websockets` does the protocol, and we the I/O."""

from collections.abc import AsyncIterator, Sequence
from functools import partial

import anyio
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from protocol import limits
from protocol.call import Peer
from transports.conversation import converse
from transports.guard import until_revoked
from transports.network import Link, Network, stall_deadline

_MESSAGE_PARTS = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
_EXTENDED_LENGTH_BYTES = {126: 2, 127: 8}
_MASK_BYTES = 4


async def serve_websocket(network: Network, link: Link, peer: Peer, handshake: bytes, early: bytes) -> None:
    """Serve a WebSocket. `handshake` is the request for the upgrade, and `early` whatever came after it."""
    socket = _Socket(link)
    if not await socket.open(handshake):
        return
    with network.lifetime.working():
        async with converse(network.registry, partial(until_revoked, peer)) as conversation:
            with network.lifetime.until_stopping():
                async for message in socket.messages(early):
                    await conversation.accept(message, peer, socket.send)
        await socket.close(CloseCode.GOING_AWAY if network.lifetime.stopping else CloseCode.POLICY_VIOLATION)


def _choose_subprotocol(protocol: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    return Subprotocol("mcp") if "mcp" in offered else None


class FrameBoundaries:
    """Follows a client's bytes to tell where its frames end, which `websockets` does not say."""

    def __init__(self) -> None:
        self._header = bytearray()
        self._bytes_to_skip = 0

    @property
    def is_mid_frame(self) -> bool:
        return bool(self._header or self._bytes_to_skip)

    def feed(self, data: bytes) -> None:
        position = self._bytes_to_skip
        while position < len(data):
            self._header.append(data[position])
            position += 1
            length = _payload_length(self._header)
            if length is not None:
                self._header.clear()
                position += _MASK_BYTES + length
        self._bytes_to_skip = position - len(data)


def _payload_length(header: bytearray) -> int | None:
    """The length that a frame's first bytes declare (RFC 6455, 5.2), or None if they are too few."""
    if len(header) < 2:
        return None
    short_length = header[1] & 0x7F
    if short_length not in _EXTENDED_LENGTH_BYTES:
        return short_length
    if len(header) < 2 + _EXTENDED_LENGTH_BYTES[short_length]:
        return None
    return int.from_bytes(header[2:], "big")


class _Socket:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._protocol = ServerProtocol(select_subprotocol=_choose_subprotocol, max_size=limits.MESSAGE_BYTES)

    async def open(self, handshake: bytes) -> bool:
        self._protocol.receive_data(handshake)
        for request in self._protocol.events_received():
            if isinstance(request, Request):
                self._protocol.send_response(self._protocol.accept(request))
        await self._flush()
        return self._is_open

    async def messages(self, data: bytes) -> AsyncIterator[bytes]:
        """Each whole message, from `data` on. Raises TimeoutError if one stops arriving part way."""
        boundaries = FrameBoundaries()
        message = bytearray()
        awaits_fragment = False
        deadline: float | None = None
        while True:
            boundaries.feed(data)
            fragments = await self._parse(data)
            for fragment in fragments:
                message += fragment.data
                awaits_fragment = not fragment.fin
                if fragment.fin:
                    yield bytes(message)
                    message.clear()
            if not (boundaries.is_mid_frame or awaits_fragment):
                deadline = None
            elif boundaries.is_mid_frame or fragments:  # pings alone do not keep half a message alive
                deadline = stall_deadline()
            if not self._is_open or not (data := await self._link.receive(deadline)):
                return

    async def _parse(self, data: bytes) -> list[Frame]:
        """The frames of messages that `data` completes. Control frames are answered here."""
        self._protocol.receive_data(data)
        await self._flush()  # pongs, and the answer to a close or to a message past the limit
        events = self._protocol.events_received()
        return [event for event in events if isinstance(event, Frame) and event.opcode in _MESSAGE_PARTS]

    async def send(self, payload: bytes) -> None:
        if not self._is_open:
            raise anyio.ClosedResourceError
        self._protocol.send_text(payload)
        await self._flush()

    async def close(self, code: CloseCode) -> None:
        if self._is_open:
            self._protocol.send_close(code)
            await self._flush()

    @property
    def _is_open(self) -> bool:
        return self._protocol.state is State.OPEN and not self._protocol.eof_sent

    async def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            await self._link.send(data)
