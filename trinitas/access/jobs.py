"""The background jobs of a replica: save its audit lines, and delete what the replicas no longer need."""

import logging
import time

from trinitas import times
from trinitas.access import stored_audit
from trinitas.errors import StoreError
from trinitas.memory.scoped_store import ScopedStore
from trinitas.scheduler import Pauses
from trinitas.store import audit_lines, http_sessions

log = logging.getLogger(__name__)

SAVE_SECONDS = 0.25
LAST_TRIES = 10
LAST_TRY_SECONDS = 0.05
CLEAN_UP_SECONDS = 3600.0


def save_audit_lines(store: ScopedStore) -> Pauses:
    """Save this process's audit lines as they come, and the last ones when it stops."""
    unsaved = stored_audit.unsaved(store.settings)
    has_warned = False
    try:
        while True:
            yield SAVE_SECONDS
            try:
                unsaved.save(store)
                has_warned = False
            except StoreError as error:
                if not has_warned:
                    log.warning("Audit lines are waiting for the database: %s", error)
                has_warned = True
    finally:
        _save_last_lines(store, unsaved)


def _save_last_lines(store: ScopedStore, unsaved: stored_audit.UnsavedLines) -> None:
    """Save what is left, in a few tries, since a store that is closing waits for no lock."""
    for _ in range(LAST_TRIES):
        try:
            unsaved.save(store)
            return
        except StoreError:
            time.sleep(LAST_TRY_SECONDS)
    log.warning("%d audit lines were lost, because the database could not be written.", len(unsaved))


def remove_old_sessions_and_lines(store: ScopedStore) -> Pauses:
    """Delete idle sessions, and the audit lines that are past their retention."""
    days = store.settings.audit_days
    while True:
        with store.write() as tx:
            http_sessions.remove_expired(tx)
        while days:
            oldest_kept_ms = max(times.now_ms() - int(days * times.DAY_MS), 0)
            with store.write(within=audit_lines.LOCK) as tx:
                removed = audit_lines.remove_some_before(tx, oldest_kept_ms)
            if removed < audit_lines.PAGE:
                break
            yield SAVE_SECONDS
        yield CLEAN_UP_SECONDS
