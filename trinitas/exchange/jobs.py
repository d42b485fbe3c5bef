"""The background jobs that read a team's files and make backups."""

import logging
from collections.abc import Iterator
from datetime import timedelta

from trinitas import times
from trinitas.memory import Memory

log = logging.getLogger(__name__)

TEAM_SECONDS = 5.0
BACKUP_CHECK_SECONDS = 3600.0
MOST_FAILURES_LOGGED = 5


def follow_team(memory: Memory) -> Iterator[float]:
    """Read the team's files at the start, and again whenever a pull or a checkout has changed them."""
    project, last_change = memory.scope.project, None
    while project:
        folder = project.root / ".trinitas" / "memories"
        if folder.is_dir() and (changed := folder.stat().st_mtime_ns) != last_change:
            from trinitas.exchange.team import Team

            for failure in Team.over(memory).import_().failures[:MOST_FAILURES_LOGGED]:
                log.warning("A team's file was not read: %r", failure)
            last_change = changed
        yield TEAM_SECONDS


def back_up_daily(memory: Memory) -> Iterator[float]:
    """Make a backup each day."""
    while True:
        # A store that has only just begun would use up the day's backup on next to nothing.
        if memory.page(limit=1, before=times.now() - timedelta(seconds=1)):
            from trinitas.exchange import backups

            backups.keep_daily(memory.settings)
        yield BACKUP_CHECK_SECONDS
