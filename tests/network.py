"""A server on loopback ports, and a plain client for each network transport."""

import contextlib
import os
import re
import socket
import time
from pathlib import Path

import httpx
import websockets.sync.client

from protocol.framing import Framer, Framing
from tests.clients import PATIENCE, TRINITAS, Client, StdioClient

TRANSPORTS = ("tcp", "tcp-framed", "ws", "ws-port", "http", "sse")


def eventually(condition, seconds=PATIENCE):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return outcome


def free_port():
    """A port for a server that must know its address before it starts."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def event_data(lines):
    return (line.removeprefix("data: ") for line in lines if line.startswith("data: "))


class Listening(StdioClient):
    """`trinitas serve` with every network transport, unless `flags` name their own."""

    def __init__(self, *flags, tls=None, **options):
        own = {"--http", "--ws", "--tcp", "--transport", "--port"} & set(flags)
        super().__init__(*flags, *(() if own else ("--http", "0", "--ws", "0", "--tcp", "0")), **options)
        eventually(lambda: "is serving" in self.log() or self.process.poll() is not None)
        self.urls = re.findall(r"^  \w+ +(\w+://\S+)$", self.log(), re.MULTILINE)
        assert self.urls, self.log()
        token = Path(os.environ["TRINITAS_HOME"], "token")
        self.token = token.read_text().strip() if token.exists() else "none"
        self.tls = tls
        self.resources = contextlib.ExitStack()

    def url(self, transport):
        return self.urls[{"http": 0, "sse": 1, "ws": 2, "ws-port": 3}.get(transport, -1)]

    def socket(self, transport="http"):
        address = httpx.URL(self.url(transport))
        plain = socket.create_connection((address.host, address.port), PATIENCE)
        return self.resources.enter_context(
            self.tls.wrap_socket(plain, server_hostname=address.host) if self.tls else plain
        )

    def web(self, token=None, **headers):
        """An HTTP client. Pass `token=""` for none."""
        token = self.token if token is None else token
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        base = self.url("http").removesuffix("/mcp")
        client = httpx.Client(base_url=base, headers=headers, timeout=PATIENCE, verify=self.tls or False)
        return self.resources.enter_context(client)

    def connect(self, transport="http", token=None, **headers):
        token = token or self.token
        if transport.startswith("tcp"):
            return TcpClient(
                self.socket("tcp"), token, Framing.LINE if transport == "tcp" else Framing.CONTENT_LENGTH
            )
        if transport.startswith("ws"):
            headers["Authorization"] = f"Bearer {token}"
            opened = websockets.sync.client.connect(
                self.url(transport), additional_headers=headers, ssl=self.tls, max_size=None
            )
            return WebSocketClient(self.resources.enter_context(opened))
        return {"http": HttpClient, "sse": SseClient}[transport](self.web(token, **headers), self.resources)

    def close(self):
        self.process.terminate()
        self.resources.close()
        return super().close()


class Viewing(StdioClient):
    """A running `trinitas viewer`. `link` is its sign-in URL."""

    def __init__(self, *flags, **options):
        super().__init__(*flags, command=(TRINITAS, "viewer", "--port", "0"), **options)
        self.link = self.inbox.get(timeout=PATIENCE).decode().strip()
        self.base = self.link.partition("/?")[0]

    def close(self):
        self.process.terminate()
        return super().close()


class TcpClient(Client):
    def __init__(self, connection, token, framing):
        super().__init__()
        self.socket, self._framing = connection, framing
        connection.sendall(f"Authorization: Bearer {token}\r\n".encode())
        self.listen_to(self._frames())

    def _frames(self):
        framer = Framer()
        while data := self.socket.recv(65_536):
            yield from (frame.payload for frame in framer.feed(data) if frame.framing is self._framing)

    def send_bytes(self, payload):
        self.socket.sendall(self._framing.wrap(payload))


class WebSocketClient(Client):
    def __init__(self, connection):
        super().__init__()
        self.socket = connection
        self.listen_to(connection)

    def send_bytes(self, payload):
        self.socket.send(payload, text=True)


class HttpClient(Client):
    """A streamable HTTP client. It keeps its session, and adds the headers of stateless requests."""

    def __init__(self, web, resources):
        super().__init__()
        self.web, self._resources = web, resources

    def send(self, message):
        headers = {}
        params = message.get("params", {}) if isinstance(message, dict) else {}
        if "protocolVersion" in str(params.get("_meta")):
            name = params.get("name") or params.get("uri") or ""
            headers = {
                "MCP-Protocol-Version": "2026-07-28",
                "Mcp-Method": message["method"],
                "Mcp-Name": name,
            }
        self._deliver(self.web.stream("POST", "/mcp", json=message, headers=headers))

    def send_bytes(self, payload):
        self._deliver(self.web.stream("POST", "/mcp", content=payload))

    def _deliver(self, stream):
        response = self._resources.enter_context(stream)
        if response.headers.get("content-type") == "text/event-stream":
            self.listen_to(event_data(response.iter_lines()))
        elif body := response.read():
            self.inbox.put(body)
        if session := response.headers.get("mcp-session-id"):
            self.web.headers["Mcp-Session-Id"] = session
            self._deliver(self.web.stream("GET", "/mcp"))


class SseClient(Client):
    def __init__(self, web, resources):
        super().__init__()
        self.web = web
        events = event_data(resources.enter_context(web.stream("GET", "/sse")).iter_lines())
        self.endpoint = next(events)
        self.listen_to(events)

    def send_bytes(self, payload):
        assert self.web.post(self.endpoint, content=payload).status_code == 202
