"""The background jobs that make backups, and purge the large ones."""

from datetime import timedelta

from trinitas import times
from trinitas.backups import archive
from trinitas.memory import Memory
from trinitas.memory.forgetting import backup_purging
from trinitas.scheduler import Pauses

BACKUP_CHECK_SECONDS = 3600.0
PURGE_CHECK_SECONDS = 30.0


def back_up_daily(memory: Memory) -> Pauses:
    """Make a backup each day."""
    while True:
        # A store that has only just begun would use up the day's backup on next to nothing.
        if memory.page(limit=1, before=times.now() - timedelta(seconds=1)):
            archive.keep_daily(memory.settings)
        yield BACKUP_CHECK_SECONDS


def purge_large_backups(memory: Memory) -> Pauses:
    """Purge the automatic backups whenever a command or a search could not wait for that."""
    while not memory.scope.read_only:
        for _ in backup_purging.purge_in_steps(memory.store):
            yield 0.0
        yield PURGE_CHECK_SECONDS
