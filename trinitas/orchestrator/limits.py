"""How often a provider may be called, and how much all the calls may cost."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from trinitas.errors import ModelError

WINDOW_SECONDS = 60.0


class OverBudget(ModelError):
    """The next call could take the spending over its cap, so it was not made."""


class RateLimiter:
    """Allows `per_minute` calls in any minute (0 for no limit), and none during a pause."""

    def __init__(self, per_minute: int) -> None:
        self._starts: deque[float] = deque(maxlen=per_minute)
        self._paused_until = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Block until a call may start, and count it."""
        while True:
            with self._lock:
                delay = self._next_start() - time.monotonic()
                if delay <= 0:
                    self._starts.append(time.monotonic())
                    return
            time.sleep(delay)

    def pause(self, seconds: float) -> None:
        """Hold back all calls for a time, as a provider's Retry-After header asks."""
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _next_start(self) -> float:
        if self._starts and len(self._starts) == self._starts.maxlen:
            return max(self._paused_until, self._starts[0] + WINDOW_SECONDS)
        return self._paused_until


class Spending:
    """The calls, tokens and dollars used so far, and the caps on dollars and on attempts."""

    def __init__(self, cap: float | None, max_attempts: int | None = None) -> None:
        self.cap = cap
        self.max_attempts = max_attempts
        self.attempts = 0
        """The calls that were started. An agent that fails may still have used up some of a subscription."""
        self.on_change: Callable[[], None] = lambda: None
        """Is called before each attempt and after each cost, so that the totals can be saved."""
        self.calls = self.input_tokens = self.output_tokens = 0
        self.dollars = 0.0
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def up_to(self, dollars: float) -> Iterator[None]:
        """Reserve the most that a call can cost, so that parallel calls cannot exceed the cap together.

        If that does not fit, wait for other calls to end. Raises `OverBudget` if it still does not.
        """
        with self._changed:
            while self.cap is not None and self.dollars + sum(self._reserved) + dollars > self.cap:
                if not self._reserved:
                    raise OverBudget(
                        f"The next call may cost ${dollars:.4f}, and ${self.dollars:.4f} of the cap of "
                        f"${self.cap:g} is spent. Raise TRINITAS_ORCHESTRATOR_MAX_COST to go on."
                    )
                self._changed.wait()
            if self.max_attempts is not None and self.attempts >= self.max_attempts:
                raise OverBudget(
                    f"The agent has been run {self.attempts} times, which is the limit. Raise "
                    "TRINITAS_ORCHESTRATOR_AGENT_CALLS to go on."
                )
            self.attempts += 1
            self._reserved.append(dollars)
        try:
            self.on_change()
            yield
        finally:
            with self._changed:
                self._reserved.remove(dollars)
                self._changed.notify_all()

    def add(self, input_tokens: int, output_tokens: int, dollars: float) -> None:
        """Record one finished call."""
        with self._changed:
            self.calls += 1
            self.input_tokens += input_tokens
            self.output_tokens += output_tokens
            self.dollars += dollars
        self.on_change()

    def __str__(self) -> str:
        counts = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        return f"{self.calls} call{'s' * (self.calls != 1)}, {counts}, ${self.dollars:.4f}"
