"""The files in the shared folder: JSON, compressed with Zstandard, padded, and encrypted with age.

A file has a random name, appears whole by a rename, and never changes.
"""

import contextlib
import io
import os
import struct
import time
from pathlib import Path
from typing import Annotated, Any

import msgspec

from trinitas.errors import InvalidInput
from trinitas.files import compressed
from trinitas.files.private_files import atomic_write
from trinitas.sync.machines.items import Entry

NAME = "trinitas-sync"
"""Of our own folder inside the user's. It is not there when a drive is not mounted."""
FORMAT = 1
SMALLEST_BYTES = 4096
LARGEST_BYTES = 128 * 2**20
"""Of a file, and of what it unpacks to."""
ABANDONED_SECONDS = 86_400
_SKIPPED_FRAME = struct.Struct("<II")
_SKIPPED_FRAME_MARK = 0x184D2A50


class Parcel(msgspec.Struct):
    """What a file holds."""

    format: int
    machine: str
    machine_name: str
    at: Annotated[int, msgspec.Meta(ge=0)]
    namespaces: list[str]
    projects: list[Entry]
    """They are apart, since they are needed before any of the other entries."""
    entries: list[Entry]
    is_masked: bool = False
    """Whether its machine masks secrets, so that they need not be looked for again."""


class Unreadable(InvalidInput):
    """A file is damaged, incomplete or too new."""


class WrongKey(Unreadable):
    """A file was encrypted with another key."""


def load_age() -> Any:
    """Import the library that encrypts, which some machines lack."""
    try:
        import pyrage
    except ModuleNotFoundError:
        raise InvalidInput(
            "Syncing needs the package pyrage, which has no build for musl, as on Alpine. "
            "With Rust installed, `pip install pyrage` makes one."
        ) from None
    return pyrage


class Folder:
    """Our folder, with the key to its files."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self._age = path, load_age()
        self._identity = self._age.x25519.Identity.from_str(key)

    def listing(self) -> dict[str, tuple[int, int] | None]:
        """Return each file's size and time, or None for one that iCloud has not downloaded."""
        if not self.path.is_dir():
            raise InvalidInput(
                f"{self.path} is not there, so nothing was synced. Mount its drive. "
                "If it has moved or is gone for good, run `trinitas sync setup FOLDER` again."
            )
        found: dict[str, tuple[int, int] | None] = {}
        for file in self.path.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if file.name.endswith(".age.icloud"):
                    found.setdefault(file.name[1:].removesuffix(".icloud"), None)
                elif ".age" in file.name and not file.name.startswith((".", "~")) and file.is_file():
                    found[file.name] = self.version_of(file.name)
        return found

    def version_of(self, name: str) -> tuple[int, int]:
        """Return a file's size and time."""
        status = (self.path / name).stat()
        return status.st_size, status.st_mtime_ns

    def read(self, name: str) -> Parcel:
        """Return what a file holds, or raise `Unreadable`."""
        file = self.path / name
        try:
            if file.stat().st_size > LARGEST_BYTES:
                raise ValueError("it is too large")
            packed = self._age.decrypt(file.read_bytes(), [self._identity])
            data = compressed.zstd.ZstdFile(io.BytesIO(packed)).read(LARGEST_BYTES + 1)
            if len(data) > LARGEST_BYTES:
                raise ValueError(f"it unpacks to more than {LARGEST_BYTES >> 20} MiB")
            if msgspec.json.decode(data, type=_Start).format <= FORMAT:
                return msgspec.json.decode(data, type=Parcel)
        except OSError as error:
            raise Unreadable(f"{file} cannot be read: {error.strerror}.") from None
        except (self._age.DecryptError, compressed.Damaged, EOFError, ValueError, RecursionError) as error:
            if "No matching keys" in str(error):
                raise WrongKey(f"{file} does not open with this key, or is damaged.") from None
            raise Unreadable(f"{file} is damaged, or has not arrived whole ({error}).") from None
        raise Unreadable(f"{file} is from a newer Trinitas. Upgrade this one.")

    def write(self, parcel: Parcel) -> str:
        """Write a new file, and return its name."""
        data = msgspec.json.encode(parcel)
        if len(data) > LARGEST_BYTES:
            raise InvalidInput(
                f"A memory of more than {LARGEST_BYTES >> 20} MiB cannot be synced. Shorten it."
            )
        encrypted = self._age.encrypt(_padded(compressed.zstd.compress(data)), [self._identity.to_public()])
        name = f"{os.urandom(12).hex()}.age"
        self.path.stat()  # writing would make the folder again, on a drive that has gone
        with atomic_write(self.path / name) as file:
            file.write(encrypted)
        return name

    def remove(self, names: list[str]) -> None:
        """Delete some files, and what a killed sync has left half written."""
        for name in names:
            (self.path / name).unlink(missing_ok=True)
            (self.path / f".{name}.icloud").unlink(missing_ok=True)
        for partial in self.path.glob(".*.age.*.partial"):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                    partial.unlink()


class _Start(msgspec.Struct):
    format: int


def _padded(packed: bytes) -> bytes:
    """Fill up to one of a few sizes, so that the size of a file says little about its text."""
    least = len(packed) + _SKIPPED_FRAME.size
    step = max(SMALLEST_BYTES, 1 << max(least.bit_length() - 4, 0))
    filling = -least % step
    return packed + _SKIPPED_FRAME.pack(_SKIPPED_FRAME_MARK, filling) + bytes(filling)
