"""Start agents' programs, and end them when whatever needed them stops."""

import contextlib
import functools
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from trinitas.orchestrator.completions import AttemptFailed

if sys.platform == "win32":
    from trinitas.orchestrator.agents import windows_jobs

STOP_SECONDS = 2.0
_ALL: "weakref.WeakSet[Processes]" = weakref.WeakSet()


class Processes:
    """The programs that one agent has running, on any thread. None outlives `close`."""

    def __init__(self) -> None:
        self._running: dict[subprocess.Popen[bytes], Callable[[], None]] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        _ALL.add(self)

    @contextlib.contextmanager
    def start(
        self, command: list[str], folder: Path, env: dict[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a program, and end it with the block. Raise `AttemptFailed` if it cannot start."""
        with _process_group() as (start_in_group, end_group):
            with self._lock:
                if self._is_closed:
                    raise AttemptFailed("it was stopped", retryable=False)
                try:
                    process = start_in_group(
                        command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=folder, env=env
                    )
                except OSError as error:
                    raise AttemptFailed(f"it could not be started: {error}", retryable=False) from None
                self._running[process] = end_group
            with process:
                try:
                    yield process
                finally:
                    _stop(process)
                    end_group()  # on Windows, the pipes cannot be closed while a child of it holds them
                    with self._lock:
                        del self._running[process]

    def close(self) -> None:
        """End the programs, and start no more."""
        with self._lock:
            self._is_closed = True
            running = dict(self._running)
        for process, end_group in running.items():
            _stop(process)
            end_group()


def close_all() -> None:
    """End every agent's programs. A server does so as it exits, since it waits for no background job."""
    for processes in list(_ALL):
        processes.close()


@contextlib.contextmanager
def _process_group() -> Iterator[tuple[Callable[..., subprocess.Popen[bytes]], Callable[[], None]]]:
    """Yield a `Popen` for a new process group, and a function that kills the group, as the block's end does.

    Its leader waits for the end of a pipe from this process, which comes even if this process is killed.
    """
    if sys.platform == "win32":
        with contextlib.closing(windows_jobs.Job()) as job:
            yield job.start, job.close
        return
    command = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0) as leader:
        assert leader.stdin
        start: Callable[..., Any] = functools.partial(subprocess.Popen, process_group=leader.pid)
        yield start, leader.stdin.close


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End a process that is still running. A launcher passes the first signal on to the real program."""
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
