"""Copies of the tombstones outside the database, so that a restore knows of them even if that is lost.

One lies beside the database, and one in each backup that holds something forgotten. Each line is a tombstone
in JSON. Lines are only added, and the last one for a name counts.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from trinitas.files.private_files import atomic_write, open_private
from trinitas.store.sources import Tombstone

_DECODER = msgspec.json.Decoder(Tombstone)


def beside(database: Path) -> Path:
    """The file for a database, or for a backup's copy of one."""
    return database.with_name(f"{database.name}.forgotten")


def read(file: Path) -> list[Tombstone]:
    """The tombstones in a file, if it exists. A line that a crash has cut costs only itself."""
    found = {}
    with contextlib.suppress(FileNotFoundError):
        for line in file.read_bytes().splitlines():
            with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                tombstone = _DECODER.decode(line)
                found[tombstone.ns, tombstone.source] = tombstone
    return list(found.values())


def add(file: Path, tombstones: Iterable[Tombstone]) -> None:
    """Add the tombstones that a file lacks, in one write, so that those of several processes never mix."""
    if lines := _lines(set(tombstones).difference(read(file))):
        with open(file, "ab", buffering=0, opener=open_private) as opened:
            opened.write(lines)
            os.fsync(opened.fileno())


def replace(file: Path, tombstones: Iterable[Tombstone]) -> None:
    """Make a file hold these tombstones and no others."""
    with atomic_write(file) as opened:
        opened.write(_lines(tombstones))


def _lines(tombstones: Iterable[Tombstone]) -> bytes:
    return b"".join(b"\n" + msgspec.json.encode(tombstone) for tombstone in tombstones)
