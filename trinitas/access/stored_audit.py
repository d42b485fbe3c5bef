"""The audit log of replicas, which is kept in the database.

A call does not wait for its line, or every read would need a write. Lines wait in RAM for a background job.
"""

import threading
from collections.abc import Iterator

from trinitas.memory.scoped_store import ScopedStore
from trinitas.settings import Settings
from trinitas.store import audit_lines

MOST_UNSAVED = 100_000


class UnsavedLines:
    """The lines that this process has yet to save."""

    def __init__(self) -> None:
        self.dropped = 0
        """How many found no room, because the database was away for too long."""
        self._lines: list[tuple[int, str]] = []
        self._saving = threading.Lock()

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, time_ms: int, line: str) -> None:
        """Queue a line."""
        if len(self._lines) < MOST_UNSAVED:
            self._lines.append((time_ms, line))
        else:
            self.dropped += 1

    def save(self, store: ScopedStore) -> None:
        """Save the lines that wait now. If that raises `StoreError`, they go on waiting."""
        with self._saving:
            lines = self._lines[:]
            if lines:
                with store.scoped(read_only=False).write(within=audit_lines.LOCK) as tx:
                    audit_lines.add(tx, lines)
                del self._lines[: len(lines)]


_by_database: dict[str, UnsavedLines] = {}


def unsaved(settings: Settings) -> UnsavedLines:
    """The lines that wait for the database of these settings."""
    return _by_database.setdefault(settings.db, UnsavedLines())


def lines_since(store: ScopedStore, time_ms: int) -> Iterator[str]:
    """The saved lines from a time on, oldest first."""
    seq = 0
    while True:
        with store.read() as tx:
            rows = audit_lines.after(tx, time_ms, seq)
        if not rows:
            return
        yield from (row[2] for row in rows)
        time_ms, seq, _ = rows[-1]
