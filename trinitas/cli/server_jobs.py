"""The background jobs of a server that may write: the leader's, and those that each server runs."""

from typing import Any

from trinitas.access.jobs import remove_old_sessions_and_lines
from trinitas.backups.jobs import back_up_daily
from trinitas.embedding.models import Loader
from trinitas.leader.election import Election
from trinitas.memory import Memory
from trinitas.memory.jobs import embed, optimise, upkeep
from trinitas.minds.jobs import describe_entries, watch_vaults
from trinitas.scheduler import Job, Pauses
from trinitas.sessions.jobs import drain_spool
from trinitas.team_sync.jobs import follow_team


def start(memory: Memory, election: Election) -> None:
    """Start all jobs. The leader's are paused while another server leads."""
    backlog = memory.store.backlog

    def has_the_model() -> bool:
        # A follower loads the model itself if the leader cannot.
        is_own = backlog is not None and backlog.loader.has_own and not memory.settings.embeds_remotely
        return is_own or election.is_leading()

    for job in _of_the_store(memory):
        may_run = has_the_model if job.function is embed else election.is_leading
        memory.store.run_in_background(job._replace(may_run=may_run))
    for job in _of_this_project(memory):
        memory.store.run_in_background(job)
    if backlog:
        backlog.loader.start()  # so that `capture` finds similar notes by meaning


def _of_the_store(memory: Memory) -> list[Job[Any]]:
    """Return the jobs that one server does for all."""
    settings, store = memory.settings, memory.store
    jobs: list[Job[Any]] = [*upkeep(store)]
    jobs += [Job(function, memory) for function in (drain_spool, watch_vaults, describe_entries)]
    if store.backlog:
        jobs.append(Job(_load_model, store.backlog.loader))
    if settings.replica:
        jobs.append(Job(remove_old_sessions_and_lines, store))
    if settings.uses_postgres:
        jobs.append(Job(optimise, store, start_delay=30))
    elif settings.backups:
        jobs.append(Job(back_up_daily, memory))
    return jobs


def _of_this_project(memory: Memory) -> list[Job[Any]]:
    """Return the jobs that need this server's own checkout, or its own language model."""
    settings = memory.settings
    jobs: list[Job[Any]] = [Job(follow_team, memory)] if settings.team_sync else []
    if settings.uses_layers and (settings.orchestrator_api_key or settings.orchestrator_agent):
        from trinitas.orchestrator.pipeline import distill_in_background  # it imports httpx

        jobs.append(Job(distill_in_background, memory, retry_delay=300))
    return jobs


def _load_model(loader: Loader[Any]) -> Pauses:
    """Have the model ready for others, in place of the one that an earlier leader lent."""
    loader.wait_for_own()
    yield 0
