"""The background job that makes backups."""

from datetime import timedelta

from trinitas import times
from trinitas.backups import archive
from trinitas.memory import Memory
from trinitas.scheduler import Pauses

BACKUP_CHECK_SECONDS = 3600.0


def back_up_daily(memory: Memory) -> Pauses:
    """Make a backup each day."""
    while True:
        # A store that has only just begun would use up the day's backup on next to nothing.
        if memory.page(limit=1, before=times.now() - timedelta(seconds=1)):
            archive.keep_daily(memory.settings)
        yield BACKUP_CHECK_SECONDS
