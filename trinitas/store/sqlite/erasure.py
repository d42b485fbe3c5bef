"""Wipe what deleted memories leave behind.

`secure_delete` zeroes their rows, and the keyword index wipes the words of a few memories in place. Two
things can remain. After a large removal, words stay in the index until it is rewritten. And old pages stay in
the write-ahead log until it is emptied, which a reader can block. So a deletion records that an erasure is
owed, and whichever process can, finishes it.
"""

from typing import TYPE_CHECKING

from trinitas.errors import StoreError
from trinitas.store import meta
from trinitas.store.database import Transaction
from trinitas.store.sqlite import free_space

if TYPE_CHECKING:
    from trinitas.store.sqlite.database import SqliteDatabase

MERGE_PAGES = 2000
INDEX_BLOCK_BYTES = 4096
ROOM_FACTOR = 3
"""A rewrite needs room for a second copy of the index, and for both copies' pages in the log."""


def schedule(tx: Transaction) -> None:
    """Record that one more erasure is owed."""
    meta.put(tx, meta.ERASURES_OWED, meta.get(tx, meta.ERASURES_OWED) + 1)


def schedule_rewrite(tx: Transaction) -> None:
    """Record that the keyword index holds deleted words, so the next erasure must rewrite it."""
    meta.put(tx, meta.REWRITES_OWED, meta.get(tx, meta.REWRITES_OWED) + 1)


def is_rewrite_owed(tx: Transaction) -> bool:
    """Whether the keyword index still holds deleted words."""
    return meta.get(tx, meta.REWRITES_DONE) < meta.get(tx, meta.REWRITES_OWED)


def finish(database: "SqliteDatabase", timeout: float) -> None:
    """Carry out the erasures that are owed. Raise `StoreError` with the cause if some text must stay."""
    with database.read() as tx:
        erasures, rewrites = meta.get(tx, meta.ERASURES_OWED), meta.get(tx, meta.REWRITES_OWED)
        if meta.get(tx, meta.ERASURES_DONE) >= erasures:
            return
        needs_rewrite = is_rewrite_owed(tx)
    if needs_rewrite:
        _check_room(database)
        _rewrite_keyword_index(database)
        _record_progress(database, meta.REWRITES_DONE, rewrites)
    free_space.release(database)
    if not database.empty_log(timeout):
        raise StoreError("Another process is reading, so the last bytes go when it has finished.")
    _record_progress(database, meta.ERASURES_DONE, erasures)


def _check_room(database: "SqliteDatabase") -> None:
    """Raise if a rewrite would fill the disk."""
    import shutil  # slow to import, and no hook needs it

    with database.read() as tx:
        needed = ROOM_FACTOR * INDEX_BLOCK_BYTES * tx.value("SELECT count(*) FROM words_data")
    if shutil.disk_usage(database.path.parent).free < needed:
        raise StoreError(
            f"The disk of {database.path} is too full to wipe the keyword index. "
            f"The last bytes go once {needed // 10**6 + 1:,} MB are free."
        )


def _rewrite_keyword_index(database: "SqliteDatabase") -> None:
    """Do what FTS5's `optimize` does, in steps that other writers can come between."""
    with database.write(durable=False) as tx:
        # FTS5 would not rewrite an index that is one segment already. This row makes a second.
        tx.execute("INSERT OR REPLACE INTO words (rowid, terms) VALUES (0, '_')")
    pages = -MERGE_PAGES  # the sign starts a merge of every segment
    while True:
        with database.write(durable=False) as tx:
            before = tx.connection.total_changes()
            tx.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
            if tx.connection.total_changes() - before < 2:
                tx.execute("DELETE FROM words WHERE rowid = 0")
                return
        pages = MERGE_PAGES
        database.yield_to_writers()


def _record_progress(database: "SqliteDatabase", name: str, count: int) -> None:
    with database.write(durable=False) as tx:
        meta.put(tx, name, max(count, meta.get(tx, name)))
