"""The table of background jobs.

A job is a generator function that takes the process's `Memory`. It does a little work, yields the number of
seconds to wait, and carries on from there. It is named by a string, so that start-up imports none of them.
"""

from collections.abc import Callable
from typing import NamedTuple

from trinitas.settings import Settings

START_DELAY_SECONDS = 0.5
"""A server answers its handshake first."""


class Job(NamedTuple):
    function: str
    """As `module:function`, inside the `trinitas` package."""
    is_wanted: Callable[[Settings], object] = lambda settings: True
    servers_only: bool = True
    """It runs only in a server that may write. Other jobs also run in commands and in users' programs."""
    start_delay: float = START_DELAY_SECONDS
    retry_delay: float = 30.0
    """Seconds between a failure and the next start."""
    must_finish: Callable[[Settings], bool] = lambda settings: False
    """Whether a stop waits for it without a time limit. An exit crashes while a thread runs a model."""


def _embeds(settings: Settings) -> bool:
    return settings.embeds


def _embeds_locally(settings: Settings) -> bool:
    return not settings.embeds_remotely


def _lends_model(settings: Settings) -> bool:
    return settings.hooks and settings.embeds


def _is_replica(settings: Settings) -> bool:
    return settings.replica


def _uses_postgres(settings: Settings) -> bool:
    return settings.uses_postgres


def _uses_sqlite(settings: Settings) -> bool:
    return not settings.uses_postgres


def _distills(settings: Settings) -> bool:
    has_model = bool(settings.orchestrator_api_key or settings.orchestrator_agent)
    return has_model and settings.uses_layers


JOBS = (
    Job(
        "memory.jobs:embed",
        _embeds,
        servers_only=False,
        start_delay=0,
        retry_delay=2,
        must_finish=_embeds_locally,
    ),
    Job("memory.jobs:finish_erasures", _uses_sqlite, servers_only=False, start_delay=1, retry_delay=2),
    Job("memory.jobs:remove_old", servers_only=False, start_delay=1, retry_delay=2),
    Job("memory.jobs:mirror_personas", servers_only=False, start_delay=1, retry_delay=2),
    Job("access.jobs:save_audit_lines", _is_replica, servers_only=False, start_delay=0, retry_delay=2),
    Job("access.jobs:remove_old", _is_replica),
    Job("memory.jobs:optimise", _uses_postgres, start_delay=30),
    Job("minds.jobs:watch_vaults"),
    Job("minds.jobs:describe_entries"),
    Job("team_sync.jobs:follow_team", lambda settings: settings.team_sync),
    Job("backups.jobs:back_up_daily", lambda settings: settings.backups and _uses_sqlite(settings)),
    Job("orchestrator.pipeline:distill_in_background", _distills, retry_delay=300),
    Job("sessions.jobs:drain_spool"),
    Job("hooks.lending:lend_model", _lends_model, must_finish=_embeds_locally),
)
