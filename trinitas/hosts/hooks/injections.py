"""A log of what hooks put into each session, and why. It has ids, and none of the memories' text."""

import contextlib
from pathlib import Path

import msgspec

from trinitas.files.private_files import open_private
from trinitas.hosts.hooks.places import hooks_folder
from trinitas.settings import Settings


class Injection(msgspec.Struct, omit_defaults=True):
    """One output of a hook."""

    time: str
    session_id: str
    event: str
    tokens: int
    reasons: list[tuple[str, str]]
    """The id of each memory, and why it was chosen."""
    ns: str | None = None
    agent_id: str | None = None
    asked_to_capture: bool = False


def append(log: Path, injection: Injection) -> None:
    """Add an entry to a session's log. A log that cannot be written costs the agent nothing."""
    with contextlib.suppress(OSError), open(log, "ab", opener=open_private) as file:
        file.write(msgspec.json.encode(injection) + b"\n")


def of_session(settings: Settings, session_id: str | None, ns: str | None) -> list[Injection]:
    """Return the log of the session whose id starts so, or else of a namespace's latest session."""
    logs = sorted(
        hooks_folder(settings).glob("*.injected"), key=lambda log: log.stat().st_mtime, reverse=True
    )
    for log in logs:
        entries = _read(log)
        if entries and (entries[0].session_id.startswith(session_id) if session_id else entries[0].ns == ns):
            return entries
    return []


def _read(log: Path) -> list[Injection]:
    entries = []
    for line in log.read_bytes().splitlines():
        with contextlib.suppress(msgspec.DecodeError):  # a hook was killed as it wrote
            entries.append(msgspec.json.decode(line, type=Injection))
    return entries
