"""Files and folders that only their owner can read. On Windows they inherit the profile's permissions."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_LONGEST_WRITE_SECONDS = 10
_PAUSES_FOR_READERS = (0.001, 0.002, 0.005, *[0.013] * 150) if sys.platform == "win32" else ()


def make_folder(folder: Path) -> None:
    """Create a folder and its missing parents. A folder that exists keeps its permissions."""
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def open_private(path: str | Path, flags: int) -> int:
    """Open a file that is private if it is new, and return its descriptor. It suits `open(opener=...)`."""
    make_folder(Path(path).parent)
    return os.open(path, flags, 0o600)


@contextlib.contextmanager
def atomic_write(
    path: Path, mode: int = 0o600, *, overwrite: bool = True, durable: bool = True
) -> Iterator[BinaryIO]:
    """Open a temporary file that becomes `path` once it is complete and, if `durable`, on the disk.

    Without `overwrite`, this raises `FileExistsError` if `path` exists by then.
    """
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
    make_folder(path.parent)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if overwrite:
            _replace(partial, path)
        else:
            os.link(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the temporary files that a kill in `atomic_write` has left in a folder of small files."""
    for partial in folder.glob(".*.partial"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - partial.stat().st_mtime > _LONGEST_WRITE_SECONDS:
                partial.unlink()


def _replace(new: Path, old: Path) -> None:
    """Put one file in another's place. Windows refuses while a reader or a virus scanner has either open."""
    for pause in _PAUSES_FOR_READERS:
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)
