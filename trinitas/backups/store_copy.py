"""Copy a whole store to another place: from SQLite to PostgreSQL, or back.

Each page of each table is compared with the copy, and only what differs is written. So a copy that was cut
off carries on where it stopped, and takes in what the original has gained since. A second pass, which must
find no difference, is the check. Vectors are copied; the keyword index is built anew.
"""

import contextlib
import os
import zlib
from collections.abc import Callable, Iterator
from typing import Literal

from trinitas.errors import InvalidInput, StoreError
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import memories, meta, tables
from trinitas.store.backends import backend_of
from trinitas.store.database import Database, Transaction
from trinitas.store.indexes import StoredVectors
from trinitas.store.tables import Difference, Page, TableCopy

Progress = Callable[[Literal["copying", "checking"], int], object]
"""Called with the stage, and how many rows it has left."""

MOST_ROUNDS = 3


def copy_store(source: Settings, target: Settings, progress: Progress = lambda stage, left: None) -> int:
    """Copy a store into an empty one, check the copy, and return its number of memories.

    What is written meanwhile is taken in by a further round.
    """
    if source.db_name == target.db_name:
        raise InvalidInput(f"{source.db_name} is both the source and the target. Name another target.")
    if not (source.uses_postgres or source.db_path.is_file()):
        raise InvalidInput(f"{source.db_name} does not exist, so there is nothing to copy.")
    with (
        contextlib.closing(backend_of(source).open(source.lock_timeout)) as original,
        contextlib.closing(backend_of(target).open(target.lock_timeout)) as copy,
        copy.claim("copy") as is_ours,
    ):
        if not is_ours:
            raise StoreError(f"Another process is copying to {target.db_name}. Wait for it, or end it.")
        for _ in range(MOST_ROUNDS):
            with original.read() as snapshot:
                copier = _Copier(snapshot, copy, target.db_name, progress)
                copier.start(_number_for(source.db_name))
                copier.copy()
                copier.check()
                with original.read() as now:
                    if tables.revision(now) != tables.revision(snapshot):
                        continue
                copier.finish()
                count = tables.count(snapshot, tables.MEMORIES)
                break
        else:
            raise StoreError(
                f"Something keeps writing to {source.db_name}, so the copy lacks its latest changes. "
                "Stop the servers and agents that use it, and run the command again to finish."
            )
        copy.optimise(after_bulk=True)
    return count


class _Copier:
    """The steps of one run."""

    def __init__(self, original: Transaction, copy: Database, name: str, progress: Progress) -> None:
        self._original, self._copy, self._name, self._progress = original, copy, name, progress

    def start(self, source: int) -> None:
        """Mark the copy as unfinished. Raise unless it is empty, or an unfinished copy of this source."""
        with self._copy.write() as tx:
            if meta.get(tx, meta.UNFINISHED_COPY) == source:
                return
            # A server that was only started has added its model, and nothing else.
            if not all(tables.is_empty(tx, table) for table in tables.COPIED if table.name != "models"):
                raise InvalidInput(
                    f"{self._name} is not empty, so nothing was copied. Name a new store, "
                    "or use `trinitas export` and `trinitas import --mine` to merge two."
                )
            meta.put(tx, meta.UNFINISHED_COPY, source)
            meta.put(tx, meta.COPY_REVISION, _number_for(tx.catalog.revision()))

    def copy(self) -> None:
        """Write what differs, a page in each transaction."""
        for table, page in self._pages("copying"):
            with self._write() as tx:
                difference = table.compare(tx, page)
                if table.name == tables.MEMORIES.name:
                    self._mend_memories(tx, table, page, difference)
                else:
                    table.mend(tx, difference)

    def check(self) -> None:
        """Raise unless the copy has the same rows and vectors, and every memory is indexed."""
        for table, page in self._pages("checking"):
            with self._copy.read() as tx:
                if any(table.compare(tx, page)):
                    raise self._differs(table.name)
                if table.name == tables.MEMORIES.name:
                    wanted, copied = self._vectors(tx, page)
                    if wanted != copied:
                        raise self._differs("vectors")
        with self._copy.read() as tx:
            if tx.keywords.count_unindexed():
                raise self._differs("keyword index")

    def finish(self) -> None:
        """Make the copy ready for use."""
        with self._write(durable=True) as tx:
            for table in tables.COPIED:
                if table.is_numbered:
                    tx.continue_numbering(table.name, *table.primary_key)
            for name, value in meta.portable(self._original).items():
                meta.put(tx, name, value)
            indexing.mark_up_to_date(tx)
            meta.put(tx, meta.LAST_RESTORE, int.from_bytes(os.urandom(7)))
            meta.put(tx, meta.UNFINISHED_COPY, 0)

    def _pages(self, stage: Literal["copying", "checking"]) -> Iterator[tuple[TableCopy, Page]]:
        left = sum(tables.count(self._original, table) for table in tables.COPIED)
        self._progress(stage, left)
        for table in tables.COPIED:
            table_copy = TableCopy(self._original, table)
            for page in table_copy.pages():
                yield table_copy, page
                left -= len(page.rows)
                self._progress(stage, left)

    @contextlib.contextmanager
    def _write(self, *, durable: bool = False) -> Iterator[Transaction]:
        with self._copy.write(durable=durable, bulk=True) as tx:
            if meta.get(tx, meta.COPY_REVISION) != _number_for(tx.catalog.revision()):
                raise StoreError(
                    f"Something else has written to {self._name} since the copy began, and going on would "
                    "delete that. Stop the servers that use it, and copy to a new store."
                )
            yield tx
            meta.put(tx, meta.COPY_REVISION, _number_for(tx.catalog.revision()))

    def _mend_memories(self, tx: Transaction, table: TableCopy, page: Page, difference: Difference) -> None:
        if difference.unwanted:
            indexing.remove(tx, [row[0] for row in difference.unwanted])
            tx.schedule_erasure()
        table.mend(tx, difference)
        indexing.add_copied(tx, memories.by_keys(self._original, [row[0] for row in difference.missing]))
        wanted, copied = self._vectors(tx, page)
        outdated = {vectors.key for vectors in copied - wanted}
        for key in outdated:
            tx.vectors.remove(key)
        for vectors in sorted(wanted):
            if vectors.key in outdated or vectors not in copied:
                tx.vectors.put_stored(vectors)

    def _vectors(self, tx: Transaction, page: Page) -> tuple[set[StoredVectors], set[StoredVectors]]:
        """The vectors of a page of memories in the original, and in the copy."""
        keys = [row[0] for row in page.rows]
        return set(self._original.vectors.stored(keys)), set(tx.vectors.stored(keys))

    def _differs(self, part: str) -> StoreError:
        return StoreError(
            f"The copy in {self._name} differs from the original in its {part}. "
            "Stop any server that uses the copy, and run the command again."
        )


def _number_for(value: object) -> int:
    """A number other than 0 that stands for a value, since `meta` holds only numbers."""
    return 1 + zlib.crc32(ascii(value).encode())
