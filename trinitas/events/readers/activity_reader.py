"""A base for the readers of transcripts that hold both talk and tool calls."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from trinitas import times
from trinitas.events import withdrawals
from trinitas.events.event import Event
from trinitas.events.readers import prompts
from trinitas.events.readers.activity_log import SHORTEST_REPORT, ActivityLog
from trinitas.events.readers.base import Entry, TranscriptReader, without_injections
from trinitas.records import ANSWER, COMPACTION, REPORT
from trinitas.results.budget import Json


class ActivityReader(TranscriptReader):
    """Collects a transcript's turns and activity in a log.

    A subclass calls `place` for each entry, and then the `add_` method for what happened there. Those methods
    remove what our hooks injected, wherever the host has put it.
    """

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self.log = ActivityLog()
        self.branch: str | None = None
        self.is_scripted = False
        """Whether the session is a one-shot run."""
        self.time: datetime | None = None
        """The time of the last entry that had one."""
        self.entry_times: set[datetime] | None = None
        """Each entry's time, if the host deletes what was rewound and the session is read from its start."""

    def finish(self) -> Iterable[Event]:
        if self.entry_times and self.session_id:
            where = self.session_id, self.origin, self.folder
            self.withdrawals.append(withdrawals.of_missing_prompts(self.entry_times, *where))
        return self.log.take()

    def checkpoint(self) -> Json:
        # If the host names no branch, a hook asks the checkout, which also sees the user's own switches.
        branch = self.log.actual_branch(self.branch) if self.branch else None
        return super().checkpoint() | {
            "folder": self.folder,
            "branch": branch,
            "is_scripted": self.is_scripted,
            "is_learning": self.log.is_learning,
        }

    def resume(self, checkpoint: Json) -> None:
        super().resume(checkpoint)
        self.folder = checkpoint.get("folder") or self.folder
        self.branch = checkpoint.get("branch")
        self.is_scripted = checkpoint.get("is_scripted") is True
        self.log.is_learning = checkpoint.get("is_learning") is True

    def place(self, key: str, location: str, timestamp: Any) -> Entry:
        """Return when and where something happened."""
        self.time = times.parse(timestamp or None, "timestamp") or self.time
        if self.entry_times is not None and self.time:
            self.entry_times.add(self.time)
        session_id = self.session_id or "unknown"
        self.note_folder(self.folder)
        return Entry(
            self.origin,
            key,
            session_id,
            location,
            self.time,
            self.branch,
            self.folder,
            is_scripted=self.is_scripted,
        )

    def add_turn(self, at: Entry, role: str, text: str) -> Event | None:
        text = without_injections(text)
        return self.log.said(at, role, text) if text else None

    def add_files(self, at: Entry, paths: Iterable[str], *, changed: bool) -> None:
        """Add those of the files that are in a project."""
        for number, path in enumerate(paths):
            if found := self.in_project(path, at.folder or "", changed=changed):
                self.log.touched(at.keyed(f"{at.key}/{number}"), *found, changed=changed)

    def add_command(
        self, at: Entry, command: str, purpose: str, output: str, *, failed: bool | None, call: object
    ) -> None:
        if command.strip():
            command, output = without_injections(command), without_injections(output)
            self.log.ran(at, command, purpose, output, failed=failed, call=call)

    def add_answers(self, at: Entry, pairs: Iterable[tuple[str, str]]) -> None:
        """Add the agent's questions, each with the user's answer."""
        self.log.noted(at, ANSWER, prompts.answers_text(pairs))

    def add_report(self, at: Entry, task: str, report: str) -> None:
        """Add what a subagent found."""
        report = without_injections(report)
        if len(report) >= SHORTEST_REPORT:
            first_line = without_injections(task).partition("\n")[0]
            self.log.noted(at, REPORT, f"{first_line}\n{report}")

    def add_summary(self, at: Entry, summary: str) -> None:
        """Add the summary that the host made at compaction."""
        self.log.pause()
        summary = without_injections(summary)
        if len(summary) >= SHORTEST_REPORT:
            self.log.noted(at, COMPACTION, summary)
