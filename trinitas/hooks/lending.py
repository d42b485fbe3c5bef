"""The server's side of `borrowing.py`."""

import contextlib
import hmac
import os
import secrets
import socket
from collections.abc import Iterator

import msgspec

from trinitas.errors import TrinitasError
from trinitas.files.private_files import atomic_write
from trinitas.git import project
from trinitas.hooks import borrowing
from trinitas.memory import Memory, namespaces
from trinitas.sessions.reminding import Sessions

WAIT_SECONDS = 0.2
"""How long the job waits for a hook before it looks whether the server is stopping."""


def lend_model(memory: Memory) -> Iterator[float]:
    """Answer hooks' prompts, from when the model is loaded until the server stops."""
    backlog = memory.store.backlog
    while backlog is None or backlog.loader.model is None:
        yield 0.5
    file = borrowing.offers_folder(memory.settings) / f"{os.getpid()}.json"
    with socket.create_server((borrowing.HOST, 0)) as listener:
        listener.settimeout(WAIT_SECONDS)
        offer = borrowing.Offer(listener.getsockname()[1], secrets.token_hex(16), secrets.token_hex(16))
        try:
            while True:
                if not file.exists():  # a hook removes the file of a server that it could not reach
                    with atomic_write(file) as opened:
                        opened.write(msgspec.json.encode(offer))
                # A hook that gets no answer falls back on keywords.
                with contextlib.suppress(OSError, msgspec.DecodeError, TrinitasError):
                    _answer_one(memory, listener, offer)
                yield 0
        finally:
            file.unlink(missing_ok=True)


def _answer_one(memory: Memory, listener: socket.socket, offer: borrowing.Offer) -> None:
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as lines:
        connection.settimeout(borrowing.GREETING_SECONDS)
        connection.sendall(f"{offer.server_key}\n".encode())
        request = msgspec.json.decode(lines.readline(borrowing.MOST_BYTES), type=borrowing.Request)
        if not hmac.compare_digest(request.hook_key.encode(), offer.hook_key.encode()):
            return
        # The hook may be in another project than this server.
        there = project.around(request.folder)
        ns = request.ns or (namespaces.of_project(memory.store, there) if there else None)
        sessions = Sessions(memory.scoped(project=there, home=ns))
        found = sessions.reminders(request.prompt, request.seen, by_meaning=True)
        connection.sendall(msgspec.json.encode(found) + b"\n")
