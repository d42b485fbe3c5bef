"""The catalog, with each memory's facts packed into a blob so that a million load in under a second."""

import struct
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.indexes import FACT_TYPES, Catalog, Facts
from trinitas.store.sqlite.arrays import CHUNK_ROWS, from_commas

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from trinitas.store.indexes import Ints

_PACKING = struct.Struct("<" + FACT_TYPES)
_FIELDS = [(name, "<" + code) for name, code in zip(Facts._fields, FACT_TYPES, strict=True)]


class SqliteCatalog(Catalog):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def put(self, facts: Sequence[Facts]) -> None:
        rows = [(one.key, _PACKING.pack(*one)) for one in facts]
        self._tx.execute_many("INSERT OR REPLACE INTO catalog (key, facts) VALUES (?, ?)", rows)

    def head(self) -> tuple[int, int]:
        ((seq, key),) = self._tx.rows("SELECT (SELECT max(seq) FROM catalog), (SELECT max(key) FROM catalog)")
        return seq or 0, key or 0

    def changes(self, after: int, through: int) -> "Iterator[NDArray[np.void]]":
        import numpy as np

        query = "SELECT CAST(group_concat(facts, '') AS BLOB) FROM catalog WHERE seq > ? AND seq <= ?"
        for start in range(after, through, CHUNK_ROWS):
            yield np.frombuffer(self._tx.value(query, (start, start + CHUNK_ROWS)) or b"", np.dtype(_FIELDS))

    def keys(self, wanted: Filter) -> "Ints":
        where, values = wanted.sql(self._tx)
        return from_commas(self._tx.value(f"SELECT group_concat(key) FROM memories WHERE {where}", values))
