"""Wipe what deleted memories leave behind.

`secure_delete` zeroes their rows, but their words stay in the keyword index until its segments are merged,
and old pages stay in the write-ahead log until it is emptied. A reader can block that last step. So a
deletion records that an erasure is owed, and whichever process can, finishes it.
"""

from trinitas.store import meta
from trinitas.store.database import Database, Transaction

MERGE_PAGES = 2000
PATIENCE_SECONDS = 0.5


def owe(tx: Transaction) -> None:
    meta.put(tx, "erasures_owed", meta.get(tx, "erasures_owed") + 1)


def finish(database: Database, patience: float = PATIENCE_SECONDS) -> bool:
    """False if a reader is still in the way after `patience` seconds."""
    with database.read() as tx:
        owed, merged, done = (meta.get(tx, f"erasures_{stage}") for stage in ("owed", "merged", "done"))
    if done >= owed:
        return True
    if merged < owed:
        _merge_words(database)
        _record(database, "erasures_merged", owed)
    if not database.empty_log(patience):
        return False
    _record(database, "erasures_done", owed)
    return True


def _merge_words(database: Database) -> None:
    """As FTS5's `optimize`, but in steps that other writers can come between."""
    pages = -MERGE_PAGES  # the sign starts a merge of every segment
    while True:
        with database.write(durable=False) as tx:
            before = tx.total_changes()
            tx.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
            if tx.total_changes() - before < 2:
                return
        pages = MERGE_PAGES
        database.give_way()


def _record(database: Database, name: str, count: int) -> None:
    with database.write(durable=False) as tx:
        meta.put(tx, name, max(count, meta.get(tx, name)))
