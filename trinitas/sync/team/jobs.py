"""The background job that reads a team's files."""

import logging

from trinitas.memory import Memory
from trinitas.memory.scope import GLOBAL
from trinitas.scheduler import Pauses
from trinitas.sync.team import checkout
from trinitas.sync.team.sync import Team

log = logging.getLogger(__name__)

TEAM_SECONDS = 1.0
MOST_FAILURES_LOGGED = 5


def follow_team(memory: Memory) -> Pauses:
    """Read the team's files at the start, and again whenever a pull or a checkout has changed them."""
    project, last_state = memory.scope.project, None
    while project and project.git_folder and memory.ns != GLOBAL:
        state = checkout.state(project)
        if state != last_state and checkout.has_team(memory.store, project):
            for failure in Team(memory).import_().failures[:MOST_FAILURES_LOGGED]:
                log.warning("A team's file was not read: %r", failure)
        last_state = state
        yield TEAM_SECONDS
