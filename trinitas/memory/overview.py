"""The store as a whole: its totals and its namespaces."""

from trinitas.errors import InvalidInput, NotFound
from trinitas.memory import writing
from trinitas.memory.core import Core
from trinitas.records import Stats
from trinitas.store import memories, namespaces, totals
from trinitas.store.filters import Filter

MERGE_BATCH = 500


class Overview(Core):
    def stats(self, ns: str | None = None) -> Stats:
        """Of every namespace, unless one is named."""
        wanted = Filter.in_any_state(self.scope.to_list(ns))
        with self._read() as tx:
            stats = totals.stats(tx, wanted)
            if self.scope.allowed is None:
                stats.file_bytes = totals.file_bytes(tx)
        return stats

    def namespaces(self) -> dict[str, int]:
        """How many memories each has, most first."""
        with self._read() as tx:
            return totals.by(tx, "ns", self._visible)

    def merge_namespaces(self, source: str, target: str) -> int:
        """Move every memory of one namespace into another. A git project that used the first follows them."""
        source, target = self.scope.to_write(source), self.scope.to_write(target)
        if source == target:
            raise InvalidInput("The two namespaces are the same. Name two.")
        with self._read() as tx:
            writing.check_open(tx, source)
        moved = 0
        while True:
            with self._write() as tx:
                writing.check_open(tx, target)
                batch = list(memories.newest(tx, Filter.in_any_state([source]), MERGE_BATCH))
                if not (batch or moved):
                    raise NotFound(
                        f"The namespace {source!r} has no memories. `trinitas ns list` shows those that do."
                    )
                for record in batch:
                    writing.move(tx, record, target)
                if not batch:
                    namespaces.redirect(tx, source, target)
                    return moved
            moved += len(batch)
            self.engine.database.give_way()
