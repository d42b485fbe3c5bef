"""Run background jobs, each on its own thread, so that a slow one delays no other."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Generator
from typing import Any, Generic, NamedTuple, TypeVar

from trinitas.errors import TrinitasError

log = logging.getLogger(__name__)

STOP_SECONDS = 1.0
PAUSED_SECONDS = 0.2
"""How often a paused job looks whether it may go on."""

Pauses = Generator[float, None, None]
Subject = TypeVar("Subject")


class Job(NamedTuple, Generic[Subject]):
    """A generator function that does a little work, yields the seconds to wait, and goes on from there."""

    function: Callable[[Subject], Pauses]
    subject: Subject
    """What the function is called with."""
    start_delay: float = 0.0
    retry_delay: float = 30.0
    """Seconds between a failure and the next start."""
    must_finish: bool = False
    """Whether a stop waits for it without a time limit. An exit crashes while a thread runs a model."""
    may_run: Callable[[], bool] = lambda: True
    """While this is false, the job is paused."""


class Scheduler:
    """Starts jobs, restarts those that fail, and stops them.

    A failure is logged once, until the job fails in another way. No failure ends a job or the process.
    """

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._running: dict[object, tuple[Job[Any], threading.Thread]] = {}

    def start(self, job: Job[Any]) -> None:
        """Start a job, unless its function has been started already."""
        if job.function not in self._running:
            thread = threading.Thread(target=self._run, args=(job,), name=job.function.__name__, daemon=True)
            thread.start()
            self._running[job.function] = job, thread

    def stop(self) -> None:
        """Tell every job to end at its next pause, and wait for them.

        A job that is stuck on the network or on a long write is left behind, unless it `must_finish`.
        """
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for job, thread in list(self._running.values()):
            thread.join(None if job.must_finish else max(deadline - time.monotonic(), 0))

    def _run(self, job: Job[Any]) -> None:
        delay, last_reported = job.start_delay, None
        while self._wait(job, delay):
            try:
                with contextlib.closing(job.function(job.subject)) as pauses:
                    for seconds in pauses:
                        if not self._wait(job, seconds):
                            break
                return
            except Exception as error:
                if str(error) != last_reported and not self._stopping.is_set():
                    is_bug = not isinstance(error, TrinitasError | OSError)
                    name = job.function.__name__
                    log.warning("The background job %s will be tried again: %s", name, error, exc_info=is_bug)
                delay, last_reported = job.retry_delay, str(error)

    def _wait(self, job: Job[Any], seconds: float) -> bool:
        """Wait so long, and then until the job may run. Return False if it must stop instead."""
        while not self._stopping.wait(seconds):
            if job.may_run():
                return True
            seconds = PAUSED_SECONDS
        return False
