"""The audit log: a JSON line for each tool call, with its time, tool, caller, outcome and argument digest."""

import hashlib
import itertools
import logging
import os
from pathlib import Path

import msgspec

from trinitas import redaction, times
from trinitas.access import jobs, stored_audit
from trinitas.errors import Forbidden
from trinitas.files.private_files import make_folder
from trinitas.memory.scoped_store import ScopedStore
from trinitas.scheduler import Job
from trinitas.settings import Settings

log = logging.getLogger(__name__)

ROTATE_BYTES = 10 * 1024 * 1024
FILES_KEPT = 3
MAX_DIGESTED_BYTES = 50_000
_ON, _OFF = ("on", "true", "yes", "1"), ("off", "false", "no", "0")
_APPEND_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)


def files(settings: Settings) -> dict[str, Path]:
    """Return the paths of the log and its rotated files, newest first, by suffix: "", ".1" and so on."""
    if settings.audit_log.lower() in _ON + _OFF:
        path = Path(settings.home, "audit.jsonl")
    else:
        path = Path(settings.audit_log).expanduser().absolute()
    return {"": path} | {f".{age}": Path(f"{path}.{age}") for age in range(1, FILES_KEPT + 1)}


def outcome_of(error: Exception) -> str:
    """Return the outcome to log for a call that raised an error."""
    return "refused" if isinstance(error, Forbidden) else "error"


class AuditLog:
    """Appends to the audit log and rotates it. Several processes may share one log.

    A replica has no file of its own, and passes its lines to `stored_audit`.
    """

    def __init__(self, store: ScopedStore) -> None:
        settings = store.settings
        self._is_on = settings.audit_log.lower() not in _OFF
        self._files = list(files(settings).values())
        self._path = self._files[0]
        self._has_warned = False
        self._unsaved = None
        if settings.replica:
            self._unsaved = stored_audit.unsaved(settings)
            store.run_in_background(Job(jobs.save_audit_lines, store, retry_delay=2))

    def record(self, tool: str, caller: dict[str, str], outcome: str, arguments: object) -> None:
        """Log one call. If the log cannot be written, warn once and let the call succeed."""
        if not self._is_on:
            return
        now = times.now()
        entry = {
            "time": times.iso(now),
            "tool": tool,
            "caller": {name: redaction.redact_known(value) for name, value in caller.items()},
            "outcome": outcome,
            "digest": _digest(arguments),
        }
        line = msgspec.json.encode(entry)
        if self._unsaved is not None:
            self._unsaved.add(times.to_ms(now), line.decode())
            return
        try:
            if self._append(line + b"\n") > ROTATE_BYTES:
                self._rotate()
        except OSError as error:
            if not self._has_warned and outcome != "error":  # that error is likely to name the same disk
                log.warning("The audit log %s cannot be written: %s", self._path, error.strerror)
                self._has_warned = True

    def _append(self, line: bytes) -> int:
        """Append a line and return the file's size. It is one write, so processes' lines never mix."""
        try:
            descriptor = os.open(self._path, _APPEND_FLAGS, 0o600)
        except FileNotFoundError:
            make_folder(self._path.parent)
            descriptor = os.open(self._path, _APPEND_FLAGS, 0o600)
        try:
            os.write(descriptor, line)
            return os.lseek(descriptor, 0, os.SEEK_CUR)
        finally:
            os.close(descriptor)

    def _rotate(self) -> None:
        """Rename each file to the next older name, which drops the oldest."""
        from filelock import FileLock

        with FileLock(f"{self._path}.lock", timeout=1, mode=0o600):
            # Checked again under the lock: another process may have rotated it already.
            if not self._path.exists() or self._path.stat().st_size <= ROTATE_BYTES:
                return
            for newer, older in reversed(list(itertools.pairwise(self._files))):
                if newer.exists():
                    newer.replace(older)


def _digest(arguments: object) -> str:
    """Hash a call's arguments, with their secrets redacted first."""
    encoded = msgspec.json.encode(arguments, order="sorted")
    if len(encoded) > MAX_DIGESTED_BYTES:  # redacting all of it would make a refusal slow
        arguments = [len(encoded), encoded[:MAX_DIGESTED_BYTES].decode(errors="ignore")]
    redacted = msgspec.json.encode(redaction.redact_json(arguments), order="sorted")
    return hashlib.sha256(redacted).hexdigest()[:32]
