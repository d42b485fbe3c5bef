"""Start agents' programs, and end them when whatever needed them stops."""

import contextlib
import subprocess
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE

from trinitas.orchestrator.completions import AttemptFailed

STOP_SECONDS = 2.0
_ALL: "weakref.WeakSet[Processes]" = weakref.WeakSet()


class Processes:
    """The programs that one agent has running, on any thread. None outlives `close`."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._is_closed = False
        _ALL.add(self)

    @contextlib.contextmanager
    def start(
        self, command: list[str], folder: Path, env: dict[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start a program, and end it with the block. Raise `AttemptFailed` if it cannot start."""
        with self._lock:
            if self._is_closed:
                raise AttemptFailed("it was stopped", retryable=False)
            try:
                process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=folder, env=env)
            except OSError as error:
                raise AttemptFailed(f"it could not be started: {error}", retryable=False) from None
            self._running.add(process)
        with process:
            try:
                yield process
            finally:
                _stop(process)
                with self._lock:
                    self._running.discard(process)

    def close(self) -> None:
        """End the programs, and start no more."""
        with self._lock:
            self._is_closed = True
            running = list(self._running)
        for process in running:
            _stop(process)


def close_all() -> None:
    """End every agent's programs. A server does so as it exits, since it waits for no background job."""
    for processes in list(_ALL):
        processes.close()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End a process that is still running. A launcher passes the first signal on to the real program."""
    if process.poll() is None:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
