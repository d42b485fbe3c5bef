"""Streamable HTTP in both eras: a message in each POST, answered as JSON or as a stream of events."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import anyio

from protocol import errors, revisions
from protocol.call import Peer
from protocol.codec import decode, encode
from protocol.errors import FORBIDDEN, TOO_MANY_REQUESTS, UNAVAILABLE, Json, Unreadable
from protocol.jsonrpc import GONE
from protocol.session import Session
from transports.conversation import Task, first_to_finish
from transports.guard import until_revoked
from transports.http.exchange import Exchange, Refusal
from transports.network import Network

SESSION_HEADER = "mcp-session-id"
MOST_SESSIONS_A_TOKEN = 4096
SESSION_ENDED = "The session has ended. Send initialize again."

_STATUS_OF_ERROR = {
    errors.INVALID_REQUEST: 400,
    errors.HEADER_MISMATCH: 400,
    errors.MISSING_CAPABILITY: 400,
    errors.UNSUPPORTED_VERSION: 400,
    FORBIDDEN: 403,
    TOO_MANY_REQUESTS: 429,
    UNAVAILABLE: 503,
}


@dataclass
class _OpenSession:
    session: Session
    in_use: int = 0
    last_used: float = field(default_factory=time.monotonic)


class Streamable:
    """Serves POST, GET and DELETE, with the sessions kept in this process."""

    def __init__(self, network: Network, session_seconds: float) -> None:
        self._network = network
        self._session_seconds = session_seconds
        # By token first, so that no token can use, or crowd out, another's sessions.
        self._sessions: dict[object, dict[str, _OpenSession]] = {}

    async def post(self, exchange: Exchange, peer: Peer) -> None:
        try:
            message = decode(await exchange.read_body())
        except Unreadable as error:
            await exchange.respond(400, error.reply(error.request_id))
            return
        request = message if isinstance(message, dict) else {}
        stateless = revisions.is_stateless(request.get("params"), peer.headers)
        opens_session = request.get("method") == "initialize" and not stateless
        if stateless or not (opens_session or SESSION_HEADER in exchange.headers):
            await self._answer(exchange, peer, Session(self._network.registry), message, stateless)
        elif opens_session:
            await self._initialize(exchange, peer, request)
        else:
            await self._answer_in_session(exchange, peer, message)

    async def get(self, exchange: Exchange, peer: Peer) -> None:
        """Serve the stream on which a session hears of the resources that it watches."""
        with self._using(exchange, peer) as session:
            await self._stream_updates(exchange, peer, session)

    async def delete(self, exchange: Exchange, peer: Peer) -> None:
        with self._using(exchange, peer) as session:
            session.close()
            del self._sessions[peer.grant][exchange.headers[SESSION_HEADER]]
        await exchange.respond(200)

    async def _initialize(self, exchange: Exchange, peer: Peer, request: Json) -> None:
        """Open a session, and answer its `initialize`."""
        exchange.headers[SESSION_HEADER] = exchange.response_headers[SESSION_HEADER] = self._open(peer)
        await self._answer_in_session(exchange, peer, request)

    async def _answer_in_session(self, exchange: Exchange, peer: Peer, message: Any) -> None:
        """Answer a message in the session that its header names."""
        with self._using(exchange, peer) as session:
            await self._answer(exchange, peer, session, message, stateless=False)

    async def _stream_updates(self, exchange: Exchange, peer: Peer, session: Session, *endings: Task) -> None:
        """Send a session's updates until the client leaves, the server stops or one of `endings` returns."""
        await exchange.start_events()
        with self._network.lifetime.until_stopping():
            await first_to_finish(
                partial(session.push_updates, lambda note: exchange.send_event(encode(note))),
                *endings,
                exchange.until_disconnected,
                partial(until_revoked, peer),
            )
        await exchange.end_events()

    async def _answer(
        self, exchange: Exchange, peer: Peer, session: Session, message: Any, stateless: bool
    ) -> None:
        accepted = exchange.headers.get("accept", "")
        listens = isinstance(message, dict) and message.get("method") == "subscriptions/listen"
        names_events = "text/event-stream" in accepted
        if not (names_events or "*/*" in accepted):
            peer = replace(peer, takes_requests=False)
        reply: Json | list[Json] | None = None
        is_waiting = anyio.Event()

        async def notify(note: Json) -> None:
            is_question = "id" in note
            if listens or names_events or is_question or exchange.has_answered:
                await exchange.send_event(encode(note))

        async def handle() -> None:
            nonlocal reply
            reply = await session.handle(message, peer, notify, exchange.link.writes, is_waiting.set)

        async def close_when_stopping() -> None:
            with self._network.lifetime.until_stopping():
                await until_revoked(peer)
            session.close()
            await anyio.sleep_forever()

        async def attend_to_waiting() -> None:
            """While the client is being asked, keep the stream alive, and do not hold up a shutdown."""
            await is_waiting.wait()
            with self._network.lifetime.until_stopping():
                with contextlib.suppress(*GONE):
                    await exchange.until_disconnected()
                await anyio.sleep_forever()  # the answer can still come, in a POST of its own
            session.close()
            await anyio.sleep_forever()

        if stateless and listens:
            await first_to_finish(handle, exchange.until_disconnected, close_when_stopping)
        elif stateless:  # only this era takes a disconnection as cancelling
            await first_to_finish(handle, exchange.until_disconnected)
        elif peer.takes_requests and SESSION_HEADER in exchange.headers:
            await first_to_finish(handle, attend_to_waiting)
        else:
            await handle()
        await send_reply(exchange, message, reply, stateless)

    def _open(self, peer: Peer) -> str:
        sessions = self._sessions.setdefault(peer.grant, {})
        for name in [name for name, held in sessions.items() if self._has_expired(held)]:
            del sessions[name]
        if len(sessions) >= MOST_SESSIONS_A_TOKEN:
            del sessions[min(sessions, key=lambda name: (sessions[name].in_use, sessions[name].last_used))]
        name = secrets.token_urlsafe(24)
        sessions[name] = _OpenSession(Session(self._network.registry))
        return name

    def _has_expired(self, held: _OpenSession) -> bool:
        return not held.in_use and time.monotonic() - held.last_used > self._session_seconds

    @contextlib.contextmanager
    def _using(self, exchange: Exchange, peer: Peer) -> Iterator[Session]:
        held = self._sessions.get(peer.grant, {}).get(session_id_of(exchange))
        if held is None or self._has_expired(held):
            raise Refusal(404, SESSION_ENDED)
        held.in_use += 1
        try:
            yield held.session
        finally:
            held.in_use -= 1
            held.last_used = time.monotonic()


def session_id_of(exchange: Exchange) -> str:
    """Return the id of a request's session. Raises `Refusal` if it can have none."""
    if SESSION_HEADER not in exchange.headers or revisions.is_stateless(None, exchange.headers):
        raise Refusal(405, "Send MCP messages here with POST.", {"allow": "POST"})
    return exchange.headers[SESSION_HEADER]


async def send_reply(
    exchange: Exchange, message: Any, reply: Json | list[Json] | None, stateless: bool
) -> None:
    """Send a message's reply as the last event of a stream, or else as plain JSON."""
    status = _status(message, reply, stateless)
    takes_only_events = exchange.headers.get("accept", "").strip() == "text/event-stream"
    if exchange.has_answered or (status == 200 and takes_only_events):
        if reply is not None:
            await exchange.send_event(encode(reply))
        await exchange.end_events()
    elif status == 429 and isinstance(reply, dict):
        await exchange.respond(status, reply, {"retry-after": str(reply["error"]["data"]["retryAfter"])})
    else:
        await exchange.respond(status, reply)


def _status(message: Any, reply: Json | list[Json] | None, stateless: bool) -> int:
    if reply is None:
        return 202
    if isinstance(reply, list) or "error" not in reply:
        return 200
    code = reply["error"]["code"]
    if stateless and code == errors.METHOD_NOT_FOUND:
        return 404
    if stateless and code == errors.INVALID_PARAMS and revisions.missing_meta(message.get("params")):
        return 400
    return _STATUS_OF_ERROR.get(code, 200)
