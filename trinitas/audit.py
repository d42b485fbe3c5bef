"""A line for every tool call: when, which, who and how it went. Its arguments appear only as a digest."""

import hashlib
import itertools
import logging
import os
from pathlib import Path

import msgspec

from trinitas import times
from trinitas.memory import redaction
from trinitas.private_files import make_folder
from trinitas.settings import Settings

log = logging.getLogger(__name__)

ROTATE_BYTES = 10 * 1024 * 1024
FILES_KEPT = 3
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


class AuditLog:
    def __init__(self, settings: Settings) -> None:
        choice = settings.audit_log
        self._is_on = choice.lower() not in ("off", "false", "no", "0")
        is_usual = choice.lower() in ("on", "true", "yes", "1")
        self._path = Path(settings.home, "audit.jsonl") if is_usual else Path(choice).expanduser().absolute()
        self._has_warned = False

    def record(self, tool: str, caller: dict[str, str], outcome: str, arguments: object) -> None:
        """A log that cannot be written is reported once, and fails no call."""
        if not self._is_on:
            return
        masked = msgspec.json.encode(redaction.redact_json(arguments), order="sorted")
        entry = {
            "time": times.iso(times.now()),
            "tool": tool,
            "caller": {name: redaction.redact_known(value) for name, value in caller.items()},
            "outcome": outcome,
            "digest": hashlib.sha256(masked).hexdigest()[:32],
        }
        try:
            if self._append(msgspec.json.encode(entry) + b"\n") > ROTATE_BYTES:
                self._rotate()
        except OSError as error:
            if not self._has_warned:
                log.warning("The audit log %s cannot be written: %s", self._path, error.strerror)
            self._has_warned = True

    def _append(self, line: bytes) -> int:
        """One write to a file opened for appending, so that lines of several processes never mix."""
        try:
            descriptor = os.open(self._path, _APPEND, 0o600)
        except FileNotFoundError:
            make_folder(self._path.parent)
            descriptor = os.open(self._path, _APPEND, 0o600)
        try:
            os.write(descriptor, line)
            return os.lseek(descriptor, 0, os.SEEK_CUR)
        finally:
            os.close(descriptor)

    def _rotate(self) -> None:
        from filelock import FileLock

        names = [self._path, *(Path(f"{self._path}.{age}") for age in range(1, FILES_KEPT + 1))]
        with FileLock(f"{self._path}.lock", timeout=1, mode=0o600):
            if self._path.exists() and self._path.stat().st_size > ROTATE_BYTES:  # or another was quicker
                for newer, older in reversed(list(itertools.pairwise(names))):
                    if newer.exists():
                        newer.replace(older)
