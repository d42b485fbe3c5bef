"""A line for every tool call: when, which, who and how it went. Its arguments appear only as a digest."""

import hashlib
import itertools
import logging
import os
from pathlib import Path

import msgspec

from trinitas import times
from trinitas.files.private_files import make_folder
from trinitas.memory import redaction
from trinitas.settings import Settings

log = logging.getLogger(__name__)

ROTATE_BYTES = 10 * 1024 * 1024
FILES_KEPT = 3
LONGEST_DIGESTED = 50_000
_ON, _OFF = ("on", "true", "yes", "1"), ("off", "false", "no", "0")
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


def files(settings: Settings) -> dict[str, Path]:
    """The log and its older parts, newest first, by what their names add to the log's."""
    is_usual = settings.audit_log.lower() in _ON + _OFF
    log = Path(settings.home, "audit.jsonl") if is_usual else Path(settings.audit_log).expanduser().absolute()
    return {"": log} | {f".{age}": Path(f"{log}.{age}") for age in range(1, FILES_KEPT + 1)}


class AuditLog:
    def __init__(self, settings: Settings) -> None:
        self._is_on = settings.audit_log.lower() not in _OFF
        self._files = list(files(settings).values())
        self._path = self._files[0]
        self._has_warned = False

    def record(self, tool: str, caller: dict[str, str], outcome: str, arguments: object) -> None:
        """A log that cannot be written is reported once, and fails no call."""
        if not self._is_on:
            return
        masked = msgspec.json.encode(arguments, order="sorted")
        if len(masked) > LONGEST_DIGESTED:  # masking all of it would make a refusal slow
            arguments = [len(masked), masked[:LONGEST_DIGESTED].decode(errors="ignore")]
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

        with FileLock(f"{self._path}.lock", timeout=1, mode=0o600):
            if self._path.exists() and self._path.stat().st_size > ROTATE_BYTES:  # or another was quicker
                for newer, older in reversed(list(itertools.pairwise(self._files))):
                    if newer.exists():
                        newer.replace(older)
