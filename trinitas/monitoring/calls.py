"""Count and log this process's tool calls. It is on every call's path, so it imports no library."""

import bisect
import copy
import logging
import threading
from collections import Counter, defaultdict

log = logging.getLogger(__name__)

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class ToolTotals:
    """The calls of one tool."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.buckets = [0] * (len(BUCKET_SECONDS) + 1)
        """How many took up to each of `BUCKET_SECONDS` and no less, and how many took longer."""
        self.seconds = 0.0


_totals: dict[str, ToolTotals] = defaultdict(ToolTotals)
_lock = threading.Lock()


def record(tool: str, transport: str, outcome: str, seconds: float) -> None:
    """Count a finished call, and log it at the level `info`."""
    with _lock:
        totals = _totals[tool]
        totals.outcomes[outcome] += 1
        totals.buckets[bisect.bisect_left(BUCKET_SECONDS, seconds)] += 1
        totals.seconds += seconds
    if log.isEnabledFor(logging.INFO):
        fields = {"tool": tool, "transport": transport, "outcome": outcome, "ms": round(seconds * 1000, 1)}
        log.info("%s: %s in %s ms", tool, outcome, fields["ms"], extra={"fields": fields})


def totals() -> dict[str, ToolTotals]:
    """A copy of the totals so far, by tool."""
    with _lock:
        return copy.deepcopy(dict(_totals))
