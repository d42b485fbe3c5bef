"""Let a hook borrow the embedding model of a server that is running anyway.

A hook has no time to load a model. So each server listens on a loopback port, and leaves a private file with
the port and two random keys. The server proves itself with the first before a hook sends its prompt, since
another program may have taken the port of a server that was killed. The hook proves itself with the second.
"""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from trinitas.hooks.places import hooks_folder
from trinitas.sessions.prompt import Prompt, Reminders
from trinitas.settings import Settings

HOST = "127.0.0.1"
GREETING_SECONDS = 0.3
ANSWER_SECONDS = 1.5
MOST_BYTES = 1_000_000


class Offer(msgspec.Struct):
    """What a server's file holds."""

    port: int
    server_key: str
    hook_key: str


class Request(msgspec.Struct):
    """The arguments of `Sessions.reminders`, and who is asking."""

    hook_key: str
    prompt: Prompt
    seen: list[str]
    folder: str
    ns: str | None
    """The namespace that the hook's settings name, if any."""


def offers_folder(settings: Settings) -> Path:
    """Return the folder with a file for each server that lends its model to this database's hooks."""
    return hooks_folder(settings) / f"models-{hashlib.sha256(os.fsencode(settings.db_path)).hexdigest()[:12]}"


def reminders(settings: Settings, prompt: Prompt, seen: list[str], folder: Path) -> Reminders | None:
    """Ask a running server for a prompt's reminders. Return None if none answers in time."""
    offers = offers_folder(settings)
    for file in sorted(offers.glob("*.json")) if offers.is_dir() else ():
        try:
            offer = msgspec.json.decode(file.read_bytes(), type=Offer)
            return _ask(offer, Request(offer.hook_key, prompt, seen, str(folder), settings.ns))
        except ConnectionRefusedError:  # its server was killed
            with contextlib.suppress(OSError):
                file.unlink()
        except (OSError, msgspec.DecodeError):
            return None
    return None


def _ask(offer: Offer, request: Request) -> Reminders:
    import socket

    with socket.socket() as connection:
        connection.settimeout(GREETING_SECONDS)
        connection.connect((HOST, offer.port))
        with connection.makefile("rb") as answers:
            if answers.readline(100).strip() != offer.server_key.encode():
                raise ConnectionRefusedError
            connection.settimeout(ANSWER_SECONDS)
            connection.sendall(msgspec.json.encode(request) + b"\n")
            return msgspec.json.decode(answers.readline(MOST_BYTES), type=Reminders)
