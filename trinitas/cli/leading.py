"""Make a server take part in choosing a leader, and say what it answers while it leads.

The handshake waits for this module, so whatever does the work is imported when it is first needed.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from trinitas import allocator
from trinitas.embedding.models import Loader
from trinitas.leader.election import Election
from trinitas.memory import Memory
from trinitas.scheduler import Job, Pauses

START_DELAY_SECONDS = 0.3
"""A server answers its handshake first."""

SHARED_SETTINGS = (
    *("embeddings", "embeddings_model", "embeddings_pooling"),
    *("embeddings_query_prefix", "embeddings_document_prefix"),
    *("redact_secrets", "max_content_length", "turn_retention_days", "backups", "replica", "audit_days"),
)
"""What the model and the leader's jobs go by. Servers that differ in one of these do not share a leader."""


@contextlib.contextmanager
def as_server(memory: Memory) -> Iterator[None]:
    """Lead or follow the other servers of this store, and run the background jobs that fall to this one."""
    settings, store = memory.settings, memory.store
    identity = settings.db_identity()
    group = [identity, *(getattr(settings, name) for name in SHARED_SETTINGS)]
    # A read-only server may not store what hooks send.
    election = Election(settings.home, group, may_lead=not settings.read_only, has_model=settings.embeds)
    election.services["hook"] = partial(_answer_hook, memory, identity)
    if store.backlog and not settings.embeds_remotely:
        store.backlog.loader.borrow = partial(_borrow_model, election, store.backlog.loader)
        election.services["model"] = partial(_lend_model, store.backlog.loader)
    store.run_in_background(Job(Election.take_part, election, START_DELAY_SECONDS))
    store.run_in_background(Job(_start_jobs, (memory, election), START_DELAY_SECONDS))
    with contextlib.closing(election):
        yield
    if settings.orchestrator_agent:
        from trinitas.orchestrator.agents import processes

        processes.close_all()


def _start_jobs(subject: tuple[Memory, Election]) -> Pauses:
    from trinitas.cli import server_jobs

    yield 0
    allocator.share_arenas()
    server_jobs.start(*subject)


def _answer_hook(memory: Memory, identity: object, call: Any, send: Callable[[object], None]) -> None:
    from trinitas.hooks import forwarded

    forwarded.answer_from_store(memory, identity, call, send)


def _borrow_model(election: Election, loader: Loader[Any]) -> Any:
    from trinitas.leader import shared_model

    return shared_model.borrow(election, loader)


def _lend_model(loader: Loader[Any], request: Any, send: Callable[[object], None]) -> None:
    from trinitas.leader import shared_model

    shared_model.answer(loader, request, send)
