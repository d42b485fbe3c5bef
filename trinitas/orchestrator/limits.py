"""How often a provider may be called, and how much all the calls may cost."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator

from trinitas.errors import ModelError

WINDOW_SECONDS = 60.0


class OverBudget(ModelError):
    """The next call could take the spending over its cap, so it was not made."""


class Pace:
    """At most so many calls in any minute, and none while the provider has asked for a pause."""

    def __init__(self, per_minute: int) -> None:
        self._starts: deque[float] = deque(maxlen=per_minute)
        self._paused_until = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        while True:
            with self._lock:
                is_full = self._starts and len(self._starts) == self._starts.maxlen
                opens = max(self._paused_until, self._starts[0] + WINDOW_SECONDS if is_full else 0)
                if (left := opens - time.monotonic()) <= 0:
                    self._starts.append(time.monotonic())
                    return
            time.sleep(left)

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)


class Spending:
    """A call first sets aside the most that it can cost, so calls in parallel cannot overshoot together."""

    def __init__(self, cap: float | None) -> None:
        self.cap = cap
        self.calls = self.input_tokens = self.output_tokens = 0
        self.dollars = 0.0
        self._set_aside: list[float] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def up_to(self, dollars: float) -> Iterator[None]:
        with self._changed:
            while self.cap is not None and self.dollars + sum(self._set_aside) + dollars > self.cap:
                if not self._set_aside:
                    raise OverBudget(
                        f"The next call may cost ${dollars:.4f}, and ${self.dollars:.4f} of the cap of "
                        f"${self.cap:g} is spent. Raise TRINITAS_ORCHESTRATOR_MAX_COST to go on."
                    )
                self._changed.wait()
            self._set_aside.append(dollars)
        try:
            yield
        finally:
            with self._changed:
                self._set_aside.remove(dollars)
                self._changed.notify_all()

    def add(self, input_tokens: int, output_tokens: int, dollars: float) -> None:
        with self._changed:
            self.calls += 1
            self.input_tokens += input_tokens
            self.output_tokens += output_tokens
            self.dollars += dollars

    def __str__(self) -> str:
        counts = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{self.calls} calls, {counts}, ${self.dollars:.4f}"
