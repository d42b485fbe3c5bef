"""Start transports together and stop them together: no new work, then a deadline for the work in flight."""

import contextlib
import signal
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any

import anyio
import anyio.abc

Service = Callable[[], Coroutine[Any, Any, None]]

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


class Lifetime:
    """Runs a server's services, and counts the work in flight so that a stop can wait for it."""

    def __init__(self, grace_seconds: float) -> None:
        self.stopping = False
        self._grace_seconds = grace_seconds
        self._waiting_for_work: set[anyio.CancelScope] = set()
        self._in_flight = 0
        self._everything = anyio.CancelScope()

    async def run(self, services: Iterable[Service]) -> None:
        """Run until `stop` was called, and the work in flight has finished or used up its grace."""
        with self._everything:
            async with anyio.create_task_group() as tasks:
                await tasks.start(self._stop_on_signal)
                for service in services:
                    tasks.start_soon(service)
                await anyio.sleep_forever()

    def stop(self) -> None:
        if not self.stopping:
            self.stopping = True
            self._everything.deadline = anyio.current_time() + self._grace_seconds
            for scope in self._waiting_for_work:
                scope.cancel()
            self._end_if_idle()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """A block that a stopping server waits for."""
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._end_if_idle()

    @contextlib.contextmanager
    def until_stopping(self) -> Iterator[anyio.CancelScope]:
        """A block that waits for new work, and is left when the server stops."""
        with anyio.CancelScope() as scope:
            if self.stopping:
                scope.cancel()
            self._waiting_for_work.add(scope)
            try:
                yield scope
            finally:
                self._waiting_for_work.discard(scope)

    def _end_if_idle(self) -> None:
        if self.stopping and not self._in_flight:
            self._everything.cancel()

    async def _stop_on_signal(self, task_status: anyio.abc.TaskStatus[None]) -> None:
        with contextlib.ExitStack() as stack:
            try:
                signals = stack.enter_context(anyio.open_signal_receiver(*_STOP_SIGNALS))
            except NotImplementedError:  # Windows, where Ctrl+C raises KeyboardInterrupt instead
                task_status.started()
                return
            task_status.started()
            async for _ in signals:
                if self.stopping:  # asked twice
                    self._everything.cancel()
                self.stop()
