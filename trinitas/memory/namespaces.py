"""List and merge namespaces, and find the one that a git project uses."""

import contextlib

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.git.project import Project, local_names, unresolved_name
from trinitas.memory import writing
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

    One that is new to the store takes over the memories that it has under an earlier name, and shares them
    with its clones. That is recorded, so it happens once.
    """
    with store.read() as tx:
        if assigned := namespaces.of_project(tx, project.name):
            return assigned
        if _has_current_memories(tx, project.name):
            return project.name
        earlier = _earlier_namespace(tx, project)
    return _adopt(store, project.name, earlier) if earlier else project.name


def _earlier_namespace(tx: Transaction, project: Project) -> str | None:
    """Return where a project's memories went before its remote was resolved, or before it had one."""
    unresolved = unresolved_name(project)
    if unresolved != project.name and not _has_memories(tx, project.name):
        if merged_into := namespaces.of_project(tx, unresolved):
            return merged_into
        if _has_memories(tx, unresolved):
            return unresolved
    for name in local_names(project):
        if _has_current_memories(tx, name) and not namespaces.is_assigned(tx, name):
            return name
    return None


def _adopt(store: ScopedStore, name: str, ns: str) -> str:
    """Record that all clones of a project use this namespace, and return the one that is recorded."""
    if not store.scope.read_only:
        with contextlib.suppress(StoreError), store.write() as tx:  # if not now, the next process notes it
            if assigned := namespaces.of_project(tx, name):
                return assigned
            namespaces.assign(tx, name, ns)
    return ns


def _has_memories(tx: Transaction, ns: str) -> bool:
    return bool(memories.newest(tx, Filter.in_any_state([ns]), limit=1))


def _has_current_memories(tx: Transaction, ns: str) -> bool:
    return bool(memories.newest(tx, Filter(namespaces=[ns]), limit=1))
