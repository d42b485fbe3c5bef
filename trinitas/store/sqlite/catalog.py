"""The catalog, with each memory's facts packed into a blob so that a million load in under a second."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trinitas.store import meta
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import FACT_FIELDS, FACT_PACKING, STORED_FACTS, Catalog, Changes, Facts
from trinitas.store.sqlite.arrays import CHUNK_ROWS, from_commas

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from trinitas.store.indexes import Ints


class SqliteCatalog(Catalog):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def put(self, facts: Sequence[Facts]) -> None:
        rows = [(one.key, FACT_PACKING.pack(*one)) for one in facts]
        self._tx.execute_many("INSERT OR REPLACE INTO catalog (key, facts) VALUES (?, ?)", rows)

    def revision(self) -> object:
        return self._tx.value("SELECT max(seq) FROM catalog")

    def changes(self, namespaces: Namespaces, after: object) -> Changes | None:
        query = """
            SELECT (SELECT value FROM meta WHERE name = ?),
                (SELECT coalesce(max(seq), 0) FROM catalog), (SELECT coalesce(max(key), 0) FROM catalog)
        """
        ((restore, seq, highest_key),) = self._tx.rows(query, (meta.LAST_RESTORE,))
        restore_before, seq_before = after if isinstance(after, tuple) else (restore, 0)
        if restore != restore_before:
            return None
        return Changes((restore, seq), highest_key, self._between(seq_before, seq))

    def facts(self, keys: Sequence[int]) -> "NDArray[np.void]":
        return self._read("key IN ?", keys)

    def keys(self, wanted: Filter) -> "Ints":
        where, values = wanted.sql(self._tx)
        return from_commas(self._tx.value(f"SELECT group_concat(key) FROM memories WHERE {where}", values))

    def _between(self, after: int, through: int) -> "Iterator[NDArray[np.void]]":
        for start in range(after, through, CHUNK_ROWS):
            yield self._read("seq > ? AND seq <= ?", start, start + CHUNK_ROWS)

    def _read(self, condition: str, *values: object) -> "NDArray[np.void]":
        import numpy as np

        query = f"SELECT CAST(group_concat({STORED_FACTS}, '') AS BLOB) FROM catalog WHERE {condition}"
        return np.frombuffer(self._tx.value(query, values) or b"", np.dtype(FACT_FIELDS))
