"""What a running server does on the side. Each job has a thread, and starts only after the handshake."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from trinitas import times
from trinitas.errors import ModelError, TrinitasError
from trinitas.memory import Memory
from trinitas.store import catalog, meta, minds

if TYPE_CHECKING:
    from trinitas.minds.vault import Vault

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
RETRY_SECONDS = 30.0
WATCH_SECONDS = 1.0
LONGEST_WATCH_SECONDS = 5.0
RESTING_FACTOR = 30
"""A watcher rests this many times as long as a look took, which keeps it to a few percent of a core."""
PIPELINE_SECONDS = 3.0
PIPELINE_PATIENCE_SECONDS = 300.0
TEAM_SECONDS = SPOOL_SECONDS = 5.0
BACKUP_CHECK_SECONDS = 3600.0

Job = Callable[[Memory], Iterator[float]]
"""Does some work, then gives the seconds until it wants to go on."""


def start(memory: Memory) -> None:
    if not memory.settings.read_only:
        for job in (_watch_vaults, _describe_entries, _follow_team, _back_up_daily, _distill, _drain_spool):
            threading.Thread(
                target=_run, args=(job, memory), name=f"trinitas{job.__name__}", daemon=True
            ).start()


def _run(job: Job, memory: Memory) -> None:
    time.sleep(FIRST_PAUSE_SECONDS)
    reported = None
    while True:
        try:
            for pause in job(memory):
                time.sleep(pause)
            return
        except (TrinitasError, OSError) as error:
            if str(error) != reported and not memory.engine.database.is_closed:
                log.warning("Work in the background must wait: %s", error)
            reported = str(error)
            time.sleep(RETRY_SECONDS)


def _watch_vaults(memory: Memory) -> Iterator[float]:
    vaults: dict[tuple[str, str, int], Vault] = {}
    while True:
        started = time.thread_time()
        with memory.engine.database.read() as tx:
            restore = meta.get(tx, "restore")  # after one, what a vault remembers of its last look is wrong
            added = {(mind.ns, mind.folder, restore): mind for mind in minds.every(tx) if mind.folder}
        if added:
            from trinitas.minds import vault

            vaults = {name: vaults.get(name) or vault.Vault(memory, mind) for name, mind in added.items()}
            for one in vaults.values():
                one.sync_if_changed()
        yield min(max(WATCH_SECONDS, RESTING_FACTOR * (time.thread_time() - started)), LONGEST_WATCH_SECONDS)


def _describe_entries(memory: Memory) -> Iterator[float]:
    from trinitas.minds.describing import describe_some

    while True:
        yield 0.05 if describe_some(memory) else WATCH_SECONDS


def _follow_team(memory: Memory) -> Iterator[float]:
    """At the start, and again whenever a pull or a checkout has touched the folder."""
    project, seen = memory.scope.project, None
    while project and memory.settings.team_sync:
        folder = project.root / ".trinitas" / "memories"
        if folder.is_dir() and (changed := folder.stat().st_mtime_ns) != seen:
            from trinitas.exchange.team import Team

            for failure in Team.over(memory).import_().failures[:5]:
                log.warning("A team's file was not read: %r", failure)
            seen = changed
        yield TEAM_SECONDS


def _back_up_daily(memory: Memory) -> Iterator[float]:
    while memory.settings.backups:
        # A store that has only just begun would take up the day's backup with next to nothing.
        if memory.page(limit=1, before=times.now() - timedelta(seconds=2 * FIRST_PAUSE_SECONDS)):
            from trinitas.exchange import backups

            backups.keep_daily(memory.settings)
        yield BACKUP_CHECK_SECONDS


def _distill(memory: Memory) -> Iterator[float]:
    """Once the writing has paused, so that a conversation is sent in batches and not turn by turn."""
    through = memory.settings.pipeline
    if through is None or through == "noop" or not memory.settings.orchestrator_api_key:
        return
    from trinitas.orchestrator.pipeline import distill_waiting

    seen = done = None
    last_run = time.monotonic()
    while True:
        with memory.engine.database.read() as tx:
            newest = catalog.head(tx)
        is_overdue = time.monotonic() - last_run > PIPELINE_PATIENCE_SECONDS
        if newest != done and (newest == seen or is_overdue):
            try:
                done = newest if distill_waiting(memory, through) else None
            except ModelError as error:
                log.warning("Distilling has paused: %s", error)
                yield PIPELINE_PATIENCE_SECONDS
            last_run = time.monotonic()
        seen = newest
        yield PIPELINE_SECONDS


def _drain_spool(memory: Memory) -> Iterator[float]:
    from trinitas.hosts.hooks.spool import Spool
    from trinitas.hosts.sessions import Sessions

    spool, sessions = Spool(memory.settings), Sessions.over(memory).scoped(project=None)
    while True:
        spool.drain(lambda lot: sessions.record(**asdict(lot)), SPOOL_SECONDS)
        yield SPOOL_SECONDS
