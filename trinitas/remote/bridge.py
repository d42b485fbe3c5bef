"""Pass a host's stdio to a team's server, with the token and this project's namespace.

A host's own HTTP entry has fixed headers, so all projects would share one namespace. WebSocket carries every
message of either protocol era, in both directions, so the server can ask the host for input.
"""

import contextlib
import json
import os
import sys
import threading
import time
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from protocol.errors import FORBIDDEN, UNAUTHORIZED, UNAVAILABLE, RpcError, Unreadable
from protocol.framing import Frame, Framer, Framing
from protocol.jsonrpc import notification
from trinitas.errors import StoreError
from trinitas.git import project
from trinitas.remote.credentials import WrongToken
from trinitas.remote.host_roots import HostRoots
from trinitas.remote.remote import Remote, reason_in
from trinitas.remote.watches import Watches

_CLOSED = "The team's server closed the connection before it answered. Try again."
CONNECT_SECONDS = 8.0
LAST_ANSWERS_SECONDS = 10.0
SHORTEST_GOOD_SECONDS = 1.0
"""A connection that ends sooner is not opened again until the host speaks."""
CHUNK_BYTES = 256 * 1024
_ROOTS_CHANGED = json.dumps(notification("notifications/roots/list_changed", {}))


class Bridge:
    """Forwards standard input on the main thread, and each connection's answers on a thread of its own."""

    def __init__(self, remote: Remote) -> None:
        parts = remote.parts
        path = parts.path.rstrip("/").removesuffix("/mcp").removesuffix("/sse").removesuffix("/ws")
        self._url = f"{parts.scheme.replace('http', 'ws')}://{parts.netloc}{path}/ws"
        self._remote, self._project = remote, project.current()
        self._roots = HostRoots(remote) if remote.needs_roots(self._project) else None
        self._handshake: dict[str, Any] | None = None
        """The host's `initialize`, which each new connection must hear to know what the host can do."""
        self._framing = Framing.LINE
        self._changed = threading.Condition()
        self._socket: ClientConnection | None = None
        self._headers: dict[str, str] = {}
        self._waiting: dict[str, ClientConnection] = {}
        """Each request's id as JSON, with the connection that must answer it."""
        self._watches = Watches()
        self._sending = threading.Lock()
        """Held while a connection is chosen, opened or sent to."""

    def run(self) -> None:
        """Forward messages until standard input ends, then wait for the last answers."""
        framer = Framer()
        while True:
            data = os.read(sys.stdin.fileno(), CHUNK_BYTES)
            for event in framer.feed(data):  # empty data tells the framer that the input has ended
                if isinstance(event, Frame):
                    self._framing = event.framing
                    with self._sending:
                        self._forward(event.payload)
            if not data:
                break
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, LAST_ANSWERS_SECONDS)

    def _forward(self, payload: bytes | Unreadable) -> None:
        if isinstance(payload, Unreadable):
            self._write_to_host(json.dumps(payload.reply(payload.request_id)).encode(), [])
            return
        messages = _parse_messages(payload)
        ids = [json.dumps(one["id"]) for one in messages if "id" in one and "method" in one]
        rewritten = [one for one in messages if self._roots.rewrite(one)] if self._roots else []
        if rewritten:
            payload = json.dumps(messages if payload.lstrip().startswith(b"[") else messages[0]).encode()
        try:
            socket = self._connection()
            if self._roots and self._roots.take_change():
                socket.send(_ROOTS_CHANGED)
            with self._changed:
                for message in messages:
                    self._watches.note_sent(message)
                self._waiting |= {id: socket for id in ids if not self._watches.is_listen(id)}
                for id in _cancelled_ids(messages):
                    self._waiting.pop(id, None)
            socket.send(payload.decode(errors="replace"))
        except (OSError, WebSocketException, StoreError) as error:
            self._socket = None
            self._fail(list(dict.fromkeys(ids + self._watches.give_up_listens())), *self._explain(error))
        for message in messages:
            if message.get("method") == "initialize" and "id" in message:
                self._handshake = message

    def _explain(self, error: Exception) -> tuple[int, str]:
        """Return the error code and the message for a failure to connect or send."""
        url = self._remote.url
        if isinstance(error, WrongToken):
            return UNAUTHORIZED, str(error)
        if isinstance(error, InvalidStatus) and _status(error) == FORBIDDEN:
            return FORBIDDEN, f"{url} refuses this connection.{reason_in(bytes(error.response.body))}"
        if _status(error) == UNAUTHORIZED:
            advice = f"Run `trinitas install --url {url}` to log in, or add `--token TOKEN`."
            return UNAUTHORIZED, f"The token is refused. {advice}"
        return UNAVAILABLE, f"The team's memory at {url} cannot be reached ({error}). Try again."

    def _connection(self) -> ClientConnection:
        """Return the connection. If the server refuses a login's token, try once more with a new one."""
        earlier = self._socket
        for headers in self._remote.attempts(self._project):
            try:
                socket = self._connection_with(headers)
                break
            except InvalidStatus as error:
                if _status(error) != UNAUTHORIZED:
                    raise
                refusal = error
        else:
            raise refusal
        if socket is not earlier:
            for request in self._watches.requests():
                socket.send(json.dumps(request))
        return socket

    def _connection_with(self, headers: dict[str, str]) -> ClientConnection:
        """Return the connection. Open a new one if it was lost, or if the checkout or token has changed."""
        if self._roots:
            headers["Trinitas-Roots"] = "true"
        socket = self._socket
        if socket is not None:
            if headers == self._headers or self._waiting:
                return socket
            socket.close()
            self._socket = None
        opening = connect(self._url, additional_headers=headers, open_timeout=CONNECT_SECONDS, max_size=None)
        socket = opening.__enter__()
        if self._handshake:
            _repeat_handshake(socket, self._handshake)
        self._socket, self._headers = socket, headers
        threading.Thread(target=self._listen, args=(socket,), daemon=True).start()
        return socket

    def _listen(self, socket: ClientConnection) -> None:
        """Pass the server's messages to the host. When the connection ends, fail its open requests."""
        opened_at = time.monotonic()
        with contextlib.suppress(OSError, WebSocketException):
            for text in socket:
                in_roots = self._roots.project if self._roots else None
                payload = self._remote.checked(str(text).encode(), in_roots or self._project)
                messages = _parse_messages(payload)
                for_host = [one for one in messages if self._watches.is_for_host(one)]
                if for_host or not messages:
                    answered = [json.dumps(one.get("id")) for one in messages if "method" not in one]
                    self._write_to_host(payload, answered)
        with self._sending:
            if self._socket is socket:
                self._socket = None
                self._keep_watching(may_reconnect=time.monotonic() - opened_at > SHORTEST_GOOD_SECONDS)
        unanswered = [id for id, sent_on in list(self._waiting.items()) if sent_on is socket]
        self._fail(unanswered, UNAVAILABLE, _CLOSED)

    def _keep_watching(self, may_reconnect: bool) -> None:
        """Connect again at once if the host is waiting for updates, since it will send nothing."""
        if self._watches and may_reconnect:
            with contextlib.suppress(OSError, WebSocketException, StoreError):
                self._connection()
                return
        self._fail(self._watches.give_up_listens(), UNAVAILABLE, _CLOSED)

    def _fail(self, ids: list[str], code: int, cause: str) -> None:
        for id in ids:
            reply = RpcError(code, cause).reply(json.loads(id))
            self._write_to_host(json.dumps(reply).encode(), [id])

    def _write_to_host(self, payload: bytes, answered: list[str]) -> None:
        with self._changed:
            sys.stdout.buffer.write(self._framing.wrap(payload))
            sys.stdout.flush()
            for id in answered:
                self._waiting.pop(id, None)
            self._changed.notify_all()


def _repeat_handshake(socket: ClientConnection, initialize: dict[str, Any]) -> None:
    """Make the host's handshake again on a new connection. The host already has the answer."""
    try:
        socket.send(json.dumps(initialize))
        answers = _parse_messages(str(socket.recv(CONNECT_SECONDS)).encode())
        # Without its handshake the server would not ask for roots or consent, so a refusal must not pass.
        if any("result" not in answer for answer in answers):
            raise ConnectionError("it refused the handshake")
        socket.send(json.dumps(notification("notifications/initialized", {})))
    except (OSError, WebSocketException):
        socket.close()
        raise


def _parse_messages(payload: bytes) -> list[dict[str, Any]]:
    """Return the message, or those of a batch. Invalid JSON gives none, and the server will refuse it."""
    try:
        decoded = json.loads(payload)
    except (ValueError, RecursionError):
        return []
    messages = decoded if isinstance(decoded, list) else [decoded]
    return [message for message in messages if isinstance(message, dict)]


def _cancelled_ids(messages: list[dict[str, Any]]) -> list[str]:
    """Return the ids, as JSON, of the requests that these messages cancel."""
    return [
        json.dumps(message["params"].get("requestId"))
        for message in messages
        if message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict)
    ]


def _status(error: Exception) -> int | None:
    """Return the HTTP status with which the server refused a connection, if that is the error."""
    return error.response.status_code if isinstance(error, InvalidStatus) else None
