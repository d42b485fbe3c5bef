"""What takes the room, in the database and beside it, and how to get it back."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from trinitas.access import audit
from trinitas.memory.scoped_store import ScopedStore
from trinitas.settings import Settings
from trinitas.store import backups, totals

LEAST_BYTES = 50_000
"""What is smaller gets no line."""

_LINES = {
    "talk": ("turns and commands", "`trinitas cleanup --days 90` shows what could go"),
    "work": ("digests, fixes, edits and commits", ""),
    "notes": ("notes, lessons and documents", ""),
    "indexes": ("indexes", "shrink with the memories"),
    "vectors": ("vectors", "shrink with the memories"),
    "history": ("earlier versions", ""),
    "sync": ("records of sync", ""),
    "unused": ("unused space in the database", "is used again, or freed by `trinitas reindex`"),
    "backups": ("backups", "TRINITAS_BACKUPS sets how many daily ones; any may be deleted"),
    "upgrade_copies": ("copies from before an upgrade", "the .bak files beside the database may be deleted"),
    "logs": ("logs and sessions' state", "are cleared as they age"),
    "spool": ("events that wait to be stored", "`trinitas doctor` says why"),
}
"""For each kind of thing: what it is called, and how it goes."""


def measure(store: ScopedStore) -> dict[str, int]:
    """Return the bytes that each kind of thing takes on this machine, or in its PostgreSQL database."""
    settings, live = store.settings, store.settings.db_path
    with store.read() as tx:
        sizes = totals.room(tx)
    spooled = set(settings.hooks_folder.glob("spool-*/*"))
    sizes["logs"] += _bytes_of({*audit.files(settings).values(), *settings.hooks_folder.rglob("*")} - spooled)
    return sizes | {
        "backups": _bytes_of(backups.usual_folder(settings).rglob("*")),
        "upgrade_copies": _bytes_of(backups.of_migrations(live)),
        "spool": _bytes_of(spooled),
    }


def described(sizes: dict[str, int], settings: Settings) -> Iterator[str]:
    """Yield a line for the whole, and one for each kind that takes room worth naming, the largest first."""
    yield f"\n{_megabytes(sum(sizes.values()))}  in all"
    for kind in sorted(sizes, key=sizes.__getitem__, reverse=True):
        name, advice = _LINES[kind]
        if kind == "talk" and settings.turn_retention_days:
            advice = f"expire after {settings.turn_retention_days:g} days"
        if sizes[kind] >= LEAST_BYTES:
            yield f"{_megabytes(sizes[kind])}  {name:<35}{advice}".rstrip()
    if settings.uses_postgres:
        yield "PostgreSQL uses freed space again. Only VACUUM FULL gives it back to the disk."


def _megabytes(size: int) -> str:
    return f"{size / 10**6:>8,.1f} MB"


def _bytes_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with contextlib.suppress(OSError):  # it may just have gone
            total += path.stat().st_size if path.is_file() else 0
    return total
