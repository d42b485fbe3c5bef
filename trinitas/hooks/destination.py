"""Send a hook's events to their store, or to the spool if that is locked or down."""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path

from trinitas.errors import StoreError
from trinitas.events import withdrawals
from trinitas.events.event import Batch, Event, batches
from trinitas.events.placing import Placer
from trinitas.events.report import Report
from trinitas.git.project import Project
from trinitas.hooks import last_error, session_screen
from trinitas.hooks.backends import Backend, Backends, LocalStore, TeamServer
from trinitas.sessions import recording

DRAIN_SECONDS = 0.25


class Destination:
    """Where a hook's events go: each to the backend of its project.

    After one failure of a backend it spools the rest for it, so a hook waits for one timeout.
    """

    def __init__(self, backends: Backends, placer: Placer) -> None:
        self._backends, self._settings, self.placer = backends, backends.settings, placer
        self._by_project: dict[Project | None, Backend] = {}
        self._failed: set[Project | None] = set()

    def backend_of(self, project: Project | None) -> Backend:
        """Return where a project's memories are."""
        if project not in self._by_project:
            self._by_project[project] = self._backends.of_project(project)
        return self._by_project[project]

    def drain_spool(self, project: Project | None) -> None:
        """Store what earlier hooks had to spool for a project, for a short while."""
        if self._settings.read_only:
            return
        backend = self.backend_of(project)

        def record(batch: Batch) -> list[str]:
            if isinstance(backend, TeamServer):
                batch = session_screen.without_forgotten(batch, self._settings, backend.with_tombstones)
            return backend.record(batch)

        try:
            self.report(backend.spool.drain(record, DRAIN_SECONDS))
        except StoreError:
            self._failed.add(project)

    def send(self, events: list[Event], is_hidden: Callable[[str], bool] = lambda branch: False) -> None:
        """Store or spool events that have passed the screen. A branch whose name `is_hidden` is not noted."""
        if self._settings.read_only or not events:
            return
        placed = self.placer.place(events)
        while self.placer.late_prompts:
            with contextlib.suppress(StoreError):  # then it stays where it is
                self._move_prompt(*self.placer.late_prompts.pop())
        for project, run in itertools.groupby(placed, lambda one: one[1]):
            branch = project.branch if project else None
            self._send_to(
                project, [event for event, _ in run], None if branch and is_hidden(branch) else branch
            )

    def _move_prompt(self, source: str, old: Project | None, new: Project | None) -> None:
        """Move a stored prompt by way of the spool, so that a hook which is cut off cannot lose it."""
        here, there = self.backend_of(old), self.backend_of(new)
        prompt = None if self._settings.ns else here.stored_prompt(source)
        if prompt is None:
            return
        for batch in batches([prompt], new.name if new else None):
            there.set_namespace(batch)
            there.spool.put(batch)
        for batch in batches([withdrawals.of(prompt, prompt.session_id)], None):
            here.set_namespace(batch)
            here.record(batch)
        self.drain_spool(new)

    def _send_to(self, project: Project | None, events: list[Event], branch: str | None) -> None:
        backend = self.backend_of(project)
        for event in events:
            event.branch = event.branch or branch
        if isinstance(backend, LocalStore):
            with contextlib.suppress(StoreError):
                events = [backend.with_former_source(event) for event in events]
        report = Report()
        safe = recording.sendable(events, self._settings, report)
        self.report(report.failures)
        rewound = {(event.session_id, event.source) for event in safe if event.is_withdrawal}
        if rewound:  # what waits in the spool may arrive after its withdrawal
            backend.spool.remove(
                lambda one: not one.is_withdrawal and (one.session_id, one.source) in rewound
            )
        for batch in batches(safe, self._settings.ns or (project.name if project else None)):
            try:
                backend.set_namespace(batch)
                if project not in self._failed:
                    self.report(backend.record(batch))
            except StoreError:
                self._failed.add(project)
            if project in self._failed:
                backend.spool.put(batch)

    def with_tombstones(self, names: list[bytes]) -> set[bytes]:
        """Return those of some names that were forgotten, as far as the stores can be asked."""
        project = self.placer.present_project()
        backend, found = self.backend_of(project), set()
        try:
            if isinstance(backend, TeamServer):  # it may have been forgotten before the project joined
                found = backend.forgotten_here(names)
            return found if project in self._failed else found | backend.with_tombstones(names)
        except StoreError:
            self._failed.add(project)
            return found

    def note_old_opt_outs(self, transcripts: list[Path]) -> None:
        self.backend_of(self.placer.present_project()).note_old_opt_outs(transcripts)

    def report(self, refusals: list[str]) -> None:
        """Leave word for `trinitas doctor` of events that cannot be stored. The hook goes on."""
        if refusals:
            last_error.save(f"{len(refusals):,} not stored. {refusals[0]}")
