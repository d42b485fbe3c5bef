"""Count what a client asks of PostgreSQL, by standing between the two."""

import contextlib
import socket
import threading

from psycopg.conninfo import conninfo_to_dict

from protocol.call import Call, Peer
from trinitas.tools.server import build_registry

_NOT_WAITED_FOR = (b"COMMIT", b"NOTIFY")
"""On their own, these follow a read and a write. Another thread sends them, so no caller waits for them."""


class CountingProxy(contextlib.AbstractContextManager):
    """Passes a store's traffic on. Use `url` in place of the store's own."""

    def __init__(self, url):
        self.round_trips = 0
        """Batches and single statements, each of which the client waits for."""
        self._port = int(conninfo_to_dict(url.partition("?")[0])["port"])
        self._listener = socket.create_server(("127.0.0.1", 0))
        own_port = self._listener.getsockname()[1]
        self.url = url.replace(f":{self._port}/", f":{own_port}/") + "&sslmode=disable&gssencmode=disable"
        threading.Thread(target=self._accept, daemon=True).start()

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def tool_counter(self, memory):
        """Return a function that calls a tool as a running server would, and gives its round trips."""
        registry = build_registry(memory)

        def count(name, arguments):
            before = self.round_trips
            registry.run_tool(Call(Peer("cli"), "cli"), registry.tool(name), arguments)
            return self.round_trips - before

        return count

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pass_requests, args=(client, server), daemon=True).start()
                threading.Thread(target=self._pass_replies, args=(client, server), daemon=True).start()

    def _pass_requests(self, client, server):
        with contextlib.suppress(OSError), client.makefile("rb") as messages:
            kind = b""  # the first message has none
            while length := messages.read(4):
                body = messages.read(int.from_bytes(length) - 4)
                if kind == b"S" or (kind == b"Q" and not body.startswith(_NOT_WAITED_FOR)):  # S ends a batch
                    self.round_trips += 1
                server.sendall(kind + length + body)
                kind = messages.read(1)
            server.shutdown(socket.SHUT_WR)

    def _pass_replies(self, client, server):
        with contextlib.suppress(OSError), client, server:
            while data := server.recv(1 << 16):
                client.sendall(data)
