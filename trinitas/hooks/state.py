"""What hooks remember about a session between its events, in one small file. It holds no text."""

import contextlib
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from trinitas.files.private_files import make_folder

KEEP_SECONDS = 60 * 86_400


class Position(NamedTuple):
    """How far a transcript has been read."""

    offset: int
    checksum: int
    """Of the bytes before the offset, to show if the file was rewritten."""
    checkpoint: dict[str, Any] | None = None
    """What the transcript's reader needs to go on from there."""


START = Position(0, 0)


class SessionState(msgspec.Struct):
    """One agent's state. Its fields are the keys in its file, so a rename loses that of running sessions."""

    read_to: Position = START
    seen: list[str] = []
    """The ids of the memories that were injected."""
    has_had_a_prompt: bool = False
    related: list[str] = []
    """The ids of the memories that came closest to the latest prompts."""
    was_compacted: bool = False
    """Whether the agent has lost the start of its own conversation."""
    briefing_due: str | None = None
    """Why the agent needs a briefing that had to wait: "startup", "resume" or "compact"."""
    last_reply: str | None = None
    """The stand-in source of the last turn that was read from the transcript, if that was a reply."""
    is_off_the_record: bool = False
    """Whether hooks were turned off at the last event."""
    was_ever_off: bool = False
    was_marked: bool = False
    """Whether they were last turned off by the marker file, and not by the setting."""
    has_private_prompt: bool = False
    """Whether that event was a prompt, whose answer is then off the record too."""

    @classmethod
    def load(cls, path: Path) -> "SessionState":
        """Return the saved state, or a new one if the file is missing or damaged."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return cls()

    def save(self, path: Path) -> None:
        """Write the state, without a sync: that is slow, and a torn file only costs one more read."""
        with contextlib.suppress(OSError):
            make_folder(path.parent)
            path.write_bytes(msgspec.json.encode(self))


def delete_old_states(folder: Path) -> None:
    """Delete the files of sessions that have long been idle."""
    cutoff = time.time() - KEEP_SECONDS
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file() and entry.stat().st_mtime < cutoff:
                Path(entry).unlink()
