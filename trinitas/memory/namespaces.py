"""List and merge namespaces, and find the one that a git project uses."""

import contextlib

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.memory import writing
from trinitas.memory.project import Project
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import memories, namespaces, totals
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MERGE_BATCH = 500


def counts(store: ScopedStore) -> dict[str, int]:
    """How many memories each namespace has, most first."""
    with store.read() as tx:
        return totals.by(tx, "ns", Filter.in_any_state())


def merge(store: ScopedStore, source: str, target: str) -> int:
    """Move every memory of `source` into `target`, in short writes, and return how many there were."""
    source, target = store.scope.to_write(source), store.scope.to_write(target)
    if source == target:
        raise InvalidInput("The two namespaces are the same. Name two.")
    moved = 0
    while True:
        with store.write() as tx:
            writing.check_open(tx, source)
            writing.check_open(tx, target)
            batch = memories.newest(tx, Filter.in_any_state([source]), MERGE_BATCH)
            if not (batch or moved):
                raise NotFound(
                    f"The namespace {source!r} has no memories. `trinitas ns list` shows those that do."
                )
            if not batch:
                namespaces.redirect(tx, source, target)
                return moved
            writing.move(tx, batch, target)
        moved += len(batch)
        store.yield_to_writers()


def of_project(store: ScopedStore, project: Project) -> str:
    """The namespace of a git project.

    A project that was used before it had a remote keeps its memories, and shares them with its clones.
    """
    with store.read() as tx:
        if assigned := namespaces.of_project(tx, project.name):
            return assigned
        earlier = [
            name
            for name in project.earlier_names
            if _is_used(tx, name) and not namespaces.is_assigned(tx, name)
        ]
        if not earlier or _is_used(tx, project.name):
            return project.name
    if not store.scope.read_only:
        with contextlib.suppress(StoreError), store.write() as tx:  # if not now, the next process notes it
            if assigned := namespaces.of_project(tx, project.name):
                return assigned
            namespaces.assign(tx, project.name, earlier[0])
    return earlier[0]


def _is_used(tx: Transaction, ns: str) -> bool:
    return bool(memories.newest(tx, Filter(namespaces=[ns]), limit=1))
