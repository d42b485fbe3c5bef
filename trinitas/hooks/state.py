"""What hooks remember about a session between its events, in one small file. It holds no text."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from trinitas.events.placing import Trail
from trinitas.files.private_files import atomic_write, make_folder, open_private
from trinitas.hooks.progress import Progress
from trinitas.privacy import session_secrets
from trinitas.sessions import old_opt_outs
from trinitas.sessions.known_lessons import KnownLesson

LOCK_TIMEOUT_MS = 1000
KEEP_SECONDS = 60 * 86_400


class Position(NamedTuple):
    """How far a transcript has been read."""

    offset: int
    checksum: int
    """A checksum of the bytes before the offset, to show if the file was rewritten."""
    checkpoint: dict[str, Any] | None = None
    """What the transcript's reader needs to go on from there."""


START = Position(0, 0)


class SessionState(msgspec.Struct):
    """One agent's state. Its fields are the keys in its file, so a rename loses that of running sessions."""

    read_to: Position = START
    trail: Trail = msgspec.field(default_factory=Trail)
    secrets: session_secrets.Notes = msgspec.field(default_factory=session_secrets.Notes)
    progress: Progress = msgspec.field(default_factory=Progress)
    tries: int = 0
    """How many hooks have begun to store a long text after `read_to`, and have not finished."""
    seen: list[str] = []
    """The ids of the memories that were injected."""
    ever_seen: list[str] = []
    """The ids of the latest memories that it was told, found or wrote, also before a compaction."""
    files: list[str] = []
    """A digest of each path that was looked up for the agent."""
    parallel_edits: list[str] = []
    """A digest of each file and other session that it was told of."""
    places: list[int] = []
    """A digest of each folder that the agent has been in, and of each file and folder that it has edited."""
    to_retell: list[str] = []
    """The ids of the briefing's lessons that keep being broken, until their moment has come too."""
    guesses: int = 0
    """How many lessons were told only because a prompt or a path had their words."""
    lesson_tokens: int = 0
    """The tokens spent on lessons since the last briefing, that one included."""
    team_lessons: dict[str, list[KnownLesson]] = {}
    """The outlines of each joined project's lessons, until the next prompt. They spare a tool a request."""
    has_had_a_prompt: bool = False
    """Whether a prompt was long enough to state a task. Later ones count as follow-ups."""
    briefing_due: str | None = None
    """Why the agent needs a briefing that had to wait: "startup", "resume" or "compact"."""
    last_reply: str | None = None
    """The stand-in source of the last turn that was read from the transcript, if that was a reply."""
    last_prompt: str | None = None
    """The source of the last prompt that was stored as it was typed."""
    is_off_the_record: bool = False
    """Whether hooks were turned off at the last event."""
    was_ever_off: bool = False
    is_all_open: bool = False
    """Whether the transcript was screened up to `read_to`, and had nothing to keep out."""
    was_marked: bool = False
    """Whether hooks were last turned off by the marker file, and not by the setting."""
    has_private_prompt: bool = False
    """Whether the last event off the record was a prompt, whose answer is then off the record too."""


class StateFile:
    """A session's state, and the file that it is kept in."""

    def __init__(self, path: Path) -> None:
        """A file that is missing or damaged gives a new state."""
        self.path = path
        try:
            self.state = msgspec.convert(json.loads(path.read_bytes()), SessionState)
        except (OSError, ValueError, msgspec.ValidationError):
            self.state = SessionState()
        self._saved = self._encoded()

    def _encoded(self) -> bytes:
        """Return the state as JSON. msgspec would refuse a folder whose name is not UTF-8."""
        return json.dumps(msgspec.to_builtins(self.state)).encode()

    def save(self) -> None:
        """Write the state if it has changed. A sync is slow, and a lost change only costs one more read."""
        encoded = self._encoded()
        if encoded != self._saved:
            with contextlib.suppress(OSError), atomic_write(self.path, durable=False) as file:
                file.write(encoded)
            self._saved = encoded


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let the hooks of parallel tool calls use a state in turn. One that has waited too long goes ahead."""
    with contextlib.ExitStack() as stack:
        # An empty database is a lock on every system, and filelock would add a third to a hook's time.
        with contextlib.suppress(OSError, apsw.Error):
            make_folder(path.parent)
            lock = stack.enter_context(contextlib.closing(apsw.Connection(str(path.with_suffix(".lock")))))
            lock.set_busy_timeout(LOCK_TIMEOUT_MS)
            lock.execute("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE").fetchall()
        yield


def claim(path: Path, call_id: str) -> bool:
    """Return True for only one event that names this file, and its repeats. Any failure gives False."""
    with contextlib.suppress(OSError):
        with contextlib.suppress(FileExistsError), open(path, "xb", opener=open_private) as file:
            file.write(call_id.encode())
        return path.read_bytes() == call_id.encode()
    return False


def delete_idle_files(folder: Path) -> None:
    """Delete a folder's files that have long been unchanged."""
    cutoff = time.time() - KEEP_SECONDS
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            is_old = entry.is_file() and entry.stat().st_mtime < cutoff
            if is_old and not old_opt_outs.state_in(Path(entry)):  # that is all that shows an old opt-out
                Path(entry).unlink()
