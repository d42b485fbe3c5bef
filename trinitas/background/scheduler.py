"""Run background jobs, each on its own thread, so that a slow one delays no other."""

import contextlib
import importlib
import logging
import threading
import time
from collections.abc import Iterable

from trinitas.background.jobs import Job
from trinitas.errors import TrinitasError
from trinitas.settings import Settings

log = logging.getLogger(__name__)

STOP_SECONDS = 1.0


class Scheduler:
    """Starts jobs, restarts those that fail, and stops them.

    A failure is logged once, until the job fails in another way. No failure ends a job or the process.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stopping = threading.Event()
        self._threads: list[tuple[Job, threading.Thread]] = []

    def start(self, jobs: Iterable[Job], argument: object) -> None:
        """Start those of `jobs` that the settings ask for. Each is called with `argument`."""
        for job in jobs:
            if job.is_wanted(self._settings):
                thread = threading.Thread(
                    target=self._run, args=(job, argument), name=job.function, daemon=True
                )
                self._threads.append((job, thread))
                thread.start()

    def stop(self) -> None:
        """Tell every job to end at its next pause, and wait for them.

        A job that is stuck on the network or on a long write is left behind, unless it `must_finish`.
        """
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for job, thread in self._threads:
            thread.join(None if job.must_finish(self._settings) else max(deadline - time.monotonic(), 0))

    def _run(self, job: Job, argument: object) -> None:
        delay, last_reported = job.start_delay, None
        while not self._stopping.wait(delay):
            try:
                self._run_until_stopped(job, argument)
                return
            except Exception as error:
                if str(error) != last_reported and not self._stopping.is_set():
                    is_bug = not isinstance(error, TrinitasError | OSError)
                    name = job.function.partition(":")[2]
                    log.warning("The background job %s will be tried again: %s", name, error, exc_info=is_bug)
                delay, last_reported = job.retry_delay, str(error)

    def _run_until_stopped(self, job: Job, argument: object) -> None:
        module, _, name = job.function.partition(":")
        function = getattr(importlib.import_module(f"trinitas.{module}"), name)
        with contextlib.closing(function(argument)) as pauses:
            for seconds in pauses:
                if self._stopping.wait(seconds):
                    return
