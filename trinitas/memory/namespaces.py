"""List and merge namespaces, and find the one that a git project uses."""

import contextlib

from trinitas.errors import InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.git.project import Project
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

    A project that was used before it had a remote keeps its memories, and shares them with its clones.
    """
    if project.former_name:
        kept = _under_former_name(store, project.name, project.former_name)
        if kept:
            return kept
    with store.read() as tx:
        if assigned := namespaces.of_project(tx, project.name):
            return assigned
        earlier = [
            name
            for name in project.earlier_names
            if _has_current_memories(tx, name) and not namespaces.is_assigned(tx, name)
        ]
        if not earlier or _has_current_memories(tx, project.name):
            return project.name
    return _adopt(store, project.name, earlier[0])


def of_told_project(store: ScopedStore, name: str, former_name: str | None) -> str:
    """The namespace of a project that a client on another machine has named.

    It stays under its former name if that has memories, or if the token allows only that. Nothing is moved
    or recorded, since one client's word must not change where other clients' memories go.
    """
    if former_name is None or not store.scope.sees(former_name):
        return name
    with store.read() as tx:
        return former_name if _has_memories(tx, former_name) or not store.scope.sees(name) else name


def _under_former_name(store: ScopedStore, name: str, former_name: str) -> str | None:
    """Return the namespace that has the memories from a project's former name, or None if there are none.

    If the project's clones have used both names, the two namespaces are merged.
    """
    with store.read() as tx:
        assigned = namespaces.of_project(tx, former_name)
        if assigned is None and not _has_memories(tx, former_name):
            return None
        old = assigned or former_name
        new = namespaces.of_project(tx, name) or name
        if old == new:
            return old
        is_first = new == name and not _has_memories(tx, name)
        from trinitas.store import grants  # only now, since it would slow every hook's start

        # The user's choices stand: an earlier merge, or a token that would lose these memories.
        must_stay = bool(assigned) or any(old in (grant.namespaces or ()) for grant in grants.every(tx))
    if is_first:
        return _adopt(store, name, old)
    if must_stay:
        return old
    with contextlib.suppress(TrinitasError):  # read-only, locked, or another process is merging them
        merge(store, old, new)
    with store.read() as tx:
        return old if _has_memories(tx, old) else new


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
