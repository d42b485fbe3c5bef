"""Turn what an agent did into events worth keeping. A host's reader says what happened, in any host's terms.

No file's contents and no bulk output are kept.
"""

import re
from typing import Any, NamedTuple

import msgspec

from trinitas.events import commands, failures
from trinitas.events.readers.base import Message
from trinitas.records import COMMAND, COMMIT, EDIT, READ
from trinitas.redaction import masking

MOST_FILES = 100
LONGEST_TEXT = 20_000
"""For a plan, a report or a summary."""
SHORTEST_REPORT = 20
"""A shorter report or summary is a placeholder."""
_COMMIT_MADE = r"(?m)^\[[^\]\n]{0,300}?([0-9a-f]{7,40})\] "
_COMMIT_REFUSED = (
    r"(?im)^(nothing (added )?to commit|no changes added to commit)|(hook|pre-commit).{0,40}failed"
)


class _Switch(NamedTuple):
    """A change of branch that the agent made. Hosts report one late, or never."""

    reported: str | None
    actual: str


class ActivityLog:
    """The events of one transcript, in order. Files that are read or changed in a row make one event.

    Each method takes a `Message` that gives the event's key, time and place.
    """

    def __init__(self) -> None:
        self._events: list[Message] = []
        self._open: dict[str, Message] = {}
        """The `read` and `edit` events that further files are added to."""
        self._switch: _Switch | None = None

    def take(self) -> list[Message]:
        """Return the events so far, and start afresh."""
        events, self._events, self._open = self._events, [], {}
        return events

    def pause(self) -> None:
        """Start new lists of files, at a point where a hook may have stored the lists so far."""
        self._open.clear()

    def actual_branch(self, reported: str | None) -> str | None:
        """Return the branch that the agent switched to, until the host reports a change of its own."""
        if self._switch and self._switch.reported != reported:
            self._switch = None
        return self._switch.actual if self._switch else reported

    def said(self, turn: Message) -> None:
        """Add a turn."""
        if turn.role == "user":
            self.pause()
        turn.branch = self.actual_branch(turn.branch)
        self._events.append(turn)

    def noted(self, at: Message, type: str, text: str, **fields: Any) -> Message:
        """Add an event with this type and text."""
        text = masking.shortened(text, LONGEST_TEXT).strip()
        branch = self.actual_branch(at.branch)
        event = msgspec.structs.replace(at, role=None, type=type, text=text, branch=branch, **fields)
        if text:
            self._events.append(event)
        return event

    def touched(self, at: Message, path: str, *, changed: bool) -> None:
        """Add a file that was read or changed. `path` is from the project's root."""
        type = EDIT if changed else READ
        event = self._open.get(type)
        if event is None or len(event.refs) == MOST_FILES:
            verb = "Changed" if changed else "Read"
            self._open[type] = self.noted(at, type, f"{verb} {path}", refs=[path])
        elif path not in event.refs:
            event.refs.append(path)
            event.text += f", {path}"
            event.key = f"{event.key.partition(' ')[0]} {at.key}"  # a longer list is another event

    def ran(self, at: Message, command: str, purpose: str, output: str, *, failed: bool) -> None:
        """Add a command with its outcome, and the commit that it made if any."""
        self._open.pop(EDIT, None)  # it matters which changes came before a run
        command = masking.shortened(command, LONGEST_TEXT)
        branch = commands.branch_after(command, output, at.folder, failed=failed)
        if branch:
            self._switch = _Switch(at.branch, branch)
        message = commands.commit_message(command)
        made = re.search(_COMMIT_MADE, output) if message else None
        if message and (made or not (failed or re.search(_COMMIT_REFUSED, output))):
            details = {"commit": made[1][:7]} if made else {}
            self.noted(at, COMMIT, message, key=f"{at.key} commit", details=details)

        line = masking.shortened(commands.without_file_contents(command), commands.LONGEST_COMMAND)
        text = "\n".join(filter(None, [" ".join(purpose.split()), f"$ {line}"]))
        is_hidden_failure = "|" in line and commands.steps(line) and failures.shows_failed_run(output)
        if not (failed or is_hidden_failure):
            self.noted(at, COMMAND, text, status="passed")
            return
        if not commands.steps(line):
            output = commands.complaints(masking.without_private_keys(output))
        lines = key_lines(output)
        text += "\n".join(["\nFailed:", *lines])
        self.noted(at, COMMAND, text, status="failed", details={"errors": failures.signatures(lines)})


def key_lines(output: str) -> list[str]:
    """Return the lines of a failure that may be kept or sent: short, and with no half of a secret."""
    lines = failures.key_lines(masking.without_private_keys(output))
    return list(filter(None, (masking.shortened(line, failures.LONGEST_LINE) for line in lines)))
