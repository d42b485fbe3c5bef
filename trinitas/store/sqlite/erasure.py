"""Wipe what deleted memories leave behind.

`secure_delete` zeroes their rows, but their words stay in the keyword index until its segments are merged,
and old pages stay in the write-ahead log until it is emptied. A reader can block that last step. So a
deletion records that an erasure is owed, and whichever process can, finishes it.
"""

from typing import TYPE_CHECKING

from trinitas.store import meta
from trinitas.store.database import Transaction

if TYPE_CHECKING:
    from trinitas.store.sqlite.database import SqliteDatabase

MERGE_PAGES = 2000


def schedule(tx: Transaction) -> None:
    """Record that one more erasure is owed."""
    meta.put(tx, "erasures_owed", meta.get(tx, "erasures_owed") + 1)


def finish(database: "SqliteDatabase", timeout: float) -> bool:
    """Carry out the erasures that are owed. Return False if a reader is still in the way after `timeout`."""
    with database.read() as tx:
        owed, merged, done = (meta.get(tx, f"erasures_{stage}") for stage in ("owed", "merged", "done"))
    if done >= owed:
        return True
    if merged < owed:
        _merge_keyword_segments(database)
        _record_progress(database, "erasures_merged", owed)
    if not database.empty_log(timeout):
        return False
    _record_progress(database, "erasures_done", owed)
    return True


def _merge_keyword_segments(database: "SqliteDatabase") -> None:
    """Do what FTS5's `optimize` does, in steps that other writers can come between."""
    pages = -MERGE_PAGES  # the sign starts a merge of every segment
    while True:
        with database.write(durable=False) as tx:
            before = tx.connection.total_changes()
            tx.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
            if tx.connection.total_changes() - before < 2:
                return
        pages = MERGE_PAGES
        database.yield_to_writers()


def _record_progress(database: "SqliteDatabase", stage: str, count: int) -> None:
    with database.write(durable=False) as tx:
        meta.put(tx, stage, max(count, meta.get(tx, stage)))
