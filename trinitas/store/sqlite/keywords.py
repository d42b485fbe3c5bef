"""The keyword index, in FTS5, with a row for each passage.

Each term is stored with its namespace's number, as in `refund_3`, so a search reads no other namespace's
postings. FTS5's own bm25() is not used: it would weigh a word by how common it is in every namespace, and it
costs several times as much for each posting.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trinitas.store.database import LAST_CHARACTER, Transaction
from trinitas.store.indexes import CURATED, KeywordEntry, KeywordIndex, NamespaceNumbers
from trinitas.store.sqlite import keyword_removal
from trinitas.store.sqlite.arrays import from_commas

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints


class Fts5Index(KeywordIndex):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def add(self, entries: Sequence[KeywordEntry]) -> None:
        # FTS5 writes a segment whenever a row's id is lower than the last.
        rows = ((entry.id, _in_namespace(entry.terms, entry.ns)) for entry in sorted(entries))
        self._tx.execute_many("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)

    def remove(self, keys: Sequence[int]) -> None:
        keyword_removal.remove(self._tx, keys)

    def occurrences(self, terms: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "list[Ints]":
        select = """
            SELECT (SELECT group_concat(doc) FROM (SELECT doc FROM postings WHERE {} LIMIT ?))
            FROM json_each(?) AS wanted
        """
        if namespaces is None:
            in_any = "term > wanted.value || '_' AND term < wanted.value || '_:'"  # ":" follows the digits
            return list(map(from_commas, self._tx.column(select.format(in_any), (limit, terms))))
        stored = [f"{term}_{ns}" for term in terms for ns in namespaces]
        found = iter(self._tx.column(select.format("term = wanted.value"), (limit, stored)))
        by_term = ([next(found) for _ in namespaces] for _ in terms)
        return [from_commas(",".join(filter(None, parts))) for parts in by_term]

    def newest_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "Ints":
        return from_commas(self._match([phrase], namespaces, limit))

    def keys_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        return _as_list(self._match([phrase], namespaces, limit))

    def curated_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        phrases: list[Sequence[str]] = [[CURATED], phrase] if phrase else [[CURATED]]
        return _as_list(self._match(phrases, namespaces, limit))

    def term_counts(self, ids: Sequence[int], terms: Sequence[str]) -> list[list[int]]:
        query = "SELECT id, ' ' || c0 FROM words_content WHERE id IN ?"  # several times quicker than `words`
        stored: dict[int, str] = dict(self._tx.rows(query, (ids,)))
        rows = [stored.get(id, "") for id in ids]
        needles = [f" {term}_" for term in terms]
        return [[row.count(needle) for row in rows] for needle in needles]

    def terms_starting(self, prefix: str, namespaces: NamespaceNumbers, limit: int) -> list[str]:
        query = "SELECT term FROM postings WHERE term >= ? AND term < ? LIMIT 1"
        found: list[str] = []
        start = prefix
        for _ in range(20 * limit):  # other namespaces' terms lie between ours
            stored = self._tx.value(query, (start, prefix + LAST_CHARACTER))
            if not stored or len(found) == limit:
                break
            term, _, ns = stored.rpartition("_")
            if (namespaces is None or int(ns) in namespaces) and term not in found:
                found.append(term)
            start = f"{stored} "
        return found

    def count_unindexed(self) -> int:
        query = """
            SELECT count(*) FROM memories
            WHERE key NOT IN (SELECT key FROM catalog) OR key NOT IN (SELECT rowid FROM words)
        """
        return int(self._tx.value(query))

    def _match(self, phrases: Sequence[Sequence[str]], namespaces: NamespaceNumbers, limit: int) -> str:
        """The comma-separated highest ids of the passages that have every phrase."""
        if namespaces is None:
            namespaces = self._tx.column("SELECT number FROM namespaces")
        select = "SELECT group_concat(rowid) FROM (SELECT rowid FROM words(?) ORDER BY rowid DESC LIMIT ?)"
        parts = []
        for ns in namespaces:
            # A term holds no ASCII except letters and digits, so it cannot close its quotes.
            stored = (_in_namespace(" ".join(phrase), ns) for phrase in phrases)
            query = " ".join(f'"{text}"' for text in stored)
            parts.append(self._tx.value(select, (query, limit)))
        return ",".join(filter(None, parts))


def _as_list(joined: str) -> list[int]:
    return list(map(int, joined.split(","))) if joined else []


def _in_namespace(terms: str, ns: int) -> str:
    """Add a namespace's number to each of these terms, which are joined by spaces."""
    return f"{terms} ".replace(" ", f"_{ns} ").rstrip() if terms else ""
