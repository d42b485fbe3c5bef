"""The background job that stores what hooks could not."""

import logging

from msgspec.structs import replace

from trinitas.events.spool import Spool
from trinitas.memory import Memory
from trinitas.scheduler import Pauses
from trinitas.sessions import recording

log = logging.getLogger(__name__)

SPOOL_SECONDS = 5.0


def drain_spool(memory: Memory) -> Pauses:
    """Store the events that hooks left in the spool while the store was locked."""
    settings = replace(memory.settings, capture="all")  # each hook has applied its own setting
    spool = Spool(settings)
    store = memory.as_opened_with(settings, memory.scope.project).store.scoped(project=None)
    while True:
        for cause in spool.drain(lambda batch: recording.record_batch(store, batch).failures, SPOOL_SECONDS):
            log.warning("An event was not stored: %r", cause)
        yield SPOOL_SECONDS
