"""Send a hook's events to their store, or to the spool if that is locked or down."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from pathlib import Path

from trinitas.errors import StoreError, Unavailable
from trinitas.events import withdrawals
from trinitas.events.event import Batch, Event, batches
from trinitas.events.placing import Placed, Placer
from trinitas.events.report import Report
from trinitas.events.spool import NotTaken
from trinitas.git.project import Project
from trinitas.hooks import last_error, session_screen
from trinitas.hooks.audience import Audience
from trinitas.hooks.backends import Backend, Backends, LocalStore, ServerFailed, TeamServer
from trinitas.hooks.state import SessionState
from trinitas.remote import forgetting
from trinitas.remote.credentials import WrongToken
from trinitas.sessions import recording

DRAIN_SECONDS = 0.25


class Destination:
    """Where a hook's events go: each to the backend of its project.

    After one failure of a backend it spools the rest for it, so a hook waits for one timeout.
    """

    def __init__(self, backends: Backends, placer: Placer, session_id: str, state: SessionState) -> None:
        self._session_id, self._state = session_id, state
        self._backends, self._settings, self.placer = backends, backends.settings, placer
        self._by_project: dict[Project | None, Backend] = {}
        self._failed: set[Path] = set()
        """The spools of the backends that have failed."""

    def backend_of(self, project: Project | None) -> Backend:
        """Return where a project's memories are."""
        if project not in self._by_project:
            self._by_project[project] = self._backends.of_project(project)
        return self._by_project[project]

    def has_failed(self, project: Project | None) -> bool:
        """Return whether a project's backend has failed to take events during this hook."""
        return self.backend_of(project).spool.folder in self._failed

    def drain_spool(self, project: Project | None) -> None:
        """Store what earlier hooks had to spool for a project, for a short while."""
        if self._settings.read_only:
            return
        backend = self.backend_of(project)
        self._drain(backend)
        if isinstance(backend, TeamServer):
            self._drain(self._backends.here(project))

    def _drain(self, backend: Backend) -> None:
        record: Callable[[Batch], list[str]] = backend.record
        try:
            if isinstance(backend, TeamServer):
                record = functools.partial(self._resend, backend)
                self.report(forgetting.deliver(self._settings, backend.url))
            self.report(backend.spool.drain(record, DRAIN_SECONDS))
        except StoreError:
            self._failed.add(backend.spool.folder)

    def _resend(self, server: TeamServer, batch: Batch) -> list[str]:
        """Send a spooled batch. Raise `NotTaken` if it is at fault, and `StoreError` if the server is."""
        batch = session_screen.without_forgotten(batch, self._settings, server.with_tombstones)
        try:
            return server.record(batch)
        except ServerFailed as error:
            if isinstance(error.__cause__, Unavailable | WrongToken):
                raise
            # Proxies and firewalls refuse in many ways. Only an empty batch shows whether any would pass.
            server.record(Batch(batch.session_id, [], batch.origin, batch.ns))
            raise NotTaken(str(error)) from None

    @functools.cached_property
    def _audiences(self) -> dict[str, Audience]:
        urls = () if self._settings.read_only else self._backends.servers()
        return {
            url: Audience(url, self._session_id, self._state, self._backends, self.placer) for url in urls
        }

    def overhear(self, events: list[Event]) -> None:
        """Note what no team may hear of the calls that came with some events. The screen takes those off."""
        for audience in self._audiences.values():
            for event in events:
                audience.overhear(event)
            audience.save()

    def backend_to_ask(self, project: Project | None, query: str, folder: str, *, is_prompt: bool) -> Backend:
        """Return where to look up a prompt or an error. A personal one is not sent to a team's server."""
        audience = self._audiences.get(self._backends.server_of(project) or "")
        is_personal = audience and audience.would_hear_of_outside(query, folder, is_prompt=is_prompt)
        return self._backends.here(project) if is_personal else self.backend_of(project)

    def send(self, events: list[Event], is_hidden: Callable[[str], bool] = lambda branch: False) -> None:
        """Store or spool events that have passed the screen. A branch whose name `is_hidden` is not noted."""
        if self._settings.read_only or not events:
            return
        placed, kept_here = self._place(events)
        while self.placer.late_prompts:
            source, old, new = self.placer.late_prompts.pop()
            with contextlib.suppress(StoreError):  # then it stays where it is
                if source not in kept_here:
                    self._move_prompt(source, old, new)
        runs = itertools.groupby(placed, lambda one: (one[1], one[0].source in kept_here))
        for (project, stays), run in runs:
            backend = self._backends.here(project) if stays else self.backend_of(project)
            branch = project.branch if project and not is_hidden(project.branch or "") else None
            self._send_to(backend, project, [event for event, _ in run], branch)
        for event, project in placed:  # what it takes back may have stayed here
            if event.is_withdrawal and self._backends.server_of(project):
                local = self._backends.here(project)
                if local.exists():
                    self._send_to(local, project, [event], None)

    def _place(self, events: list[Event]) -> tuple[list[Placed], set[str]]:
        """Return events with their projects, and the sources of those that their team may not get."""
        audiences, was_open = self._audiences.values(), self._state.trail.open_prompt
        placed = self.placer.place(events)
        kept_here: set[str] = set()
        if audiences and was_open and was_open != self._state.trail.open_prompt:
            source, old = was_open[0], self.placer.project_at(was_open[1])
            new = next((new for moved, _, new in self.placer.late_prompts if moved == source), old)
            with contextlib.suppress(StoreError):
                if prompt := self.backend_of(old).stored_prompt(source):
                    kept_here = {source for one in audiences if one.keeps_open_prompt(prompt, new)}
        for audience in audiences:
            kept_here |= audience.kept_from(placed)
            audience.save()
        return placed, kept_here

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

    def _send_to(
        self, backend: Backend, project: Project | None, events: list[Event], branch: str | None
    ) -> None:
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
                if backend.spool.folder not in self._failed:
                    self.report(backend.record(batch))
            except StoreError:
                self._failed.add(backend.spool.folder)
            if backend.spool.folder in self._failed:
                backend.spool.put(batch)

    def with_tombstones(self, names: list[bytes]) -> set[bytes]:
        """Return those of some names that were forgotten, as far as the stores can be asked."""
        project = self.placer.present_project()
        backend, found = self.backend_of(project), set()
        try:
            if isinstance(backend, TeamServer):  # it may have been forgotten before the project joined
                found = backend.forgotten_here(names)
            has_failed = backend.spool.folder in self._failed
            return found if has_failed else found | backend.with_tombstones(names)
        except StoreError:
            self._failed.add(backend.spool.folder)
            return found

    def has_word(self, event: Event, word: str) -> bool:
        """Return whether the project's memories have a word. A server is not asked, as it would learn it."""
        backend = self.backend_of(self.placer.present_project())
        with contextlib.suppress(StoreError):
            return isinstance(backend, LocalStore) and backend.has_word(event, word)
        return False

    def note_old_opt_outs(self, transcripts: list[Path]) -> None:
        self.backend_of(self.placer.present_project()).note_old_opt_outs(transcripts)

    def report(self, refusals: list[str]) -> None:
        """Leave word for `trinitas doctor` of events that cannot be stored. The hook goes on."""
        if refusals:
            last_error.save(f"{len(refusals):,} not stored. {refusals[0]}")
