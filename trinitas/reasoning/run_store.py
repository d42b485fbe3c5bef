"""Store the runs of reviews, reasoning loops and distilling jobs."""

from datetime import timedelta

import msgspec

from trinitas import times
from trinitas.errors import NotFound
from trinitas.memory import validation, writing
from trinitas.store import runs
from trinitas.store.database import Transaction
from trinitas.store.runs import Run


class RunStore(msgspec.Struct, frozen=True):
    """Creates, saves and finds the runs of one kind."""

    kind: str
    lifetime: timedelta
    """How long an unfinished run is kept after its last change."""
    not_found: str
    """The end of the error message for an id that names no run."""

    def begin(self, tx: Transaction, ns: str, state: msgspec.Struct, session_id: str | None = None) -> Run:
        """Store a new run."""
        writing.check_open(tx, ns)
        runs.delete_expired(tx)
        run = Run(
            id=writing.new_id(),
            kind=self.kind,
            ns=ns,
            session_id=session_id,
            created_at=times.now(),
            state={},
        )
        return self.save(tx, run, state)

    def save(self, tx: Transaction, run: Run, state: msgspec.Struct) -> Run:
        """Store a run's new state. Once it has an outcome, it lasts as long as that memory does."""
        run.state = msgspec.to_builtins(state)
        run.expires_at = None if run.outcome else times.now() + self.lifetime
        runs.put(tx, run)
        return run

    def find(self, tx: Transaction, id: str, argument: str) -> Run:
        """Return the run with this id, or raise `NotFound` with a message that names `argument`."""
        found = runs.find(tx, self.kind, id=validation.name(id, argument))
        if not found:
            raise NotFound(f"{argument} {id!r} {self.not_found}")
        return found[0]
