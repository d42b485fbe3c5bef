"""The keyword index, in FTS5.

Each term is stored with its namespace's number, as in `refund_3`, so a search reads no other namespace's
postings. FTS5's own bm25() is not used: it would weigh a word by how common it is in every namespace, and it
costs several times as much for each posting.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trinitas.store.database import Transaction
from trinitas.store.indexes import KeywordEntry, KeywordIndex, NamespaceNumbers
from trinitas.store.sqlite import keyword_removal
from trinitas.store.sqlite.arrays import from_commas

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints

CURATED = "_curated"
"""A term that no text can give. Curated memories have it, so FTS5 can find just those."""


class Fts5Index(KeywordIndex):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def add(self, entries: Sequence[KeywordEntry]) -> None:
        rows = [
            (key, _in_namespace([*terms, CURATED] if is_curated else terms, ns))
            for key, ns, terms, is_curated in entries
        ]
        self._tx.execute_many("INSERT INTO words (rowid, terms) VALUES (?, ?)", rows)

    def remove(self, keys: Sequence[int]) -> None:
        keyword_removal.remove(self._tx, keys)

    def occurrences(self, term: str, namespaces: NamespaceNumbers, limit: int) -> "Ints":
        select = "SELECT group_concat(doc) FROM (SELECT doc FROM postings WHERE {} LIMIT ?)"
        if namespaces is None:
            in_any = (f"{term}_", f"{term}_:", limit)  # ":" sorts after every digit
            return from_commas(self._tx.value(select.format("term > ? AND term < ?"), in_any))
        parts = [self._tx.value(select.format("term = ?"), (f"{term}_{ns}", limit)) for ns in namespaces]
        return from_commas(",".join(filter(None, parts)))

    def newest_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "Ints":
        return from_commas(self._match([phrase], namespaces, limit))

    def curated_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        found = self._match([[CURATED], phrase] if phrase else [[CURATED]], namespaces, limit)
        return list(map(int, found.split(","))) if found else []

    def term_counts(self, keys: Sequence[int], terms: Sequence[str]) -> list[list[int]]:
        query = "SELECT rowid, ' ' || terms FROM words WHERE rowid IN ?"
        stored: dict[int, str] = dict(self._tx.rows(query, (keys,)))
        needles = [f" {term}_" for term in terms]
        return [[stored[key].count(needle) for key in keys] for needle in needles]

    def terms_starting(self, prefix: str, namespaces: NamespaceNumbers, limit: int) -> list[str]:
        query = "SELECT term FROM postings WHERE term >= ? AND term < ? LIMIT 1"
        found: list[str] = []
        start = prefix
        for _ in range(20 * limit):  # other namespaces' terms lie between ours
            stored = self._tx.value(query, (start, prefix + "\U0010ffff"))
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
        """The comma-separated keys of the newest memories that have every phrase."""
        if namespaces is None:
            namespaces = self._tx.column("SELECT number FROM namespaces")
        select = "SELECT group_concat(rowid) FROM (SELECT rowid FROM words(?) ORDER BY rowid DESC LIMIT ?)"
        parts = []
        for ns in namespaces:
            # A term holds no ASCII except letters and digits, so it cannot close its quotes.
            query = " ".join(f'"{_in_namespace(phrase, ns)}"' for phrase in phrases)
            parts.append(self._tx.value(select, (query, limit)))
        return ",".join(filter(None, parts))


def _in_namespace(terms: Sequence[str], ns: int) -> str:
    return f"_{ns} ".join([*terms, ""]).rstrip()
