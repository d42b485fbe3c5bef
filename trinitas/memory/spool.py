"""A queue on disk for masked turns that could not be stored yet, with one file for each batch."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from trinitas import times
from trinitas.errors import Forbidden, InvalidInput
from trinitas.files.private_files import atomic_write
from trinitas.memory import tombstones
from trinitas.memory.scope import DEFAULT
from trinitas.settings import Settings
from trinitas.store import sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


class Turn(msgspec.Struct, omit_defaults=True):
    """A turn, or an event of activity, that a hook has read from a transcript."""

    source: str
    """A digest, in hex, that identifies it."""
    role: str
    """Empty for activity."""
    content: str
    created_at: str
    branch: str | None = None
    stand_in: str | None = None
    """The source under which its text may have been stored before the transcript had it."""
    type: str = "turn"
    refs: list[str] = []
    status: str | None = None
    details: dict[str, Any] = {}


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
        self._folder = Path(settings.home, "hooks", f"spool-{destination}")

    def put(self, batch: SpooledTurns) -> None:
        """Add a batch to the end of the queue."""
        with atomic_write(self._folder / f"{time.time_ns()}-{os.getpid()}.json") as file:
            file.write(msgspec.json.encode(batch))

    def waiting(self) -> list[Path]:
        """Return the files of the waiting batches, oldest first."""
        return sorted(self._folder.glob("*.json")) if self._folder.is_dir() else []

    def all_files(self) -> list[Path]:
        """Return every file here: the waiting batches, the refused ones and any that were half written."""
        return sorted(self._folder.iterdir()) if self._folder.is_dir() else []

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
    return len(list(Path(settings.home, "hooks").glob("spool-*/*.json")))


def source_name(digest: str) -> bytes:
    """Return the name under which the store knows a turn's `source` or `stand_in`."""
    try:
        return sources.FOREIGN + bytes.fromhex(digest)[1:16]
    except ValueError:
        raise InvalidInput("A turn's source must be a digest in hex.") from None


def sessions(settings: Settings, wanted: Filter) -> set[tuple[str, str]]:
    """Return the namespace and id of each session in the local spool that a filter selects."""
    found = set()
    for _, batch in _local_batches(settings):
        ns = batch.ns or DEFAULT
        is_in_namespace = wanted.namespaces is None or ns in wanted.namespaces
        if is_in_namespace and wanted.session_id in (None, batch.session_id):
            found.add((ns, batch.session_id))
    return found


def remove_forgotten(settings: Settings, tx: Transaction) -> None:
    """Take the forgotten turns out of the local spool, and leave their tombstones."""
    for path, batch in _local_batches(settings):
        ns = batch.ns or DEFAULT
        if not tx.sees(ns):
            continue
        kept = [turn for turn in batch.turns if not _is_forgotten(tx, ns, batch.session_id, turn)]
        if not kept:
            path.unlink(missing_ok=True)
        elif kept != batch.turns:
            with atomic_write(path) as file:
                file.write(msgspec.json.encode(msgspec.structs.replace(batch, turns=kept)))


def _is_forgotten(tx: Transaction, ns: str, session_id: str, turn: Turn) -> bool:
    """Return whether a turn was forgotten. If only its session was, give it a tombstone of its own."""
    names = [source_name(digest) for digest in (turn.source, turn.stand_in) if digest]
    if any(sources.tombstone(tx, name) for name in names):
        return True
    through = tombstones.cut_off(tx, session_id, ns)
    said_at = times.parse(turn.created_at, "created_at")
    if through is None or (said_at and said_at > through):
        return False
    for name in (names[0], tombstones.of_saying(turn.role or None, said_at or through, turn.content)):
        sources.add_tombstone(tx, name, tombstones.cut_off_stamp(through))
    return True


def _local_batches(settings: Settings) -> Iterator[tuple[Path, SpooledTurns]]:
    for path in Spool(settings).all_files():
        try:
            batch = msgspec.json.decode(path.read_bytes(), type=SpooledTurns)
        except (FileNotFoundError, msgspec.DecodeError):
            continue
        yield path, batch
