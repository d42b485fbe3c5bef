"""The leader's socket. `client.py` describes what is said on it."""

import contextlib
import hmac
import logging
import marshal
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from trinitas.leader import client

log = logging.getLogger(__name__)

MOST_CALLERS = 32
CALLER_SECONDS = 2.0
"""How long a caller may stay silent, or take to read its answer."""
SOCKET_SUFFIX = ".socket"

Service = Callable[[Any, Callable[[object], None]], None]
"""Takes a request's argument, and a function that sends the answer. It declines by sending none."""


class Listener:
    """Answers each caller on a thread of its own, from when it is made until it is closed."""

    def __init__(self, folder: Path, services: Mapping[str, Service]) -> None:
        """`folder` must be private, since the socket's file is made there."""
        self._services = services
        self._room = threading.Semaphore(MOST_CALLERS)
        self._is_closed = False
        self._socket, address = _listen(folder / f"{secrets.token_hex(4)}{SOCKET_SUFFIX}")
        self.offer: client.Offer = (address, _new_key(), _new_key())
        threading.Thread(target=self._accept, name="leader", daemon=True).start()

    def offer_as_file(self) -> bytes:
        """Return the offer as `client.read_offer` reads it."""
        address, *keys = self.offer
        return b"\n".join([os.fsencode(str(address)), *keys])

    def close(self) -> None:
        """Take no more callers."""
        self._is_closed = True
        with contextlib.suppress(OSError):  # on Linux, only this ends a wait for the next caller
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        remove_socket_file(self.offer)

    def _accept(self) -> None:
        while self._room.acquire() and not self._is_closed:
            try:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()
            except (OSError, RuntimeError):  # it is closed, or out of files or threads for now
                time.sleep(CALLER_SECONDS)
                self._room.release()

    def _converse(self, connection: socket.socket) -> None:
        _, callers_key, leaders_key = self.offer
        try:
            connection.settimeout(CALLER_SECONDS)
            if hmac.compare_digest(connection.recv(len(callers_key)), callers_key):
                connection.sendall(leaders_key)
                request: Any = client.receive(connection)
                self._answer(connection, *request)
        except (OSError, EOFError):
            pass  # the caller has given up, and does the work itself
        finally:
            connection.close()
            self._room.release()

    def _answer(self, connection: socket.socket, name: str, argument: object) -> None:
        has_answered = False

        def send(answer: Any) -> None:
            nonlocal has_answered
            has_answered = True
            connection.sendall(marshal.dumps(answer))

        try:
            if name in self._services:
                self._services[name](argument, send)
        except Exception as error:
            # The caller tries for itself, and reports it if it fails too. The message may hold its text.
            log.info("The leader could not answer a request for %s: %s", name, type(error).__name__)
        if not has_answered:
            send(None)


def remove_socket_file(offer: client.Offer) -> None:
    """Delete the file of an offer's socket, if it has one."""
    address, _, _ = offer
    if isinstance(address, str) and address.endswith(SOCKET_SUFFIX):
        with contextlib.suppress(OSError):
            Path(address).unlink()


def _listen(path: Path) -> tuple[socket.socket, str | int]:
    """Listen at a path. Use loopback where that cannot be done: on Windows, or if the path is too long."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return socket.create_server(str(path), family=socket.AF_UNIX), str(path)
    listening = socket.create_server((client.LOOPBACK, 0))
    return listening, listening.getsockname()[1]


def _new_key() -> bytes:
    return secrets.token_hex(client.KEY_BYTES).encode()
