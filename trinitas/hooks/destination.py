"""Send a hook's events to their store, or to the spool if that is locked or down."""

from trinitas.errors import StoreError
from trinitas.events import opt_out
from trinitas.events.event import Event, batches
from trinitas.events.report import Report
from trinitas.git.project import Project
from trinitas.hooks import last_error
from trinitas.hooks.backends import Backend
from trinitas.sessions import recording
from trinitas.settings import Settings

DRAIN_SECONDS = 0.25


class Destination:
    """Where a hook's events go. After one failure it spools the rest, so a hook waits for one timeout."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        checkout: Project | None,
        ns: str | None,
        place: str | None,
    ) -> None:
        self._backend, self._spool, self._settings = backend, backend.spool, settings
        self._checkout, self._ns, self._place = checkout, ns, place
        self._opt_outs = opt_out.OptOuts(settings, for_hooks=True)
        self._has_failed = False

    def drain_spool(self) -> None:
        """Store what earlier hooks had to spool, for a short while."""
        if self._settings.read_only:
            return
        try:
            self.report(self._spool.drain(self._backend.record, DRAIN_SECONDS))
        except StoreError:
            self._has_failed = True

    def send(self, events: list[Event]) -> None:
        """Store or spool the events that may be kept."""
        if self._settings.read_only or not events:
            return
        branch = self._checkout.branch if self._checkout else None
        for event in events:
            event.branch = event.branch or branch
        report = Report()
        safe = recording.screened(events, self._settings, self._opt_outs, report)
        self.report(report.failures)
        rewound = {(event.session_id, event.source) for event in safe if event.is_withdrawal}
        if rewound:  # what waits in the spool may arrive after its withdrawal
            self._spool.remove(lambda one: not one.is_withdrawal and (one.session_id, one.source) in rewound)
        for batch in batches(safe, self._ns, self._place):
            try:
                self._backend.set_namespace(batch)
                if not self._has_failed:
                    self.report(self._backend.record(batch))
            except StoreError:
                self._has_failed = True
            if self._has_failed:
                self._spool.put(batch)

    def report(self, refusals: list[str]) -> None:
        """Leave word for `trinitas doctor` of events that cannot be stored. The hook goes on."""
        if refusals:
            last_error.save(f"{len(refusals):,} not stored. {refusals[0]}")
