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
from transports.network import Link, Network

_MESSAGE_PARTS = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)


async def serve_websocket(network: Network, link: Link, peer: Peer, handshake: bytes, early: bytes) -> None:
    """`handshake` is the request that asked for the upgrade, and `early` whatever came after it."""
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
        message = bytearray()
        while True:
            self._protocol.receive_data(data)
            await self._flush()  # pongs, and the answer to a close or to a message past the limit
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in _MESSAGE_PARTS:
                    message += frame.data
                    if frame.fin:
                        yield bytes(message)
                        message.clear()
            if not self._is_open or not (data := await self._link.receive()):
                return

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
