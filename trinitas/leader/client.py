"""Find the leaders of this user's servers, and ask one of them something.

Every hook waits for this module, so it imports only what Python has loaded by the time it starts.

A leader leaves an offer in a private folder: a file with its address and two random keys. A caller proves
itself with one. The leader then proves itself with the other, since a stranger may have taken the port of a
leader that was killed. Only then does the caller send its request.
"""

# pathlib and socket are slow to import.
# ruff: noqa: PTH116, PTH118, PTH120, PTH123, PTH208

import _socket
import marshal
import os
import sys

_VERSION_FILE = os.stat(os.path.join(os.path.dirname(os.path.dirname(__file__)), "__init__.py"))
BUILD = f"{_VERSION_FILE.st_ino:x}.{_VERSION_FILE.st_mtime_ns:x}"
"""Tells this installation from others, and from itself before an upgrade. Each has leaders of its own."""
FOLDER = "leaders"
OFFER_SUFFIX = ".offer"
LOOPBACK = "127.0.0.1"
KEY_BYTES = 16
_CHUNK_BYTES = 65_536

Offer = tuple[str | int, bytes, bytes]
"""A socket's path or a port on loopback, then the caller's key, then the leader's."""


class NoAnswer(Exception):
    """The leader is gone, or it hangs."""


def offer_files(home: str) -> list[str]:
    """Return the offers of this build's leaders. There is often only one. The best comes first."""
    folder = os.path.join(home, FOLDER)
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    ours = [name for name in names if name.startswith(f"{BUILD}-") and name.endswith(OFFER_SUFFIX)]
    return [os.path.join(folder, name) for name in ours]


def read_offer(file: str | os.PathLike[str]) -> Offer | None:
    """Return the offer in a file, or None if that is missing or damaged."""
    try:
        with open(file, "rb") as opened:
            address, callers_key, leaders_key = opened.read().rsplit(b"\n", 2)
        place = int(address) if address.isdigit() else os.fsdecode(address)
    except (OSError, ValueError):
        return None
    return place, callers_key, leaders_key


def ask(
    offer: Offer, service: str, argument: object, greeting_seconds: float, answer_seconds: float
) -> object:
    """Return what one of a leader's services answers, or None if it declines. Raise `NoAnswer` otherwise.

    The argument and the answer are plain values, such as strings, bytes and dictionaries.
    """
    address, callers_key, leaders_key = offer
    family = _socket.AF_INET
    if sys.platform != "win32" and isinstance(address, str):
        family = _socket.AF_UNIX
    try:
        connection = _socket.socket(family)
        try:
            connection.settimeout(greeting_seconds)
            connection.connect((LOOPBACK, address) if isinstance(address, int) else address)
            connection.sendall(callers_key)
            if not leaders_key or connection.recv(len(leaders_key)) != leaders_key:
                raise NoAnswer
            connection.settimeout(answer_seconds)
            connection.sendall(marshal.dumps((service, argument)))  # type: ignore[arg-type]
            connection.shutdown(_socket.SHUT_WR)
            return receive(connection)
        finally:
            connection.close()
    except (OSError, EOFError, ValueError, OverflowError) as error:
        raise NoAnswer from error


def receive(connection: _socket.socket) -> object:
    """Read until the other side has finished, and return its value. Raise `EOFError` if that was cut off."""
    chunks = []
    while chunk := connection.recv(_CHUNK_BYTES):
        chunks.append(chunk)
    return marshal.loads(b"".join(chunks))
