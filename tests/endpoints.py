"""A mock HTTP server on loopback, with scripted replies and faults."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: object
    at: float


def reply(status=200, body=b"", *, missing=0, pause=0.0, **headers):
    """Build a reply. Its length is overstated by `missing` bytes; a `pause` sends it byte by byte."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def send(handler):
        handler.send_response(status)
        for name, value in (headers | {"content_length": len(data) + missing}).items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        if handler.command == "HEAD":
            return
        for piece in [data[index : index + 1] for index in range(len(data))] if pause else [data]:
            handler.wfile.write(piece)
            time.sleep(pause)

    return send


def completion(content):
    message = {"role": "assistant", "content": content if isinstance(content, str) else json.dumps(content)}
    return reply(
        body={"choices": [{"message": message}], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    )


FAULTS = {
    "429": reply(429, b"slow down", retry_after="0"),
    "500": reply(500, b"oops"),
    "stall": lambda handler: time.sleep(1),
    "trickle": reply(body=b" " * 100, pause=0.05),
    "cut body": reply(body=b'{"choices": [', missing=100),
    "not JSON": reply(body=b"<html>Sign in to the Wi-Fi</html>"),
    "other JSON": reply(body={"choices": [], "providers": 7}),
}


class Endpoint:
    """Serves the replies in `script` in order, then whatever `default` returns for each request."""

    def __init__(self, default, tls=None):
        self.script, self.requests = [], []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, body and json.loads(body), time.monotonic())
                endpoint.requests.append(request)
                with contextlib.suppress(OSError):  # the client gave up
                    (endpoint.script.pop(0) if endpoint.script else default(request))(self)

            def do_POST(self):
                self.do_GET()

            def do_HEAD(self):
                self.do_GET()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
