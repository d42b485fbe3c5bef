"""A queue on disk for masked events that could not be stored yet, with one file for each batch."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from trinitas.errors import Forbidden, InvalidInput
from trinitas.events.event import Batch, Event
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.settings import Settings

_DEFAULT = "default"
"""The namespace of what was said in no project."""
_file_numbers = itertools.count()
"""Tells apart the files that one process writes within a tick of the clock."""
HOLD_SECONDS = 900.0
"""How long an event that a server will not take waits for its next try."""


class NotTaken(Exception):
    """A server that takes other batches will not take this one, perhaps for its size."""


class Spool:
    """The batches that wait for one destination."""

    def __init__(self, settings: Settings, remote: str | None = None) -> None:
        """`remote` names a server and a project, so that a project that is refused there blocks no other."""
        destination = path_digest(remote or settings.db_path, 12)
        self.folder = settings.hooks_folder / f"spool-{destination}"

    def put(self, batch: Batch) -> None:
        """Add a batch to the end of the queue."""
        _write(self.folder / f"{time.time_ns()}-{os.getpid()}-{next(_file_numbers):09}.json", batch)

    def drain(self, record: Callable[[Batch], list[str]], seconds: float) -> list[str]:
        """Pass the batches to `record` and delete them, until none is left or `seconds` have passed.

        Like `record`, it returns why any events were refused. Their file is set aside, so that it is not lost
        and blocks no other. Recording a batch twice does no harm, so processes need no lock.

        A batch is first halved until the event at fault is alone, so that no copy stays of what was stored.
        An event that is `NotTaken` is held, and tried again now and then.
        """
        deadline = time.monotonic() + seconds
        all_refusals = []
        waiting = sorted(self.folder.glob("*.json")) + list(filter(_is_due, self.held()))
        while waiting:
            path = waiting.pop(0)
            try:
                refusals = record(msgspec.json.decode(path.read_bytes(), type=Batch))
            except FileNotFoundError:  # another process stored it
                continue
            except (msgspec.DecodeError, InvalidInput, Forbidden) as error:
                all_refusals += _settle(path, [str(error)])
            except NotTaken as error:
                waiting[:0] = halves = _halved(path)
                all_refusals += [] if halves else _hold(path, error)
            else:
                waiting[:0] = halves = _halved(path) if refusals else []
                all_refusals += [] if halves else _settle(path, refusals)
            if time.monotonic() > deadline:
                break
        return all_refusals

    def held(self) -> list[Path]:
        """Return the files of the events that its server will not take."""
        return sorted(self.folder.glob("*.held"))

    def is_empty(self) -> bool:
        """Return whether it has no file at all, waiting or refused."""
        return not any(self.folder.glob("*"))

    def events(self) -> Iterator[Event]:
        """Yield the events in all its files, waiting or refused."""
        for _, batch in _batches_in(self.folder):
            yield from batch.events()

    def remove(self, is_unwanted: Callable[[Event], bool]) -> None:
        """Take some events out of all its files."""
        for path, batch in _batches_in(self.folder):
            pairs = zip(batch.turns, batch.events(), strict=True)
            kept = [turn for turn, event in pairs if not is_unwanted(event)]
            if not kept:
                path.unlink(missing_ok=True)
            elif kept != batch.turns:
                _write(path, msgspec.structs.replace(batch, turns=kept))

    def move_to(self, other: "Spool", ns: str) -> None:
        """Let all its batches wait in another spool, for a namespace. Nothing is held there yet."""
        for path, batch in _batches_in(self.folder):
            _write(other.folder / path.name.replace(".held", ".json"), msgspec.structs.replace(batch, ns=ns))
            path.unlink(missing_ok=True)


def for_server(settings: Settings, url: str, ns: str | None) -> Spool:
    """Return the spool of one namespace of this machine, for a team's server."""
    return Spool(settings, f"{url} {ns}")


def folders(settings: Settings) -> Iterator[Path]:
    """Yield the folder of each spool."""
    return settings.hooks_folder.glob("spool-*")


def waiting_for(settings: Settings, url: str) -> set[str | None]:
    """Return the namespaces that have batches in a spool `for_server`."""
    found = set()
    for folder in folders(settings):
        for _, batch in itertools.islice(_batches_in(folder), 1):
            if for_server(settings, url, batch.ns).folder == folder:
                found.add(batch.ns)
    return found


def keep_here(settings: Settings, url: str, namespaces: Iterable[str | None]) -> None:
    """Give the store on this machine the batches of some namespaces that were waiting for a server."""
    for ns in namespaces:
        for_server(settings, url, ns).move_to(Spool(settings), ns or _DEFAULT)


def count_all_batches(settings: Settings) -> int:
    """Return how many batches are waiting, for all destinations together."""
    return len(list(settings.hooks_folder.glob("spool-*/*.json")))


def all_held(settings: Settings) -> list[Path]:
    """Return the files of the events that any server will not take."""
    return sorted(settings.hooks_folder.glob("spool-*/*.held"))


def _settle(path: Path, refusals: list[str]) -> list[str]:
    """Delete the file of a batch that was stored, or set it aside. Return the refusals, with its name."""
    refused = path.with_suffix(".refused")
    with contextlib.suppress(FileNotFoundError):
        if refusals:
            path.replace(refused)
        else:
            path.unlink()
    return [f"{refused}: {cause}" for cause in refusals]


def _halved(path: Path) -> list[Path]:
    """Put two files in the place of a batch's, and return them. A single event is left as it is."""
    with contextlib.suppress(FileNotFoundError):
        batch = msgspec.json.decode(path.read_bytes(), type=Batch)  # some may have been forgotten meanwhile
        if middle := len(batch.turns) // 2:
            halves = [path.with_name(f"{path.stem}-{number}.json") for number in (0, 1)]
            for half, turns in zip(halves, (batch.turns[:middle], batch.turns[middle:]), strict=True):
                _write(half, msgspec.structs.replace(batch, turns=turns))
            path.unlink()
            return halves
    return []


def _hold(path: Path, cause: NotTaken) -> list[str]:
    """Put off a file's next try. Return the cause, with its name."""
    held = path.with_suffix(".held")
    with contextlib.suppress(FileNotFoundError):
        os.utime(path.replace(held))
    return [f"{held}: {cause}"]


def _is_due(held: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return abs(time.time() - held.stat().st_mtime) > HOLD_SECONDS
    return False


def _batches_in(folder: Path) -> Iterator[tuple[Path, Batch]]:
    for path in sorted(folder.glob("*")):
        try:
            batch = msgspec.json.decode(path.read_bytes(), type=Batch)
        except (FileNotFoundError, msgspec.DecodeError):
            continue
        yield path, batch


def _write(path: Path, batch: Batch) -> None:
    with atomic_write(path) as file:
        file.write(msgspec.json.encode(batch))
