"""The keyword index, as a B-tree with a row for each term of each passage.

PostgreSQL's own text search would not rank as SQLite's side does, and its GIN index knows neither how often a
passage has a term nor which passages are the newest. This B-tree gives both without reading the table.

In a row of `words`, every term has one space on each side.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trinitas.store import passages
from trinitas.store.database import Transaction
from trinitas.store.indexes import CURATED, KeywordEntry, KeywordIndex, NamespaceNumbers
from trinitas.store.postgres.values import numbers

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints


_ADD = f"""
    WITH given (passage, ns, terms) AS (
        SELECT * FROM unnest(?::bigint[], ?::integer[], ?::text[])
    ), added AS (INSERT INTO words SELECT * FROM given)
    INSERT INTO postings
    SELECT passage, ns, least(count(*), 32767), is_curated, term
    FROM (SELECT *, strpos(terms, ' {CURATED} ') > 0 AS is_curated FROM given) AS marked,
        LATERAL (SELECT part COLLATE "C" FROM string_to_table(terms, ' ') AS part) AS parts (term)
    WHERE term <> '' GROUP BY term, ns, passage, is_curated
"""
_REMOVE = f"""
    WITH RECURSIVE ids (id) AS (
        SELECT * FROM unnest(?::bigint[])
        UNION ALL
        SELECT (SELECT passage FROM words WHERE passage = id - {passages.STEP}) FROM ids WHERE id IS NOT NULL
    ), removed AS (DELETE FROM words WHERE passage = ANY(ARRAY(SELECT id FROM ids)) RETURNING *)
    DELETE FROM postings WHERE ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM postings WHERE (term, ns, passage) = (held.term, held.ns, held.passage))
        FROM (SELECT DISTINCT passage, ns, term FROM removed, string_to_table(terms, ' ') AS term) AS held
    ))
"""
_OCCURRENCES = """
    SELECT wanted.term, found.* FROM unnest(?::text[]) AS wanted (term), {scope}, LATERAL (
        SELECT string_agg(int8send(passage) || int8send(count), '') FROM (
            SELECT passage, count FROM postings WHERE term = wanted.term AND ns = number
            ORDER BY passage DESC LIMIT ?
        ) AS newest
    ) AS found (postings) WHERE postings IS NOT NULL
"""
_MATCHES = """
    SELECT string_agg(int8send(passage), '') FROM {scope}, LATERAL (
        SELECT passage FROM postings WHERE term = ? AND ns = number {conditions} ORDER BY passage DESC LIMIT ?
    ) AS newest
"""
_HAS_TERM = """
    AND EXISTS (SELECT FROM postings AS other WHERE (term, ns, passage) = (?, postings.ns, postings.passage))
"""
_HAS_PHRASE = "AND (SELECT strpos(terms, ?) > 0 FROM words WHERE passage = postings.passage)"
_TERMS_JOINED = 2
"""So many terms of a phrase, besides the first, are looked up before a passage's own terms are read."""


class PostgresKeywords(KeywordIndex):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._read: dict[tuple[str, str], tuple[int, list[Ints]]] = {}
        """What `occurrences` found for a term in some namespaces: its limit, and each namespace's ids."""

    def add(self, entries: Sequence[KeywordEntry]) -> None:
        self._read.clear()
        rows = [(entry.id, entry.ns, f" {entry.terms} ") for entry in entries]
        if rows:
            self._tx.execute_many(_ADD, [list(zip(*rows, strict=True))])

    def remove(self, keys: Sequence[int]) -> None:
        self._read.clear()
        self._tx.execute_many(_REMOVE, [(keys,)])

    def occurrences(self, terms: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "list[Ints]":
        import numpy as np

        if not terms:
            return []
        scope, values = _scope(namespaces)
        by_term: dict[str, list[Ints]] = {term: [] for term in terms}
        for term, joined in self._tx.rows(_OCCURRENCES.format(scope=scope), (terms, *values, limit)):
            by_term[term].append(numbers(joined).reshape(-1, 2))
        found: list[Ints] = []
        for term in terms:
            self._read[term, str(namespaces)] = limit, [postings[:, 0] for postings in by_term[term]]
            ids, counts = np.concatenate([numbers(None).reshape(0, 2), *by_term[term]])[::-1].T
            found.append(ids.repeat(counts))
        return found

    def newest_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> "Ints":
        import numpy as np

        # A term that has just turned out to be common need not be read again.
        limit_before, ids = self._read.get((" ".join(phrase), str(namespaces)), (-1, []))
        if limit <= limit_before:
            return np.concatenate([numbers(None), *(newest[:limit] for newest in ids)])
        return numbers(self._match(phrase, namespaces, limit))

    def keys_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        return _as_list(self._match(phrase, namespaces, limit))

    def curated_with(self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int) -> list[int]:
        return _as_list(self._match(phrase or [CURATED], namespaces, limit, "AND is_curated"))

    def term_counts(self, ids: Sequence[int], terms: Sequence[str]) -> list[list[int]]:
        query = """
            WITH held AS MATERIALIZED (
                SELECT id, (SELECT ns FROM words WHERE passage = id) FROM unnest(?::bigint[]) AS given (id)
            )
            SELECT ARRAY(
                SELECT coalesce(
                    (SELECT count FROM postings WHERE (term, ns, passage) = (wanted.term, held.ns, id)), 0
                ) FROM held
            ) FROM unnest(?::text[]) AS wanted (term)
        """
        return self._tx.column(query, (ids, terms))

    def terms_starting(self, prefix: str, namespaces: NamespaceNumbers, limit: int) -> list[str]:
        # Each step jumps to the next term. Other namespaces' terms lie between ours.
        scope, values = _scope(namespaces)
        query = f"""
            WITH RECURSIVE steps (term) AS (
                SELECT min(term) FROM postings WHERE term >= ?
                UNION ALL
                SELECT (SELECT min(term) FROM postings WHERE term > steps.term)
                FROM steps WHERE starts_with(term, ?)
            )
            SELECT term FROM (SELECT term FROM steps LIMIT ?) AS nearest
            WHERE starts_with(term, ?) AND (
                SELECT true FROM {scope},
                    LATERAL (SELECT FROM postings WHERE term = nearest.term AND ns = number LIMIT 1) AS one
                LIMIT 1
            ) LIMIT ?
        """
        return self._tx.column(query, (prefix, prefix, 20 * limit, prefix, *values, limit))

    def count_unindexed(self) -> int:
        query = """
            SELECT count(*) FROM memories
            WHERE NOT EXISTS (SELECT FROM catalog WHERE key = memories.key AND facts IS NOT NULL)
                OR NOT EXISTS (SELECT FROM words WHERE passage = memories.key)
        """
        return int(self._tx.value(query))

    def _match(
        self, phrase: Sequence[str], namespaces: NamespaceNumbers, limit: int, conditions: str = ""
    ) -> bytes:
        """The highest ids, joined, of the passages that have a phrase."""
        if not phrase:
            return b""
        scope, values = _scope(namespaces)
        first, *others = sorted(dict.fromkeys(phrase), key=len, reverse=True)  # long terms tend to be rare
        values.append(first)
        for term in others[:_TERMS_JOINED]:
            conditions += _HAS_TERM
            values.append(term)
        if len(phrase) > 1:
            conditions += _HAS_PHRASE
            values.append(f" {' '.join(phrase)} ")
        return self._tx.value(_MATCHES.format(scope=scope, conditions=conditions), (*values, limit)) or b""


def _scope(namespaces: NamespaceNumbers) -> tuple[str, list[object]]:
    """A table with the `number` of each of these namespaces, and its values."""
    if namespaces is None:
        return "(SELECT number::integer FROM namespaces) AS scope", []
    return "unnest(?::integer[]) AS scope (number)", [namespaces]


def _as_list(joined: bytes) -> list[int]:
    return [int.from_bytes(joined[start : start + 8], signed=True) for start in range(0, len(joined), 8)]
