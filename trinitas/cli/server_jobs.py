"""The background jobs of a server: the leader's, and those that each server runs."""

import logging
from typing import Any

from trinitas.access.jobs import remove_old_sessions_and_lines
from trinitas.backups.jobs import back_up_daily, purge_large_backups
from trinitas.leader.election import Election
from trinitas.memory import Memory
from trinitas.memory.jobs import optimise, upkeep
from trinitas.minds.jobs import describe_entries, watch_vaults
from trinitas.scheduler import Job
from trinitas.sessions.jobs import drain_spool
from trinitas.sync.machines.sync import keep_in_step
from trinitas.sync.team.checkout import follow_team

log = logging.getLogger(__name__)


def start(memory: Memory, election: Election) -> None:
    """Start all jobs. The leader's are paused while another server leads."""
    store, settings = memory.store, memory.settings
    if settings.read_only:  # it never leads, and there may be no server that does
        jobs: list[Job[Any]] = [*upkeep(store)]
    else:
        jobs = [job._replace(may_run=election.is_leading) for job in _of_the_store(memory)]
        jobs += _of_this_project(memory)
    if store.backlog and settings.embeds_remotely:
        store.backlog.loader.start()
    elif store.backlog:
        from trinitas.leader.shared_model import keep_one_copy  # it imports numpy

        jobs.append(Job(keep_one_copy, (election, store.backlog.loader)))
    for job in jobs:
        store.run_in_background(job)


def _of_the_store(memory: Memory) -> list[Job[Any]]:
    """Return the jobs that one server does for all."""
    settings, store = memory.settings, memory.store
    jobs: list[Job[Any]] = [*upkeep(store)]
    jobs += [Job(function, memory) for function in (drain_spool, watch_vaults, describe_entries)]
    if settings.replica:
        jobs.append(Job(remove_old_sessions_and_lines, store))
    if settings.uses_postgres:
        jobs.append(Job(optimise, store, start_delay=30))
    else:
        jobs.append(Job(purge_large_backups, memory, start_delay=5, retry_delay=3600))
        jobs.append(Job(keep_in_step, memory, start_delay=1))
        if settings.backups:
            jobs.append(Job(back_up_daily, memory))
    return jobs


def _of_this_project(memory: Memory) -> list[Job[Any]]:
    """Return the jobs that need this server's own checkout, or its own language model."""
    settings = memory.settings
    jobs: list[Job[Any]] = [Job(follow_team, memory)] if settings.team_sync else []
    has_model = settings.orchestrator_api_key or settings.orchestrator_agent
    if settings.pipeline == "lesson" and not has_model:
        log.warning("Nothing is learnt in the background until you set TRINITAS_ORCHESTRATOR_AGENT too.")
    elif has_model and (settings.uses_layers or settings.pipeline == "lesson"):
        from trinitas.orchestrator.pipeline import distill_in_background  # it imports httpx

        jobs.append(Job(distill_in_background, memory, retry_delay=300))
    return jobs
