"""Streamable HTTP for replicas, where a client's next request may reach any of them.

No process keeps a session. What a client has settled is saved in a store that all of them share, and each
request gets a new `Session`, which is told those things again. The client's capabilities are left out. The
server then asks it no questions, whose answers would reach another replica than the one that waits.
"""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import anyio

from protocol import limits, revisions
from protocol.call import Peer
from protocol.errors import INVALID_PARAMS, Json, RpcError
from protocol.features import param
from protocol.jsonrpc import is_id
from protocol.session import Session, client_name
from protocol.workers import in_worker
from transports.http.exchange import Exchange, Refusal
from transports.http.streamable import SESSION_ENDED, SESSION_HEADER, Streamable, send_reply, session_id_of
from transports.network import Network

T = TypeVar("T")

FOLLOW_SECONDS = 1.0
"""How soon an open stream learns of a subscription that another replica took."""
LONGEST_URI = 2000
_SETTLING_METHODS = ("logging/setLevel", "resources/subscribe", "resources/unsubscribe")


class SessionStore(Protocol):
    """Keeps each session's state for the holder of one grant. Its methods block, and may raise `RpcError`."""

    def add(self, grant: object, id: str, state: Json) -> None:
        """Save a new session."""

    def find(self, grant: object, id: str) -> Json | None:
        """Return a session's state and count this as a use, or return None if it has ended."""

    def change(self, grant: object, id: str, edit: Callable[[Json], None]) -> None:
        """Let `edit` change a session's state in place, while nobody else can."""

    def remove(self, grant: object, id: str) -> None:
        """End a session."""


class SharedStreamable(Streamable):
    """Serves POST, GET and DELETE, with the sessions kept in a `SessionStore`."""

    def __init__(self, network: Network, session_seconds: float, store: SessionStore) -> None:
        super().__init__(network, session_seconds)
        self._store = store

    async def get(self, exchange: Exchange, peer: Peer) -> None:
        """Serve the stream on which a session hears of the resources that it watches."""
        session, watched = Session(self._network.registry), set[str]()
        await _watch(session, peer, watched, await self._state(exchange, peer))

        async def follow_subscriptions() -> None:
            while True:
                await anyio.sleep(FOLLOW_SECONDS)
                try:
                    await _watch(session, peer, watched, await self._state(exchange, peer))
                except Refusal as refusal:
                    if refusal.status == 404:  # any other means that the store is away for now
                        return

        await self._stream_updates(exchange, peer, session, follow_subscriptions)

    async def delete(self, exchange: Exchange, peer: Peer) -> None:
        await self._state(exchange, peer)
        await _in_store(self._store.remove, peer.grant, session_id_of(exchange))
        await exchange.respond(200)

    async def _initialize(self, exchange: Exchange, peer: Peer, request: Json) -> None:
        id = secrets.token_urlsafe(24)
        await _in_store(self._store.add, peer.grant, id, _first_state(request.get("params")))
        exchange.response_headers[SESSION_HEADER] = id
        await self._answer(exchange, peer, Session(self._network.registry), request, stateless=False)

    async def _answer_in_session(self, exchange: Exchange, peer: Peer, message: Any) -> None:
        session = Session(self._network.registry)
        await _resume(session, peer, await self._state(exchange, peer))
        if _settling_requests(message):
            await self._settle(exchange, peer, session, message)
        else:
            await self._answer(exchange, peer, session, message, stateless=False)

    async def _state(self, exchange: Exchange, peer: Peer) -> Json:
        """The saved state of the request's session. Raises `Refusal` if it has none."""
        state = await _in_store(self._store.find, peer.grant, session_id_of(exchange))
        if state is None:
            raise Refusal(404, SESSION_ENDED)
        return state

    async def _settle(self, exchange: Exchange, peer: Peer, session: Session, message: Any) -> None:
        """Answer a message that changes the session. Each change that succeeds is saved first."""
        answer = await session.handle(message, peer, _ignore, exchange.link.writes)
        replies = answer if isinstance(answer, list) else [answer]
        succeeded = {reply["id"]: reply for reply in replies if reply and "result" in reply}
        for request in _settling_requests(message):
            reply = succeeded.pop(request["id"], None)
            if reply is None:
                continue
            edit = partial(_apply, request["method"], request["params"])
            try:
                await in_worker(partial(self._store.change, peer.grant, session_id_of(exchange), edit))
            except RpcError as error:
                del reply["result"]
                reply |= error.reply(reply["id"])
        await send_reply(exchange, message, answer, stateless=False)


def _settling_requests(message: Any) -> list[Json]:
    """The requests in a message or a batch that would change its session."""
    candidates = message if isinstance(message, list) else [message]
    requests = [one for one in candidates if isinstance(one, dict) and is_id(one.get("id"))]
    return [
        one
        for one in requests
        if one.get("method") in _SETTLING_METHODS and isinstance(one.get("params"), dict)
    ]


def _first_state(params: object) -> Json:
    """What is kept of the parameters of `initialize`."""
    given = params if isinstance(params, dict) else {}
    name = client_name(given.get("clientInfo"))
    handshake = {
        "protocolVersion": revisions.negotiate(given.get("protocolVersion")).date,
        "clientInfo": None if name is None else {"name": name},
    }
    return {"handshake": handshake, "level": None, "uris": []}


def _apply(method: str, params: Json, state: Json) -> None:
    """Change a session's state as a request that has succeeded asks."""
    if method == "logging/setLevel":
        state["level"] = param(params, "level", str)
        return
    uri = param(params, "uri", str)
    state["uris"] = [other for other in state["uris"] if other != uri]
    if method == "resources/subscribe":
        if len(state["uris"]) >= limits.SUBSCRIPTIONS:
            raise RpcError(INVALID_PARAMS, limits.TOO_MANY_SUBSCRIPTIONS)
        if len(uri) > LONGEST_URI:
            raise RpcError(INVALID_PARAMS, f"A URI to watch has at most {LONGEST_URI:,} characters.")
        state["uris"].append(uri)


async def _resume(session: Session, peer: Peer, state: Json) -> None:
    """Bring a new session to where the client's handshake and log level left it."""
    await _tell(session, peer, "initialize", state["handshake"])
    if state["level"]:
        await _tell(session, peer, "logging/setLevel", {"level": state["level"]})


async def _watch(session: Session, peer: Peer, watched: set[str], state: Json) -> None:
    """Make the session watch the saved URIs. `watched` has those that it watches now, and is updated."""
    wanted = set(state["uris"])
    for uri in watched - wanted:
        await _tell(session, peer, "resources/unsubscribe", {"uri": uri})
    for uri in wanted - watched:
        await _tell(session, peer, "resources/subscribe", {"uri": uri})
    watched.clear()
    watched.update(wanted)


async def _tell(session: Session, peer: Peer, method: str, params: Json) -> None:
    """Repeat one of the client's earlier requests. It does not count against the rate limit again."""
    request = {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}
    await session.handle(request, replace(peer, before_request=lambda: None), _ignore)


async def _ignore(notification: Json) -> None:
    """Drop a notification. The requests that settle a session send none."""


async def _in_store(method: Callable[..., T], *arguments: Any) -> T:
    try:
        return await in_worker(partial(method, *arguments))
    except RpcError as error:
        raise Refusal(503, str(error)) from None
