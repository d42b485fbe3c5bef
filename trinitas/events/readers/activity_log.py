"""Turn what an agent did into events worth keeping. A host's reader says what happened, in any host's terms.

No file's contents and no bulk output are kept.
"""

import posixpath
import re
from collections.abc import Container
from typing import Any, NamedTuple

from trinitas.events import checks, commands, commits, failures, outcomes, tool_calls
from trinitas.events.event import Event
from trinitas.events.readers.base import Entry
from trinitas.records import COMMAND, COMMIT, EDIT, READ
from trinitas.redaction import masking

MOST_FILES = 100
LONGEST_TEXT = 20_000
"""For a plan, a report or a summary."""
SHORTEST_REPORT = 20
"""A shorter report or summary is a placeholder."""
_GIT_FOLDER = r"""\bgit -C +("[^"\n]+"|'[^'\n]+'|\S+) +commit\b"""


class _Switch(NamedTuple):
    """A change of branch that the agent made. Hosts report one late, or never."""

    reported: str | None
    actual: str


class ActivityLog:
    """The events of one transcript, in order. Files that are read or changed in a row make one event.

    Each method takes the `Entry` that gives the event's key, time and place.
    """

    def __init__(self) -> None:
        self._events: list[tuple[Entry, Event]] = []
        self._open: dict[str, tuple[Entry, Event]] = {}
        """The `read` and `edit` events that further files are added to."""
        self._switch: _Switch | None = None
        self.is_learning = False
        """Whether the agent is answering a hook's request to learn. What it says then is no reply."""

    def take(self) -> list[Event]:
        """Return the events so far, and start afresh."""
        events = [event for _, event in self._events]
        self._events, self._open = [], {}
        return events

    def take_out(self, ids: Container[str | None]) -> list[Event]:
        """Remove and return the events of the entries with these ids."""
        taken = [event for at, event in self._events if at.id in ids]
        self._events = [(at, event) for at, event in self._events if at.id not in ids]
        return taken

    def pause(self) -> None:
        """Start new lists of files, at a point where a hook may have stored the lists so far."""
        self._open.clear()

    def actual_branch(self, reported: str | None) -> str | None:
        """Return the branch that the agent switched to, until the host reports a change of its own."""
        if self._switch and self._switch.reported != reported:
            self._switch = None
        return self._switch.actual if self._switch else reported

    def said(self, at: Entry, role: str, text: str) -> Event:
        """Add a turn."""
        if role == "user":
            self.pause()
            self.is_learning = False
        if self.is_learning:
            return at.event(role, text)
        return self._add(at, at.event(role, text))

    def noted(self, at: Entry, type: str, text: str, **fields: Any) -> Event:
        """Add an event with this type and text."""
        return self._add(at, at.event("", masking.shortened(text, LONGEST_TEXT).strip(), type=type, **fields))

    def _add(self, at: Entry, event: Event) -> Event:
        event.branch = self.actual_branch(at.branch)
        if event.content:
            self._events.append((at, event))
        return event

    def touched(self, at: Entry, path: str, top: str | None = None, *, changed: bool) -> None:
        """Add a file that was read or changed. `path` is from `top`, the top folder of its project."""
        type = EDIT if changed else READ
        self.is_learning &= not changed  # it has gone back to work
        first, event = self._open.get(type, (at, None))
        if event is None or len(event.refs) == MOST_FILES or event.worked_in != top:
            verb = "Changed" if changed else "Read"
            self._open[type] = at, self.noted(at, type, f"{verb} {path}", refs=[path], worked_in=top)
        elif path not in event.refs:
            event.refs.append(path)
            event.content += f", {path}"
            # A longer list is another event.
            event.source = first.keyed(f"{first.key.partition(' ')[0]} {at.key}").source

    def ran(
        self, at: Entry, command: str, purpose: str, output: str, *, failed: bool | None, call: object = None
    ) -> None:
        """Add a command with its outcome, and the commit that it made if any.

        `failed` is None if the host gave no exit status. `call` has the tool's arguments.
        """
        self._open.pop(EDIT, None)  # it matters which changes came before a run
        command = masking.shortened(command, LONGEST_TEXT)
        script = commands.without_file_contents(command)
        outcome = outcomes.of_run(script, output, failed=failed, is_finished=tool_calls.is_finished(call))
        branch = commands.branch_after(command, output, at.folder, failed=outcome.status != outcomes.PASSED)
        if branch:
            self._switch = _Switch(at.branch, branch)
        folder = posixpath.join(at.folder or "", tool_calls.folder_in(call))
        ran_in = checks.folder_of(script, folder)
        self._add_commit(at, command, output, outcome, ran_in)

        line = masking.shortened(script, commands.LONGEST_COMMAND)
        text = "\n".join(filter(None, [" ".join(purpose.split()), f"$ {line}"]))
        details = checks.details_of(script, folder, outcome)
        if commands.steps(line) and (skipped := outcomes.tests_left_out(output)) is not None:
            details["skipped"] = skipped
        if outcome.status == outcomes.FAILED:
            if not commands.steps(line):
                output = commands.complaints(masking.without_private_keys(output))
            lines = key_lines(output)
            text += "\n".join(["\nFailed:", *lines])
            details["errors"] = failures.signatures(lines)
        self.noted(at, COMMAND, text, status=outcome.status, details=details, worked_in=ran_in)

    def _add_commit(
        self, at: Entry, command: str, output: str, outcome: outcomes.Outcome, ran_in: str
    ) -> None:
        """Add the commit that a command has made, if any."""
        message = commands.commit_message(command)
        if not message:
            return
        if named := re.search(_GIT_FOLDER, command):
            ran_in = posixpath.join(ran_in, named[1].strip("'\""))
        script, subject = commands.without_file_contents(command), message.partition("\n")[0]
        made = commits.made(script, subject, output, outcome, ran_in, at.time)
        if made is not None:
            details = {"commit": made} if made else {}
            self.noted(at.keyed(f"{at.key} commit"), COMMIT, message, details=details, worked_in=ran_in)


def key_lines(output: str) -> list[str]:
    """Return the lines of a failure that may be kept or sent: short, and with no half of a secret."""
    lines = failures.key_lines(masking.without_private_keys(output))
    return list(filter(None, (masking.shortened(line, failures.LONGEST_LINE) for line in lines)))
