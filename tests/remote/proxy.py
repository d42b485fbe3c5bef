"""A forward proxy on loopback. It takes every name to be this machine, so no test needs DNS."""

import base64
import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy:
    """Tunnels to the `ports` that it is given, for whoever has the `login`."""

    def __init__(self, *ports, login=None, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_CONNECT(self):
                port = int(self.path.rpartition(":")[2])
                given = base64.b64decode(self.headers.get("proxy-authorization", "").removeprefix("Basic "))
                if login and given.decode() != login:
                    self.send_error(407)
                elif port not in ports:
                    self.send_error(403)
                else:
                    with socket.create_connection(("127.0.0.1", port)) as onward:
                        self.send_response(200)
                        self.end_headers()
                        _join(self.connection, onward)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _join(one, other):
    with contextlib.suppress(OSError):
        while True:
            ready = select.select([one, other], [], [])[0][0]
            if not (data := ready.recv(65_536)):
                return
            (other if ready is one else one).sendall(data)
