"""A queue on disk for masked turns that could not be stored yet, with one file for each batch."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas.errors import Forbidden, InvalidInput
from trinitas.files.private_files import atomic_write
from trinitas.hosts.hooks import hooks_folder
from trinitas.hosts.sessions import Turn
from trinitas.settings import Settings


class SpooledTurns(msgspec.Struct):
    """A batch of turns, as the arguments of `Sessions.record`."""

    session_id: str
    turns: list[Turn]
    origin: str
    ns: str | None
    place: str | None


class Spool:
    """The batches that wait for one destination."""

    def __init__(self, settings: Settings, remote: str | None = None) -> None:
        """`remote` names a server and a project, so that a project that is refused there blocks no other."""
        destination = hashlib.sha256(os.fsencode(remote or settings.db_path)).hexdigest()[:12]
        self._folder = hooks_folder(settings) / f"spool-{destination}"

    def put(self, batch: SpooledTurns) -> None:
        """Add a batch to the end of the queue."""
        with atomic_write(self._folder / f"{time.time_ns()}-{os.getpid()}.json") as file:
            file.write(msgspec.json.encode(batch))

    def waiting(self) -> list[Path]:
        """Return the files of the waiting batches, oldest first."""
        return sorted(self._folder.glob("*.json")) if self._folder.is_dir() else []

    def drain(self, store: Callable[[SpooledTurns], object], seconds: float) -> None:
        """Pass the batches to `store` and delete them, until none is left or `seconds` have passed.

        Storing a batch twice does no harm, so processes need no lock.
        """
        deadline = time.monotonic() + seconds
        for path in self.waiting():
            try:
                store(msgspec.json.decode(path.read_bytes(), type=SpooledTurns))
            except FileNotFoundError:  # another process stored it
                continue
            except (msgspec.DecodeError, InvalidInput, Forbidden):
                # It can never be stored, and must not block the rest.
                path.replace(path.with_suffix(".refused"))
            path.unlink(missing_ok=True)
            if time.monotonic() > deadline:
                return


def count_all_batches(settings: Settings) -> int:
    """Return how many batches are waiting, for all destinations together."""
    return len(list(hooks_folder(settings).glob("spool-*/*.json")))
