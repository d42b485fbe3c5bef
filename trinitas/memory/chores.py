"""What every lasting process does for its store, in the background."""

import contextlib
import logging
import threading
import time

from trinitas.errors import StoreError
from trinitas.memory import layers
from trinitas.memory.removal import past_retention, remove
from trinitas.store import catalog, erasure, runs
from trinitas.store.database import Database

log = logging.getLogger(__name__)

CHORE_SECONDS = 1.0
RETENTION_SECONDS = 3600.0


class Chores(threading.Thread):
    """Finishes delayed erasures, removes old turns and abandoned runs, and mirrors personas."""

    def __init__(self, database: Database, retention_days: float | None) -> None:
        super().__init__(name="trinitas-chores", daemon=True)
        self._database = database
        self._retention_days = retention_days
        self._closed = threading.Event()

    def run(self) -> None:
        retention_due, mirrored = 0.0, 0
        while not self._closed.wait(CHORE_SECONDS):
            try:
                if time.monotonic() >= retention_due:
                    self._remove_old()
                    retention_due = time.monotonic() + RETENTION_SECONDS
                with self._database.read() as tx:
                    newest, _ = catalog.head(tx)
                if newest != mirrored:
                    layers.mirror_personas(self._database)
                    mirrored = newest
                erasure.finish(self._database, patience=0)
            except StoreError as error:
                log.debug("A chore must wait: %s", error)

    def _remove_old(self) -> None:
        with self._database.read() as tx:
            old, has_abandoned = past_retention(tx, None, self._retention_days), runs.has_expired(tx)
        remove(self._database, old, lapsed=True)
        if has_abandoned:
            with self._database.write() as tx:
                runs.delete_expired(tx)

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(StoreError):  # a command ends before the first round
            layers.mirror_personas(self._database)
