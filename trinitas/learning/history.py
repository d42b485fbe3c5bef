"""Find the transcripts that hosts have kept, and the folder in which each was held."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas.files import text_files
from trinitas.hosts import known

LINES_READ = 200
"""A transcript names its folder within so many lines."""


class PastSession(NamedTuple):
    path: Path
    folder: Path
    """Where the agent worked."""


def find() -> Iterator[PastSession]:
    """Yield every host's transcripts that say where they were held."""
    for host in known.hosts():
        root = host.history_folder()
        for path in sorted(root.rglob("*.jsonl")) if root and root.is_dir() else ():
            folder = None if "subagents" in path.parts else _folder_of(path)  # a parent has their reports
            if folder:
                yield PastSession(path, Path(folder))


def _folder_of(path: Path) -> str | None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        for line in itertools.islice(text_files.reader(file), LINES_READ):
            with contextlib.suppress(ValueError, AttributeError, RecursionError):
                entry = json.loads(line)
                folder = entry.get("cwd") or entry.get("payload", {}).get("cwd")
                if isinstance(folder, str):
                    return folder
    return None
