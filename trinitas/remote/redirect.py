"""The page on this machine to which the identity provider sends the browser after a login."""

import contextlib
import os
import queue
import secrets
import socketserver
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from trinitas.errors import InvalidInput

USUAL_PORT = 33419
"""Tried first, since some providers accept only the exact address that a client was registered with."""
PATH = "/callback"


class Redirect:
    """Waits for the provider's answer. A request without this login's `state` is ignored."""

    def __init__(self) -> None:
        self.url = ""
        self.state = secrets.token_urlsafe(24)  # until an attempt sets its own
        self.answers: queue.Queue[dict[str, str]] = queue.Queue()

    def wait(self, seconds: float) -> dict[str, str]:
        """Return the parameters that the browser brought."""
        try:
            return self.answers.get(timeout=seconds)
        except queue.Empty:
            raise InvalidInput(f"Nobody logged in within {seconds / 60:g} minutes. Try again.") from None


@contextlib.contextmanager
def listening(port: int | None) -> Iterator[Redirect]:
    """Serve the page on a loopback port. With None, that is the usual port or else any free one."""
    with _bind(port) as server:
        server.redirect.url = f"http://127.0.0.1:{server.server_address[1]}{PATH}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.redirect
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True  # browsers open connections that they never use
    allow_reuse_address = os.name == "posix"  # on Windows it would let another program share the port

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Page)
        self.redirect = Redirect()


def _bind(port: int | None) -> _Server:
    try:
        return _Server(USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return _bind(0)
        raise InvalidInput(f"Cannot listen on port {port}: {error.strerror}. Choose another.") from None


class _Page(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        redirect, parts = self.server.redirect, urlsplit(self.path)
        answer = dict(parse_qsl(parts.query))
        has_state = secrets.compare_digest(answer.get("state", "").encode(), redirect.state.encode())
        if parts.path != PATH or not has_state:
            self._send(404, "This is not the login that Trinitas is waiting for.")
            return
        self._send(200, "You can close this page, and go back to the terminal.")
        redirect.answers.put(answer)

    def _send(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since the address holds the login's code."""
