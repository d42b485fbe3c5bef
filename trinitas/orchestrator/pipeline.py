"""Distil in the background of a server, within a daily cap that all servers of a store share."""

import contextlib
import math

from filelock import FileLock, Timeout

from trinitas import times
from trinitas.memory import Memory
from trinitas.orchestrator.calls import Orchestrator
from trinitas.orchestrator.workflows import distill
from trinitas.reasoning.distilling import Layer
from trinitas.store import meta, minds

_MICRO = 1_000_000


def distill_waiting(memory: Memory, through: Layer) -> bool:
    """False if another process is at it. A server with no project, such as a team's, does every namespace."""
    database, today = memory.engine.database, times.now_ms() // times.DAY_MS
    with contextlib.suppress(Timeout), FileLock(f"{database.path}.pipeline", timeout=0, mode=0o600):
        with database.read() as tx:
            spent = meta.get(tx, "pipeline_spent") / _MICRO if meta.get(tx, "pipeline_day") == today else 0.0
            closed = {mind.ns for mind in minds.every(tx) if mind.read_only}
        with Orchestrator.from_settings(memory.settings) as orchestrator:
            orchestrator.spending.dollars = spent
            try:
                for ns in [memory.ns] if memory.scope.home else memory.namespaces():
                    if ns not in closed:
                        distill(memory, orchestrator, through, ns)
            finally:
                if orchestrator.spending.calls:
                    with database.write() as tx:
                        meta.put(tx, "pipeline_day", today)
                        meta.put(tx, "pipeline_spent", math.ceil(orchestrator.spending.dollars * _MICRO))
        return True
    return False
