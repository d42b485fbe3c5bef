"""Files and folders that only their owner can read. On Windows they inherit the profile's permissions."""

import os
from pathlib import Path


def make_folder(folder: Path) -> None:
    """Create what is missing of `folder`. A folder that exists keeps its permissions."""
    if not folder.exists():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`."""
    make_folder(Path(path).parent)
    return os.open(path, flags, 0o600)
