"""Vectors as blobs. `schema.sql` describes the two tables."""

from collections.abc import Iterator, Sequence

from trinitas.store.database import Transaction
from trinitas.store.indexes import Codes, ScannedVectors, SketchChunk, StoredVectors
from trinitas.store.sqlite.arrays import CHUNK_ROWS, from_commas


class SqliteVectors(ScannedVectors):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def put_stored(self, vectors: StoredVectors) -> None:
        key, model = vectors.key, vectors.model
        insert = "INSERT INTO vectors (key, model, codes) VALUES (?, ?, ?)"
        seq = self._tx.insert(insert, (key, model, vectors.codes), "seq")
        keyed_bits = b"".join(key.to_bytes(8, "little") + row for row in vectors.sketches())
        self._tx.execute("INSERT INTO sketches VALUES (?, ?, ?)", (seq, model, keyed_bits))

    def remove(self, key: int) -> None:
        self._tx.execute("DELETE FROM vectors WHERE key = ?", (key,))

    def remove_some(self, keep_model: int | None) -> bool:
        delete = "DELETE FROM vectors WHERE seq IN (SELECT seq FROM vectors WHERE model IS NOT ? LIMIT ?)"
        return self._tx.execute(delete, (keep_model, CHUNK_ROWS)) < CHUNK_ROWS

    def head(self) -> int:
        return int(self._tx.value("SELECT max(seq) FROM sketches") or 0)

    def sketches(self, model: int, words: int, after: int, through: int) -> Iterator[SketchChunk]:
        import numpy as np

        query = """
            SELECT CAST(group_concat(bits, '') AS BLOB) FROM sketches WHERE seq > ? AND seq <= ? AND model = ?
        """
        for start in range(after, through, CHUNK_ROWS):
            joined = self._tx.value(query, (start, start + CHUNK_ROWS, model))
            rows = np.frombuffer(joined or b"", "<u8").reshape(-1, 1 + words)
            yield SketchChunk(rows[:, 0], rows[:, 1:])

    def codes(self, model: int, dimensions: int, keys: Sequence[int]) -> Codes:
        import numpy as np

        query = """
            SELECT group_concat(wanted.key), group_concat(length(codes)),
                CAST(group_concat(codes, '') AS BLOB)
            FROM json_each(?) AS wanted CROSS JOIN vectors ON vectors.key = wanted.value AND model = ?
        """
        ((owners, sizes, joined),) = self._tx.rows(query, (keys, model))
        matrix = np.frombuffer(joined or b"", np.int8).reshape(-1, dimensions)
        return Codes(from_commas(owners), from_commas(sizes) // dimensions, matrix)

    def stored(self, keys: Sequence[int]) -> list[StoredVectors]:
        query = """
            SELECT key, vectors.model, codes, bits FROM vectors JOIN sketches USING (seq)
            WHERE key IN ? ORDER BY key, vectors.model
        """
        found = []
        for key, model, codes, keyed_bits in self._tx.rows(query, (keys,)):
            rows = _rows_in(keyed_bits)
            found.append(StoredVectors(key, model, codes, len(rows), b"".join(rows)))
        return found


def _rows_in(keyed_bits: bytes) -> list[bytes]:
    """Take a memory's sketches apart. Their width is the shortest step at which its key repeats."""
    key, size = keyed_bits[:8], len(keyed_bits)
    step = next(
        step
        for step in range(16, size + 1, 8)
        if size % step == 0 and all(keyed_bits.startswith(key, start) for start in range(0, size, step))
    )
    return [keyed_bits[start + 8 : start + step] for start in range(0, size, step)]
