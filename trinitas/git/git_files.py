"""Read git's small files, and run git or ssh where the files are not enough."""

import os
from pathlib import Path

MAX_FILE_BYTES = 100_000
TIMEOUT_SECONDS = 2.0


def read(path: Path) -> str:
    """Return a small file's text, or "" if it cannot be read.

    Every write reads the branch, so this avoids `open`, which makes four more system calls.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, MAX_FILE_BYTES).decode(errors="replace").strip("\ufeff \r\n")
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def output_of(*command: str | Path) -> str | None:
    """Return what a program prints, or None if it is missing, fails or takes too long."""
    import subprocess  # slow to import, and most hooks never get here

    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()


def ask_git(git_folder: Path, *arguments: str) -> str | None:
    """Return what a git command prints for a repository, or None if it fails."""
    return output_of("git", f"--git-dir={git_folder}", *arguments)
