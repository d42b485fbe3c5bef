"""The background jobs that read a team's files and make backups."""

import logging
from collections.abc import Iterator
from datetime import timedelta

from trinitas import times
from trinitas.exchange.team import checkout
from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL

log = logging.getLogger(__name__)

TEAM_SECONDS = 1.0
BACKUP_CHECK_SECONDS = 3600.0
MOST_FAILURES_LOGGED = 5


def follow_team(memory: Memory) -> Iterator[float]:
    """Read the team's files at the start, and again whenever a pull or a checkout has changed them."""
    project, last_state = memory.scope.project, None
    while project and memory.ns != GLOBAL:
        state = checkout.state(project)
        if state != last_state and checkout.has_team(memory.store, project):
            from trinitas.exchange.team.sync import Team

            for failure in Team.over(memory).import_().failures[:MOST_FAILURES_LOGGED]:
                log.warning("A team's file was not read: %r", failure)
        last_state = state
        yield TEAM_SECONDS


def back_up_daily(memory: Memory) -> Iterator[float]:
    """Make a backup each day."""
    while True:
        # A store that has only just begun would use up the day's backup on next to nothing.
        if memory.page(limit=1, before=times.now() - timedelta(seconds=1)):
            from trinitas.exchange import backups

            backups.keep_daily(memory.settings)
        yield BACKUP_CHECK_SECONDS
