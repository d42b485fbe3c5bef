"""Give the space of deleted memories back to the disk.

A file that was made with `auto_vacuum = INCREMENTAL` shrinks in short writes, and needs no room for that. A
file from formats 1 and 2 has to be rewritten once to become such a file, and writers wait meanwhile.
"""

import contextlib
from typing import TYPE_CHECKING

from trinitas.errors import StoreError

if TYPE_CHECKING:
    from trinitas.store.sqlite.database import SqliteDatabase

INCREMENTAL = 2
PAGES_IN_A_WRITE = 500
LEAST_FREE_SHARE = 0.1
"""Below this share of the file, free pages are left for the next memories."""
QUICK_REWRITE_BYTES = 64 * 2**20
"""A file that holds no more is rewritten unasked, since writers hardly notice."""
ROOM_FACTOR = 2
"""A rewrite needs room for a temporary copy, and for the same pages in the log."""


def release(database: "SqliteDatabase", *, may_take_long: bool = False) -> None:
    """Shrink the file if much of it is free. It does so on the disk once the log is emptied."""
    with database.read() as tx:
        pages, free = tx.value("PRAGMA page_count"), tx.value("PRAGMA freelist_count")
        used_bytes = (pages - free) * tx.value("PRAGMA page_size")
        is_incremental = tx.value("PRAGMA auto_vacuum") == INCREMENTAL
    if free < LEAST_FREE_SHARE * pages:
        return
    if is_incremental:
        for _ in range(0, free, PAGES_IN_A_WRITE):
            with database.write(durable=False) as tx:
                tx.rows(f"PRAGMA incremental_vacuum({PAGES_IN_A_WRITE})")
            database.yield_to_writers()
    elif may_take_long:
        _rewrite(database, used_bytes)
    elif used_bytes <= QUICK_REWRITE_BYTES:
        with contextlib.suppress(StoreError):  # nobody asked, and `reindex` will say what is in the way
            _rewrite(database, used_bytes)


def _rewrite(database: "SqliteDatabase", used_bytes: int) -> None:
    import shutil  # slow to import, and no hook needs it

    needed = ROOM_FACTOR * used_bytes
    if shutil.disk_usage(database.path.parent).free < needed:
        raise StoreError(f"{database.path} can shrink once {needed // 10**6 + 1:,} MB of its disk are free.")
    database.vacuum(in_memory=used_bytes <= QUICK_REWRITE_BYTES)
