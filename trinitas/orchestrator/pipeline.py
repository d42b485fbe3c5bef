"""Distil in the background of a server, within a daily budget that all servers of a store share."""

import contextlib
import math
import time
from typing import cast

from trinitas import times
from trinitas.errors import Conflict, ModelError
from trinitas.memory import Memory
from trinitas.orchestrator.calls import Orchestrator
from trinitas.orchestrator.limits import OverBudget, Spending
from trinitas.orchestrator.workflows import BadAnswers, distill, learn
from trinitas.reasoning.distilling import Layer, backlog
from trinitas.scheduler import Pauses
from trinitas.store import meta, minds, namespaces

CHECK_SECONDS = 3.0
MAX_WAIT_SECONDS = 300.0
AGENT_INTERVAL_MS = 30 * 60_000
"""An agent's calls are few, and distilling after every turn would use up the day's in an hour."""
ENDPOINT_RETRY_MS = 5 * 60_000
MOST_FAILURES = 8
"""After so many failed runs in a row, each of which doubles the wait, it stops until `resume`."""
_FAILURES = "pipeline_failures"
_MICRODOLLARS_PER_DOLLAR = 1_000_000


def distill_in_background(memory: Memory) -> Pauses:
    """Distil whenever writing has paused, so that a conversation is sent in batches and not turn by turn."""
    last_seen: object = None
    last_distilled: object = None
    last_run = time.monotonic()
    while True:
        with memory.store.read() as tx:
            newest = tx.catalog.revision()
        has_paused = newest == last_seen
        is_overdue = time.monotonic() - last_run > MAX_WAIT_SECONDS
        if newest != last_distilled and (has_paused or is_overdue):
            if distill_waiting(memory, cast(Layer, memory.settings.pipeline)):
                last_distilled = newest
            last_run = time.monotonic()
        last_seen = newest
        yield CHECK_SECONDS


def distill_waiting(memory: Memory, through: Layer) -> bool:
    """Distil all that is waiting, up to a layer. Return False if it must be tried again later."""
    if _must_wait(memory):
        return False
    with memory.store.claim("pipeline") as is_ours:
        if not is_ours or _must_wait(memory):  # another server may just have run
            return False
        try:
            _distill_within_cap(memory, through)
        except Conflict:  # `trinitas learn` is at work
            return False
        except ModelError as error:
            if not isinstance(error, OverBudget):
                with memory.store.write() as tx:
                    meta.put(tx, _FAILURES, meta.get(tx, _FAILURES) + 1)
            raise
        return True


def has_given_up(memory: Memory) -> bool:
    """Return whether the model has failed so often that it is no longer called in the background."""
    with memory.store.read() as tx:
        return meta.get(tx, _FAILURES) >= MOST_FAILURES


def has_stopped(memory: Memory) -> bool:
    """Return whether distilling in the background is turned on, and has given up."""
    return memory.settings.pipeline not in (None, "noop") and has_given_up(memory)


def resume(memory: Memory) -> None:
    """Forget the failures, since the model has given a good answer."""
    with memory.store.write() as tx:
        meta.put(tx, _FAILURES, 0)


def _distill_within_cap(memory: Memory, through: Layer) -> None:
    """Distil each writable namespace, and add each call to today's total.

    The caller has claimed the pipeline, so no other process changes that total meanwhile.
    """
    today = times.now_ms() // times.DAY_MS
    with memory.store.read() as tx:
        is_same_day = meta.get(tx, "pipeline_day") == today
        microdollars_spent = meta.get(tx, "pipeline_spent") if is_same_day else 0
        attempts = meta.get(tx, "pipeline_calls") if is_same_day else 0
        read_only = {mind.ns for mind in minds.every(tx) if mind.read_only}
    # A server with no project, such as a team's, distils every namespace.
    names = [memory.ns] if memory.scope.home else list(memory.namespaces())
    writable = [ns for ns in names if ns not in read_only]
    if through == "lesson" and not any(backlog.of(memory.store, ns).is_due for ns in writable):
        return
    with Orchestrator.from_settings(memory.settings) as orchestrator:
        spending = orchestrator.spending
        spending.dollars = microdollars_spent / _MICRODOLLARS_PER_DOLLAR
        spending.attempts = attempts
        # Saved call by call, since a host stops its server whenever the session ends.
        spending.on_change = lambda: _save(memory, today, spending)
        for ns in writable:
            if through == "lesson":
                _learn_while_due(memory, orchestrator, ns)
            else:
                distill(memory, orchestrator, through, ns)
        if spending.calls:
            resume(memory)


def _learn_while_due(memory: Memory, orchestrator: Orchestrator, ns: str) -> None:
    unread = backlog.of(memory.store, ns)
    with contextlib.closing(learn(memory, orchestrator, ns)) as outcomes:
        while unread.is_due and (outcome := next(outcomes, None)):
            if isinstance(outcome, BadAnswers):
                raise outcome


def _save(memory: Memory, today: int, spending: Spending) -> None:
    with memory.store.write() as tx:
        meta.put(tx, "pipeline_day", today)
        meta.put(tx, "pipeline_spent", math.ceil(spending.dollars * _MICRODOLLARS_PER_DOLLAR))
        meta.put(tx, "pipeline_calls", spending.attempts)
        meta.put(tx, _last_call_name(memory), times.now_ms())


def _must_wait(memory: Memory) -> bool:
    """Return whether it is too soon after the last call by any server of this project."""
    with memory.store.read() as tx:
        failures, waited = meta.get(tx, _FAILURES), times.now_ms() - meta.get(tx, _last_call_name(memory))
    interval = AGENT_INTERVAL_MS if memory.settings.orchestrator_agent else ENDPOINT_RETRY_MS * bool(failures)
    return failures >= MOST_FAILURES or 0 <= waited < interval * 2**failures


def _last_call_name(memory: Memory) -> str:
    return f"pipeline_called {namespaces.digest(memory.ns)}"
