"""Look at the end of a JSON Lines file, without reading it all."""

import json
import os
from typing import Any

from trinitas import environment

BYTES_READ = 2**18


def last_object_with(path: str, text: str, more_bytes: int = 0) -> dict[str, Any]:
    """Return the object on the last line that holds `text`, or an empty one if no line near the end does."""
    try:
        with environment.absolute(path).open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - BYTES_READ - more_bytes, 0))
            lines = file.read().split(b"\n")
        wanted = text.encode()
        found = json.loads(next((line for line in reversed(lines) if wanted in line), b"{}"))
    except (OSError, ValueError, RuntimeError):
        return {}
    return found if isinstance(found, dict) else {}
