"""Take memories out of the store, on request or as a background chore."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

from trinitas import times
from trinitas.errors import StoreError
from trinitas.memory import layers
from trinitas.search import indexing
from trinitas.store import catalog, erasure, memories, namespaces, runs
from trinitas.store.database import Database, Transaction
from trinitas.store.filters import Filter

log = logging.getLogger(__name__)

BATCH = 2000
CHORE_SECONDS = 1.0
RETENTION_SECONDS = 3600.0
LONGEST_RETENTION_DAYS = 100_000


def remove(database: Database, keys: Sequence[int]) -> int:
    """The last keys go first. What was derived from others comes last, so an interruption strands none."""
    removed = 0
    for end in range(len(keys), 0, -BATCH):
        with database.write() as tx:
            removed += remove_within(tx, keys[max(end - BATCH, 0) : end])
        database.give_way()
    return removed


def remove_within(tx: Transaction, keys: Sequence[int]) -> int:
    removed = 0
    for key in keys:
        indexing.remove(tx, key)
        removed += memories.delete(tx, key)
    namespaces.drop_unused(tx)
    erasure.owe(tx)
    return removed


def past_retention(tx: Transaction, within: Sequence[str] | None, days: float | None) -> list[int]:
    """Old turns, but for those that are pinned."""
    if not days:
        return []
    until = times.now() - timedelta(min(days, LONGEST_RETENTION_DAYS))
    return memories.keys(tx, Filter.in_any_state(within, turns=True, pinned=False, until=until))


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
        remove(self._database, old)
        if has_abandoned:
            with self._database.write() as tx:
                runs.delete_expired(tx)

    def close(self) -> None:
        self._closed.set()
