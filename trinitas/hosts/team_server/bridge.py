"""Pass a host's stdio to a team's server, with the token and this project's namespace.

A host's own HTTP entry has fixed headers, so all projects would share one namespace. WebSocket carries every
message of either protocol era as it is.
"""

import contextlib
import json
import os
import sys
import threading
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from protocol.errors import RpcError, Unreadable
from protocol.framing import Frame, Framer, Framing
from transports.guard import UNAUTHORIZED, UNAVAILABLE
from trinitas.hosts.team_server.remote import Remote
from trinitas.memory import project

CONNECT_SECONDS = 8.0
LAST_ANSWERS_SECONDS = 10.0
CHUNK_BYTES = 256 * 1024


class Bridge:
    def __init__(self, remote: Remote) -> None:
        parts = remote.parts
        path = parts.path.rstrip("/").removesuffix("/mcp").removesuffix("/sse").removesuffix("/ws")
        self._url = f"{parts.scheme.replace('http', 'ws')}://{parts.netloc}{path}/ws"
        self._remote, self._project = remote, project.current()
        self._framing = Framing.LINE
        self._changed = threading.Condition()
        self._socket: ClientConnection | None = None
        self._headers: dict[str, str] = {}
        self._waiting: dict[str, ClientConnection] = {}
        """Each request's id as JSON, with the connection that owes its answer."""

    def run(self) -> None:
        framer, data = Framer(), b"more"
        while data:
            for event in framer.feed(data := os.read(sys.stdin.fileno(), CHUNK_BYTES)):
                if isinstance(event, Frame):
                    self._framing = event.framing
                    self._forward(event.payload)
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, LAST_ANSWERS_SECONDS)

    def _forward(self, payload: bytes | Unreadable) -> None:
        if isinstance(payload, Unreadable):
            self._say(json.dumps(payload.reply(payload.request_id)).encode(), [])
            return
        messages = _parsed(payload)
        ids = [json.dumps(one["id"]) for one in messages if "id" in one and "method" in one]
        try:
            socket = self._connected()
            with self._changed:
                self._waiting |= dict.fromkeys(ids, socket)
                for one in messages:
                    if one.get("method") == "notifications/cancelled" and isinstance(one.get("params"), dict):
                        self._waiting.pop(json.dumps(one["params"].get("requestId")), None)
            socket.send(payload.decode(errors="replace"))
        except (OSError, WebSocketException) as error:
            self._socket, url = None, self._remote.url
            if isinstance(error, InvalidStatus) and error.response.status_code == UNAUTHORIZED:
                self._fail(
                    ids,
                    UNAUTHORIZED,
                    f"The token is refused. Run `trinitas install --url {url} --token TOKEN`.",
                )
            else:
                self._fail(
                    ids, UNAVAILABLE, f"The team's memory at {url} cannot be reached ({error}). Try again."
                )

    def _connected(self) -> ClientConnection:
        """It connects again after the server has restarted, or the branch has changed."""
        headers = self._remote.headers(self._project)
        if self._socket is not None and headers != self._headers and not self._waiting:
            self._socket.close()
            self._socket = None
        if (socket := self._socket) is None:
            opening = connect(
                self._url, additional_headers=headers, open_timeout=CONNECT_SECONDS, max_size=None
            )
            socket = self._socket = opening.__enter__()
            self._headers = headers
            threading.Thread(target=self._listen, args=(socket,), daemon=True).start()
        return socket

    def _listen(self, socket: ClientConnection) -> None:
        with contextlib.suppress(OSError, WebSocketException):
            for payload in (str(text).encode() for text in socket):
                self._say(
                    payload, [json.dumps(one.get("id")) for one in _parsed(payload) if "method" not in one]
                )
        if self._socket is socket:
            self._socket = None
        owed = [id for id, owing in list(self._waiting.items()) if owing is socket]
        self._fail(
            owed, UNAVAILABLE, "The team's server closed the connection before it answered. Try again."
        )

    def _fail(self, ids: list[str], code: int, cause: str) -> None:
        for id in ids:
            reply = RpcError(code, cause).reply(json.loads(id))
            self._say(json.dumps(reply).encode(), [id])

    def _say(self, payload: bytes, answered: list[str]) -> None:
        with self._changed:
            sys.stdout.buffer.write(self._framing.wrap(payload))
            sys.stdout.flush()
            for id in answered:
                self._waiting.pop(id, None)
            self._changed.notify_all()


def _parsed(payload: bytes) -> list[dict[str, Any]]:
    """One message, or those of a batch. What is not JSON is the server's to refuse."""
    try:
        given = json.loads(payload)
    except (ValueError, RecursionError):
        return []
    return [one for one in (given if isinstance(given, list) else [given]) if isinstance(one, dict)]
