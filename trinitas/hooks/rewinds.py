"""Notice a rewind that no stop has followed, at the session's next prompt or when another session starts.

Each session that has stored something leaves a small file that says where its transcript is.
"""

import contextlib
from pathlib import Path

import msgspec

from trinitas import environment, hosts
from trinitas.events.event import Event
from trinitas.files.private_files import atomic_write
from trinitas.hooks import transcript_tail
from trinitas.hooks.state import StateFile
from trinitas.hosts.base import Host
from trinitas.hosts.hook_protocol import HookInput

MOST_SESSIONS = 20
"""How many of a project's latest sessions are checked when another starts."""


class _Watched(msgspec.Struct):
    host: str
    session_id: str
    folder: str | None
    transcript: str
    size: int
    """The transcript's size when it was last looked at."""


class Rewinds:
    """The transcripts of one project's sessions."""

    def __init__(self, state_path: Path, project: str) -> None:
        """`state_path` is this session's. `project` is a digest that stands for the project in its store."""
        self._suffix = f".{project}"
        self._own = state_path.with_suffix(self._suffix)

    def watch(self, host: Host, event: HookInput) -> None:
        """Note that this session's transcript has been stored."""
        if host.transcript_reader and event.transcript_path:
            transcript = str(environment.absolute(event.transcript_path))
            with contextlib.suppress(OSError, ValueError):
                if self._own.exists():
                    self._own.touch()
                else:
                    _write(self._own, _Watched(host.id, event.session_id, event.cwd, transcript, 0))

    def in_this_session(self) -> list[Event]:
        """Return the withdrawals in what this session's transcript has gained."""
        return _withdrawals(self._own)

    def in_latest_sessions(self) -> list[Event]:
        """Return the withdrawals in what the project's transcripts have gained."""
        with contextlib.suppress(OSError):
            paths = sorted(self._own.parent.glob(f"*{self._suffix}"), key=lambda path: path.stat().st_mtime)
            return [event for path in paths[-MOST_SESSIONS:] for event in _withdrawals(path)]
        return []


def _withdrawals(path: Path) -> list[Event]:
    """Return the withdrawals in the unread end of a watched transcript. What else is there stays unread."""
    try:
        watched = msgspec.json.decode(path.read_bytes(), type=_Watched)
        transcript = Path(watched.transcript)
        size, start = transcript.stat().st_size, StateFile(path.with_suffix(".json")).state.read_to
        reader_class = hosts.get(watched.host).transcript_reader
        if reader_class is None or size in (watched.size, start.offset):
            return []
        parts = transcript_tail.read(reader_class(watched.session_id, watched.folder), transcript, start)
        read = (item for items, _ in parts for _, item in items)
        found = [item for item in read if isinstance(item, Event) and item.is_withdrawal]
    except (OSError, msgspec.DecodeError):
        return []
    if not found:  # or else a hook that is cut off would lose them
        with contextlib.suppress(OSError):
            _write(path, msgspec.structs.replace(watched, size=size))
    return found


def _write(path: Path, watched: _Watched) -> None:
    with atomic_write(path, durable=False) as file:
        file.write(msgspec.json.encode(watched))
