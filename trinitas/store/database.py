"""What Trinitas needs from a database engine. `sqlite/` and `postgres/` implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import MappingProxyType
from typing import Any

from trinitas.errors import Forbidden, StoreError
from trinitas.records import Record
from trinitas.store.indexes import Catalog, KeywordIndex, VectorStore

Namespaces = Sequence[str] | None
"""Names of namespaces. None means all of them."""

Row = tuple[Any, ...]
Values = Sequence[object]
Shown = Mapping[int, Record | None]
"""By key, the memories that a checkout shows otherwise than their rows. None is one that it hides."""

NO_LIMIT = 2**62
"""A `LIMIT` that every engine accepts, and that no table reaches."""
LAST_CHARACTER = "\U0010ffff"
"""A prefix followed by this sorts after every text that starts with the prefix."""


class DamagedStore(StoreError):
    """The database can be reached, but its contents are corrupt."""


class Transaction(ABC):
    """One transaction of one caller. The store functions keep to its `visible` namespaces.

    Statements are standard SQL with `?` for each value. An engine must also provide:

    - `column IN ?`, which takes a list;
    - the functions `instr(text, part)` and `json_extract(text, path)`.

    Three comments are hints that a good planner can ignore: `/*index NAME*/` and `/*no index*/` after a
    table, and `/*unindexed*/` before a column.
    """

    visible: Namespaces
    keywords: KeywordIndex
    catalog: Catalog
    vectors: VectorStore
    shown: Shown = MappingProxyType({})
    """What `memories` and `Filter` take in place of some rows. `variants.py` explains it."""
    checkout: bytes | None = None
    """The root of the caller's checkout, or empty if they have none. None if they read the bare rows."""
    is_remote = False
    """Whether each result costs a round trip, so that it pays to read more at once. Only `store` asks."""

    def sees(self, ns: str) -> bool:
        """Whether this transaction may read and write a namespace."""
        return self.visible is None or ns in self.visible

    def check_sees(self, ns: str) -> None:
        """Raise `Forbidden` unless this transaction may read and write a namespace."""
        if not self.sees(ns):
            raise Forbidden(f"ns {ns!r} is outside this token's namespaces.")

    @abstractmethod
    def rows(self, sql: str, values: Values = ()) -> list[Row]:
        """Run a query and return all its rows."""

    @abstractmethod
    def stream(self, sql: str, values: Values = ()) -> Generator[Row, None, None]:
        """Run a query and yield its rows as they are read. Close the generator if you stop early."""

    def column(self, sql: str, values: Values = ()) -> list[Any]:
        """Run a query and return its first column."""
        return [row[0] for row in self.rows(sql, values)]

    def value(self, sql: str, values: Values = ()) -> Any:
        """Run a query and return its first value, or None if it has no rows."""
        rows = self.rows(sql, values)
        return rows[0][0] if rows else None

    @abstractmethod
    def execute(self, sql: str, values: Values = ()) -> int:
        """Run a statement and return how many rows it changed."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Values]) -> None:
        """Run a statement once for each set of values. A remote engine sends them with its next query."""

    @abstractmethod
    def insert(self, sql: str, values: Values, key_column: str) -> int:
        """Insert one row and return the number that the database gave it in `key_column`."""

    @abstractmethod
    def columns_of(self, table: str) -> list[str]:
        """The names of a table's columns."""

    @abstractmethod
    def continue_numbering(self, table: str, column: str) -> None:
        """Make `insert` go on above the numbers of the rows that were copied into a table."""

    @abstractmethod
    def schedule_erasure(self) -> None:
        """Note that this transaction deletes text, whose traces `Database.finish_erasure` must wipe."""

    @abstractmethod
    def database_bytes(self) -> int:
        """The size of the whole database."""

    @abstractmethod
    def table_bytes(self) -> dict[str, int]:
        """The size of each table without its indexes, and under "" the unused space. It may read them all."""


class Database(ABC):
    """An open database, shared by this process's threads and by any number of other processes."""

    is_read_only: bool

    @abstractmethod
    def read(self, visible: Namespaces = None) -> AbstractContextManager[Transaction]:
        """Open a snapshot. It never waits for a writer."""

    @abstractmethod
    def write(
        self,
        visible: Namespaces = None,
        *,
        durable: bool = True,
        bulk: bool = False,
        within: str | None = None,
        timeout: float | None = None,
    ) -> AbstractContextManager[Transaction]:
        """Open a write that takes effect whole or not at all.

        No other write changes what it has read before it ends, so it can decide and then act. A `durable`
        write is on the disk when the block ends; index upkeep need not be. `bulk` announces many rows.

        `within` promises that the write keeps to one namespace, or to something else of that name, and
        deletes no memory. Writes within different names may then run side by side.

        `timeout` is how long to wait for other writers, if not as long as the database was opened with.
        """

    @abstractmethod
    def claim(self, work: str) -> AbstractContextManager[bool]:
        """Try to become the only process that does some work until the block ends. It gives True if so."""

    @abstractmethod
    def loaded_with(self, namespaces: Namespaces) -> Namespaces:
        """The namespaces whose facts `Catalog.changes` gives when it is asked for these."""

    def change_mark(self) -> object:
        """A value that stays the same only while nothing is known to have changed. It never blocks.

        By default it is new each time, so watchers look for themselves.
        """
        return object()

    def optimise(self, *, after_bulk: bool = False) -> None:  # noqa: B027
        """Build the indexes that only large namespaces need, if the engine has such. It may take minutes."""

    def release_space(self) -> None:  # noqa: B027
        """Give unused space back to the disk, unless the engine sees to that. Writers may have to wait."""

    @abstractmethod
    def yield_to_writers(self) -> None:
        """Let waiting writers in. A long job calls this between its writes."""

    @abstractmethod
    def finish_erasure(self, timeout: float) -> None:
        """Wipe the traces of deleted text. Raise `StoreError` with the cause if that is not possible yet."""

    @abstractmethod
    def is_usable(self) -> bool:
        """Whether a new connection could read and write the database now."""

    @abstractmethod
    def stop_waiting(self) -> None:
        """Make every write that waits for a lock fail at once, so that none holds up an exit."""

    @abstractmethod
    def close(self) -> None:
        """Close the connections. Later transactions raise `StoreError`."""


class Backend(ABC):
    """The place where a database is kept, and what can be done there without opening it."""

    @abstractmethod
    def open(self, lock_timeout: float, *, check: bool = True, read_only: bool = False) -> Database:
        """Open the database, creating or migrating it if need be. `check` takes a quick look for damage."""

    @abstractmethod
    def verify(self) -> int:
        """Check the whole database and return its number of memories. Raises `DamagedStore`."""


class FileBackend(Backend):
    """A database in a file on this machine, which Trinitas can back up itself."""

    @abstractmethod
    def copy_to(self, file: Path) -> None:
        """Write one snapshot of the database to a file, without holding up any writer."""

    @abstractmethod
    def read_copy(self) -> AbstractContextManager[Transaction]:
        """Read a file that `copy_to` made, in whichever format it is, without changing it."""

    @abstractmethod
    def edit_copy(self) -> AbstractContextManager[Transaction]:
        """Change a file that `copy_to` made, without migrating it. What is deleted leaves no trace."""

    @abstractmethod
    def salvage(self) -> tuple[list[Row], set[str]]:
        """The rows of the tombstones, and the ids of the memories and runs. A damaged file may give none."""

    @abstractmethod
    def restore_from(self, file: Path, before: Callable[[], object]) -> None:
        """Replace the contents with a copy's in one transaction, so that running servers carry on.

        `before` is called once no other process can write. The tokens stay as they are, since a revoked one
        must not come back. `file` is changed on the way.
        """

    @abstractmethod
    def files(self) -> list[Path]:
        """The files on this machine that hold the database now."""
