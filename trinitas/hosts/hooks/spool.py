"""Turns that could not be stored yet, masked, a file for each lot."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas.errors import Forbidden, InvalidInput
from trinitas.files.private_files import atomic_write
from trinitas.hosts.sessions import Turn
from trinitas.settings import Settings


class SpooledTurns(msgspec.Struct):
    """The arguments of `Sessions.record`."""

    session_id: str
    turns: list[Turn]
    origin: str
    ns: str | None
    place: str | None


def hooks_folder(settings: Settings) -> Path:
    return Path(settings.home, "hooks")


class Spool:
    def __init__(self, settings: Settings, remote: str | None = None) -> None:
        """`remote` names a server and a project, so that one which is refused there holds up no other."""
        destination = hashlib.sha256(os.fsencode(remote or settings.db_path)).hexdigest()[:12]
        self._folder = hooks_folder(settings) / f"spool-{destination}"

    def put(self, lot: SpooledTurns) -> None:
        with atomic_write(self._folder / f"{time.time_ns()}-{os.getpid()}.json") as file:
            file.write(msgspec.json.encode(lot))

    def waiting(self) -> list[Path]:
        return sorted(self._folder.glob("*.json")) if self._folder.is_dir() else []

    def drain(self, store: Callable[[SpooledTurns], object], seconds: float) -> None:
        """Oldest first. Storing a lot twice does no harm, so two processes need not take turns."""
        deadline = time.monotonic() + seconds
        for path in self.waiting():
            try:
                store(msgspec.json.decode(path.read_bytes(), type=SpooledTurns))
            except FileNotFoundError:
                continue
            except (
                msgspec.DecodeError,
                InvalidInput,
                Forbidden,
            ):  # it never will be, and must not block the rest
                path.replace(path.with_suffix(".refused"))
            path.unlink(missing_ok=True)
            if time.monotonic() > deadline:
                return
