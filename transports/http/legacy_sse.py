"""The HTTP+SSE transport of 2024-11-05: a GET opens a stream, and every reply to a POST travels on it."""

import secrets
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import anyio

from protocol.call import Peer
from transports.conversation import Conversation, converse
from transports.guard import until_revoked
from transports.http.exchange import Exchange, Refusal
from transports.network import Network

MESSAGES_PATH = "/messages"


class _Stream(NamedTuple):
    conversation: Conversation
    exchange: Exchange
    peer: Peer


class LegacySse:
    """Serves `GET /sse` and `POST /messages`, and keeps the open streams."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._streams: dict[str, _Stream] = {}

    async def get(self, exchange: Exchange, peer: Peer) -> None:
        name = secrets.token_urlsafe(24)
        endings = exchange.until_disconnected, partial(until_revoked, peer)
        await exchange.start_events()
        async with converse(self._network.registry, *endings) as conversation:
            self._streams[name] = _Stream(conversation, exchange, peer)
            try:
                await exchange.send_event(f"{MESSAGES_PATH}?session_id={name}".encode(), b"endpoint")
                with self._network.lifetime.until_stopping():
                    await anyio.sleep_forever()
            finally:
                del self._streams[name]
        await exchange.end_events()

    async def post(self, exchange: Exchange, peer: Peer) -> None:
        body = await exchange.read_body()
        stream = self._streams.get(exchange.query.get("session_id", ""))
        if stream is None or stream.peer.grant != peer.grant:
            raise Refusal(404, "No stream has this session_id. Open one with GET /sse.")
        peer = replace(peer, headers={**stream.peer.headers, **peer.headers})
        await stream.conversation.accept(body, peer, stream.exchange.send_event)
        await exchange.respond(202)
