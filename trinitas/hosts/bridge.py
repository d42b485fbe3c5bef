"""Pass a host's stdio to a team's server, with the token and this project's namespace.

A host's own HTTP entry has fixed headers, so all projects would share one namespace. WebSocket carries every
message of either protocol era as it is.
"""

import contextlib
import json
import sys
import threading
from typing import Any

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from trinitas.hosts.remote import Remote
from trinitas.memory import project

CONNECT_SECONDS = 8.0
LAST_ANSWERS_SECONDS = 10.0
UNAVAILABLE = 503


class Bridge:
    def __init__(self, remote: Remote) -> None:
        parts = remote.parts
        path = parts.path.rstrip("/").removesuffix("/mcp").removesuffix("/sse").removesuffix("/ws")
        self._url = f"{parts.scheme.replace('http', 'ws')}://{parts.netloc}{path}/ws"
        self._remote, self._project = remote, project.current()
        self._changed = threading.Condition()
        self._socket: ClientConnection | None = None
        self._headers: dict[str, str] = {}
        self._waiting: dict[str, ClientConnection] = {}
        """Each request's id as JSON, with the connection that owes its answer."""

    def run(self) -> None:
        for line in sys.stdin.buffer:
            if text := line.decode(errors="replace").strip():
                self._forward(text)
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, LAST_ANSWERS_SECONDS)

    def _forward(self, text: str) -> None:
        message = _parsed(text)
        id = json.dumps(message["id"]) if "id" in message and "method" in message else None
        try:
            socket = self._connected()
            with self._changed:
                if id:
                    self._waiting[id] = socket
                elif message.get("method") == "notifications/cancelled" and isinstance(
                    message.get("params"), dict
                ):
                    self._waiting.pop(json.dumps(message["params"].get("requestId")), None)
            socket.send(text)
        except (OSError, WebSocketException) as error:
            self._socket = None
            if id:
                self._fail(id, f"cannot be reached ({error})")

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
            for text in map(str, socket):
                message = _parsed(text)
                self._say(text, None if "method" in message else json.dumps(message.get("id")))
        if self._socket is socket:
            self._socket = None
        for id in [id for id, owing in list(self._waiting.items()) if owing is socket]:
            self._fail(id, "closed the connection before it answered")

    def _fail(self, id: str, cause: str) -> None:
        error = {
            "code": UNAVAILABLE,
            "message": f"The team's memory at {self._remote.url} {cause}. Try again.",
        }
        self._say(json.dumps({"jsonrpc": "2.0", "id": json.loads(id), "error": error}), id)

    def _say(self, text: str, answered: str | None) -> None:
        with self._changed:
            sys.stdout.buffer.write(text.encode() + b"\n")
            sys.stdout.flush()
            self._waiting.pop(answered or "", None)
            self._changed.notify_all()


def _parsed(text: str) -> dict[str, Any]:
    try:
        return message if isinstance(message := json.loads(text), dict) else {}
    except (ValueError, RecursionError):
        return {}
