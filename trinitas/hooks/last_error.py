"""Tell the user why a hook failed. Hosts seldom show that, so it is kept for `trinitas doctor` too."""

import contextlib
import os
import sys
from pathlib import Path

from trinitas import environment
from trinitas.errors import TrinitasError
from trinitas.files.private_files import atomic_write


def file() -> Path:
    """Return the file that holds the cause of the last failure."""
    home, _ = environment.our_paths()
    return home / "hooks/last-error.txt"


def cause_of(error: BaseException) -> str:
    """Return what may be shown of an error. Any message but our own may hold the user's text."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return str(error) if isinstance(error, TrinitasError) else type(error).__name__


def report(cause: str) -> None:
    """Print a cause, and save it."""
    print(f"trinitas hook: {cause}", file=sys.stderr, flush=True)
    save(cause)


def save(cause: str) -> None:
    """Keep a cause for the doctor, if the disk allows."""
    with contextlib.suppress(OSError), atomic_write(file(), durable=False) as opened:
        opened.write(cause.encode(errors="replace"))
