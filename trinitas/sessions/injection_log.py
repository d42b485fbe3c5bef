"""A log of what hooks put into each session, and why. It has ids, and none of the memories' text."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from trinitas.events.event import Event
from trinitas.files.private_files import open_private
from trinitas.settings import Settings

LESSON = "lesson"
"""Starts the reason of each memory that was told as a lesson, as in "lesson, briefing"."""

_sessions_by_path: dict[str, str] = {}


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
    lesson_tokens: int = 0
    """The part of `tokens` that was spent on lessons."""
    notices: list[str] = []
    """What it told of other running sessions."""


def append(log: Path, injection: Injection) -> None:
    """Add an entry to a session's log. A log that cannot be written costs the agent nothing."""
    with contextlib.suppress(OSError), open(log, "ab", opener=open_private) as file:
        file.write(msgspec.json.encode(injection) + b"\n")


def of_session(settings: Settings, session_id: str | None, ns: str | None) -> list[Injection]:
    """Return the log of the session whose id starts so, or else of a namespace's latest session."""
    for entries in newest_logs(settings):
        first = entries[0]
        is_wanted = first.session_id.startswith(session_id) if session_id else first.ns == ns
        if is_wanted:
            return entries
    return []


def ids_told(settings: Settings, session_id: str) -> list[str]:
    """Return the id of each memory that a session was told."""
    return [id for log in newest_logs(settings, session_id) for entry in log for id, _ in entry.reasons]


def with_ids_told(settings: Settings, events: Iterable[Event]) -> Iterator[Event]:
    """Yield some events, with what each session was told in `draws_on` of its first."""
    told: dict[str, list[str]] = {}
    for log in newest_logs(settings):
        told.setdefault(log[0].session_id, []).extend(id for entry in log for id, _ in entry.reasons)
    for event in events:
        ids = None if event.is_withdrawal else told.pop(event.session_id, None)
        yield msgspec.structs.replace(event, draws_on=[*event.draws_on, *ids]) if ids else event


def newest_logs(settings: Settings, session_id: str | None = None) -> Iterator[list[Injection]]:
    """Yield the log of each session, or only of those with this id, the latest to be told something first."""
    logs = []
    with contextlib.suppress(FileNotFoundError), os.scandir(settings.hooks_folder) as files:
        for file in files:
            if file.name.endswith(".injected") and (not session_id or _session_of(file.path) == session_id):
                with contextlib.suppress(FileNotFoundError):  # a hook has just cleared it out
                    logs.append((file.stat().st_mtime, file.path))
    for _, path in sorted(logs, reverse=True):
        if entries := _read(path):
            yield entries


def _session_of(path: str) -> str | None:
    """Return whose log a file is. That never changes, so each file is read for it once."""
    if path not in _sessions_by_path and (entries := _read(path)):
        _sessions_by_path[path] = entries[0].session_id
    return _sessions_by_path.get(path)


def _read(path: str) -> list[Injection]:
    entries = []
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as lines:  # noqa: PTH123, it is quicker
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError):  # a hook was killed as it wrote
                entries.append(msgspec.json.decode(line, type=Injection))
    return entries
