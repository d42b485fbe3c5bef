"""Files and folders that only their owner can read. On Windows they inherit the profile's permissions."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def make_folder(folder: Path) -> None:
    """Create what is missing of `folder`. A folder that exists keeps its permissions."""
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`."""
    make_folder(Path(path).parent)
    return os.open(path, flags, 0o600)


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
    make_folder(path.parent)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
