"""Vectors in PostgreSQL, where pgvector finds the nearest sketches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trinitas.store.indexes import Codes, NamespaceNumbers, Nearest, SearchedVectors, StoredVectors
from trinitas.store.postgres import graphs
from trinitas.store.postgres.values import numbers

if TYPE_CHECKING:
    from trinitas.store.indexes import Ints
    from trinitas.store.postgres.transaction import PostgresTransaction

DELETE_BATCH = 10_000
MOST_SEARCHED_APART = 8
"""So many namespaces get a statement each, which can use their graphs. More are scanned together."""

_PUT = """
    WITH added AS (INSERT INTO vectors VALUES (?, ?, ?) RETURNING key, model)
    INSERT INTO sketches
    SELECT key, model, ns, passage, is_turn, bits
    FROM added JOIN catalog USING (key), unnest(?::varbit[]) WITH ORDINALITY AS passages (bits, passage)
    WHERE facts IS NOT NULL
"""
_NEAREST = """
    SELECT string_agg(int8send(key << 16 | distance::bigint), '') FROM (
        SELECT key, bits::bit({width}) <~> ?::varbit::bit({width}) AS distance FROM sketches
        WHERE {condition} ORDER BY distance LIMIT {count:d}
    ) AS nearest
"""


class PostgresVectors(SearchedVectors):
    def __init__(self, tx: "PostgresTransaction") -> None:
        self._tx = tx

    def put_stored(self, vectors: StoredVectors) -> None:
        sketches = list(map(_bit_string, vectors.sketches()))
        self._tx.execute_many(_PUT, [(vectors.key, vectors.model, vectors.codes, sketches)])

    def remove(self, key: int) -> None:
        self._tx.execute_many("DELETE FROM vectors WHERE key = ?", [(key,)])

    def remove_some(self, keep_model: int | None) -> bool:
        some = "SELECT ctid FROM vectors WHERE model IS DISTINCT FROM ? LIMIT ?"
        delete = f"DELETE FROM vectors WHERE ctid = ANY(ARRAY({some}))"
        return self._tx.execute(delete, (keep_model, DELETE_BATCH)) < DELETE_BATCH

    def codes(self, model: int, dimensions: int, keys: Sequence[int]) -> Codes:
        import numpy as np

        query = """
            SELECT string_agg(int8send(place - 1), ''), string_agg(int8send(length(codes)), ''),
                string_agg(codes, '')
            FROM unnest(?::bigint[]) WITH ORDINALITY AS wanted (key, place),
                LATERAL (SELECT codes FROM vectors WHERE key = wanted.key AND model = ? LIMIT 1) AS found
        """
        ((owners, sizes, joined),) = self._tx.rows(query, (keys, model)) if keys else [(None, None, None)]
        matrix = np.frombuffer(joined or b"", np.int8).reshape(-1, dimensions)
        return Codes(numbers(owners), numbers(sizes) // dimensions, matrix)

    def stored(self, keys: Sequence[int]) -> list[StoredVectors]:
        # The first four bytes that varbit_send gives are the length.
        query = """
            SELECT key, model, codes, passages.* FROM vectors, LATERAL (
                SELECT count(*), string_agg(substr(varbit_send(bits), 5), '' ORDER BY passage) FROM sketches
                WHERE key = vectors.key AND model = vectors.model
            ) AS passages WHERE key IN ? AND count > 0 ORDER BY key, model
        """
        return [StoredVectors(*row) for row in self._tx.rows(query, (keys,))]

    def nearest_in(
        self, model: int, bits: "Ints", namespaces: NamespaceNumbers, is_turn: bool, count: int
    ) -> Nearest:
        if namespaces is None:
            namespaces = self._tx.column("SELECT number FROM namespaces")
        if len(namespaces) <= MOST_SEARCHED_APART:
            return self._nearest(bits, count, [graphs.condition(model, ns, is_turn) for ns in namespaces])
        condition = "model = ? AND ns IN ? AND is_turn = ?::integer::boolean"
        return self._nearest(bits, count, [condition], model, namespaces, is_turn)

    def nearest_among(self, model: int, bits: "Ints", keys: Sequence[int], count: int) -> Nearest:
        return self._nearest(bits, count, ["model = ? AND key IN ?"], model, keys)

    def _nearest(self, bits: "Ints", count: int, conditions: list[str], *values: object) -> Nearest:
        """The nearest sketches that meet any of these conditions, each of which gets a statement."""
        # One walk through a graph that is wide enough costs less than two narrow ones.
        self._tx.queue("SELECT set_config('hnsw.ef_search', ?, true)", (str(min(max(count, 200), 1000)),))
        queries = [_NEAREST.format(width=8 * bits.nbytes, condition=one, count=count) for one in conditions]
        values = (_bit_string(bits.tobytes()), *values)
        results = self._tx.rows_of_each(*((query, values) for query in queries))
        return _nearest_first(b"".join(joined or b"" for ((joined,),) in results), count)


def _bit_string(bits: bytes) -> str:
    return f"x{bits.hex()}"


def _nearest_first(joined: bytes, count: int) -> Nearest:
    import numpy as np

    found = numbers(joined)
    keys, distances = found >> 16, found & 0xFFFF
    order = np.lexsort((keys, distances))[:count]
    return Nearest(keys[order], distances[order])
