"""The keyword and tag indexes.

FTS5 keeps the postings and `search` scores them. Its own bm25() would weigh a word by how common it is in
every namespace, and costs several times as much for each posting.
"""

import functools
from collections.abc import Sequence

import apsw

from trinitas.store.database import Transaction

CURATED = "_curated"
"""A term that no text can give. Memories that are not raw talk have it, so FTS5 can find just those."""

Namespaces = Sequence[int] | None


@functools.cache
def _porter() -> apsw.FTS5Tokenizer:
    return apsw.Connection(":memory:").fts5_tokenizer("porter", ["ascii"])


def stem(word: str) -> str:
    """SQLite's Porter stem of one word in lower-case ASCII."""
    (token,) = _porter()(word.encode(), apsw.FTS5_TOKENIZE_DOCUMENT, None)
    return str(token[-1])


def put(tx: Transaction, entries: Sequence[tuple[int, int, Sequence[str], Sequence[str]]]) -> None:
    """Each entry is a memory's key, its namespace's number, its terms and its tags."""
    rows = [(key, _in_namespace(terms, ns)) for key, ns, terms, _ in entries]
    tx.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)
    if tagged := [(tag.casefold(), key) for key, _, _, tags in entries for tag in tags]:
        tx.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", tagged)


def remove(tx: Transaction, key: int) -> None:
    tx.execute("DELETE FROM words WHERE rowid = ?; DELETE FROM tags WHERE key = ?", (key, key))


def occurrences(tx: Transaction, term: str, namespaces: Namespaces, limit: int) -> str:
    """Comma-separated keys, one for each time that a memory has the term. The oldest come first."""
    select = "SELECT group_concat(doc) FROM (SELECT doc FROM postings WHERE {} LIMIT ?)"
    if namespaces is None:
        return tx.execute(select.format("term > ? AND term < ?"), (f"{term}_", f"{term}_:", limit)).get or ""
    parts = (tx.execute(select.format("term = ?"), (f"{term}_{ns}", limit)).get for ns in namespaces)
    return ",".join(filter(None, parts))


def newest_holding(tx: Transaction, terms: Sequence[str], namespaces: Namespaces, limit: int) -> str:
    """Comma-separated keys of the memories that have these terms side by side."""
    return _newest_with(tx, [terms], namespaces, limit)


def curated_holding(tx: Transaction, terms: Sequence[str], namespaces: Namespaces, limit: int) -> list[int]:
    found = _newest_with(tx, [[CURATED], terms] if terms else [[CURATED]], namespaces, limit)
    return list(map(int, found.split(","))) if found else []


def _newest_with(
    tx: Transaction, phrases: Sequence[Sequence[str]], namespaces: Namespaces, limit: int
) -> str:
    if namespaces is None:
        namespaces = [number for (number,) in tx.execute("SELECT number FROM namespaces")]
    select = "SELECT group_concat(rowid) FROM (SELECT rowid FROM words(?) ORDER BY rowid DESC LIMIT ?)"
    # A term holds no ASCII but letters and digits, so it cannot close its quotes.
    queries = (" ".join(f'"{_in_namespace(terms, ns)}"' for terms in phrases) for ns in namespaces)
    return ",".join(filter(None, (tx.execute(select, (query, limit)).get for query in queries)))


def starting_with(tx: Transaction, prefix: str, namespaces: Namespaces, limit: int) -> list[str]:
    """Terms in use, in the order of the alphabet."""
    found: list[str] = []
    query, after = "SELECT term FROM postings WHERE term >= ? AND term < ? LIMIT 1", prefix
    for _ in range(20 * limit):
        if len(found) == limit or not (entry := tx.execute(query, (after, prefix + "\U0010ffff")).get):
            break
        term, _, number = entry.rpartition("_")
        if (namespaces is None or int(number) in namespaces) and term not in found:
            found.append(term)
        after = f"{entry} "
    return found


def terms_of(tx: Transaction, keys: Sequence[int]) -> dict[int, str]:
    """Each memory's terms, in a form for `count_in`."""
    query = "SELECT rowid, ' ' || terms FROM words WHERE rowid IN (SELECT value FROM json_each(?))"
    return dict(tx.execute(query, (str(list(keys)),)))


def count_in(terms: str, term: str) -> int:
    return terms.count(f" {term}_")


def _in_namespace(terms: Sequence[str], ns: int) -> str:
    return f"_{ns} ".join([*terms, ""]).rstrip()
