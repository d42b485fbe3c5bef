"""Take memories out of FTS5 so that none of their words stays in the file.

FTS5's `secure-delete` option wipes a row's words in place, which touches only their pages. For many words it
is cheaper to turn the option off and rewrite the whole index later.
"""

from collections.abc import Sequence

from trinitas.store import passages
from trinitas.store.database import LAST_CHARACTER, Transaction
from trinitas.store.sqlite import erasure

MOST_MEMORIES_IN_PLACE = 50
MOST_TERMS_IN_PLACE = 2000
HARMLESS_PREFIX_BYTES = 3

# This asks the index itself, since the backups of older formats have no table of passages.
_ROWS_OF_MEMORIES = f"""
    WITH RECURSIVE held (id) AS (
        SELECT value FROM json_each(?)
        UNION ALL
        SELECT words.rowid FROM held JOIN words ON words.rowid = id - {passages.STEP}
    ) SELECT id FROM held ORDER BY id
"""
# For each term and each segment, the page keys on either side of the term. A key starts with "0".
_PAGE_KEYS_BESIDE = """
    WITH RECURSIVE segments (id) AS (
        SELECT min(segid) FROM words_idx
        UNION ALL
        SELECT (SELECT min(segid) FROM words_idx WHERE segid > id) FROM segments WHERE id IS NOT NULL
    ), wanted (term) AS (SELECT CAST('0' || value AS BLOB) FROM json_each(?))
    SELECT term,
        (SELECT max(page.term) FROM words_idx AS page WHERE segid = id AND page.term <= wanted.term),
        (SELECT min(page.term) FROM words_idx AS page WHERE segid = id AND page.term > wanted.term)
    FROM segments CROSS JOIN wanted WHERE id IS NOT NULL
"""


def remove(tx: Transaction, keys: Sequence[int]) -> None:
    """Delete memories' rows from the index, and schedule a rewrite if any of their words may remain."""
    ids = tx.column(_ROWS_OF_MEMORIES, (keys,))
    terms = _terms_if_few(tx, ids) if len(keys) <= MOST_MEMORIES_IN_PLACE else None
    if terms is None:
        _set_secure_delete(tx, False)
        _delete(tx, ids)
        _set_secure_delete(tx, True)
    else:
        _delete(tx, ids)
    # While a rewrite is owed, that search would wade through all the deleted rows, and spare nothing.
    if terms is None or erasure.is_rewrite_owed(tx) or _is_left_in_page_keys(tx, terms):
        erasure.schedule_rewrite(tx)


def _terms_if_few(tx: Transaction, ids: Sequence[int]) -> list[str] | None:
    """The distinct terms of these rows, or None if they are too many to wipe in place."""
    terms: set[str] = set()
    for id in ids:
        terms.update((tx.value("SELECT terms FROM words WHERE rowid = ?", (id,)) or "").split())
        if len(terms) > MOST_TERMS_IN_PLACE:
            return None
    return list(terms)


def _delete(tx: Transaction, ids: Sequence[int]) -> None:
    tx.execute_many("DELETE FROM words WHERE rowid = ?", [(id,) for id in ids])


def _set_secure_delete(tx: Transaction, is_on: bool) -> None:
    tx.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', ?)", (int(is_on),))


def _is_left_in_page_keys(tx: Transaction, terms: list[str]) -> bool:
    """Whether the start of a deleted term survives in the table by which FTS5 finds its pages.

    `secure-delete` does not touch that table. A page's key is what its first term shares with the term before
    it, plus one byte. So a key tells nothing as long as some remaining term has that shared part.
    """
    suspects = set()
    for term, *page_keys in tx.rows(_PAGE_KEYS_BESIDE, (terms,)):
        for page_key in filter(None, page_keys):
            shared = _common_start(term, page_key[:-1])[1:]
            if len(shared) > HARMLESS_PREFIX_BYTES:
                suspects.add(shared.decode(errors="ignore"))
    query = "SELECT 1 FROM postings WHERE term >= ? AND term < ? LIMIT 1"
    return not all(tx.value(query, (prefix, prefix + LAST_CHARACTER)) for prefix in suspects)


def _common_start(one: bytes, other: bytes) -> bytes:
    while not one.startswith(other):
        other = other[:-1]
    return other
