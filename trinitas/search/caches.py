"""What a process keeps in RAM from one search to the next.

For a SQLite file there is one cache. A remote store may be far too large for that, so there is a cache for
each set of namespaces that is searched, and those that were not used lately are dropped.
"""

import threading

from trinitas.embedding.calibration import Scale
from trinitas.search.columns import Columns, PartialColumns
from trinitas.search.selection import Selections
from trinitas.search.vector_index import VectorIndex
from trinitas.store.database import Database, Namespaces, Transaction

BYTES_PER_SLOT = 80
LEAST_BYTES = 2 << 20


class Cache:
    """The catalog of some namespaces, with their selections and vectors. Hold `lock` to use it."""

    def __init__(self, namespaces: Namespaces) -> None:
        self.lock = threading.Lock()
        self._namespaces = namespaces
        self._index: VectorIndex | None
        self._position: object
        self._start_afresh()

    def catch_up(self, tx: Transaction) -> None:
        """Take in what any process has changed."""
        while (changes := tx.catalog.changes(self._namespaces, self._position)) is None:
            self._start_afresh()
        for slots in self.selections.take_in(changes):
            if self._index is not None:
                self._index.invalidate(slots)
        self._position = changes.position

    def vectors(self, model: int, dimensions: int, scale: Scale) -> VectorIndex:
        """Return the vectors of a model."""
        if self._index is None or self._index.model != model:
            self._index = VectorIndex(model, dimensions, scale, self._columns)
        return self._index

    def estimated_bytes(self) -> int:
        """Return about how much RAM it takes."""
        index = self._index
        return LEAST_BYTES + BYTES_PER_SLOT * self._columns.size + (index.cached_bytes if index else 0)

    def _start_afresh(self) -> None:
        self._columns = Columns() if self._namespaces is None else PartialColumns()
        self.selections = Selections(self._columns)
        self._index = self._position = None


class Caches:
    """The caches of one store."""

    def __init__(self, database: Database, most_bytes: int) -> None:
        self._database = database
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._by_last_use: dict[frozenset[str] | None, Cache] = {}

    def covering(self, namespaces: Namespaces) -> Cache:
        """Return a cache for these namespaces. It is kept even if it alone is over the limit."""
        namespaces = self._database.loaded_with(namespaces)
        name = None if namespaces is None else frozenset(namespaces)
        with self._lock:
            cache = self._by_last_use.pop(name, None) or Cache(namespaces)
            total = sum(one.estimated_bytes() for one in (cache, *self._by_last_use.values()))
            while self._by_last_use and total > self._most_bytes:
                total -= self._by_last_use.pop(next(iter(self._by_last_use))).estimated_bytes()
            self._by_last_use[name] = cache
            return cache
