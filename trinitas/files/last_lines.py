"""Look at the end of a JSON Lines file, without reading it all. For hooks, so it imports little."""

import json
import os

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

BYTES_READ = 2**18


def last_object_with(path: str, text: str, more_bytes: int = 0) -> "dict[str, Any]":
    """Return the object on the last line that holds `text`, or an empty one if no line near the end does."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - BYTES_READ - more_bytes, 0))
            lines = file.read().split(b"\n")
        wanted = text.encode()
        found = json.loads(next((line for line in reversed(lines) if wanted in line), b"{}"))
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
