"""Give a project one namespace on every machine.

Two things are shared for that: the namespaces that projects were assigned, as by `ns merge`, and the *signs*
by which a project is known whatever its path. Where one name or sign has two namespaces, those are merged.
A name that was made from a path, or left over from a template, is *local*: another machine may use it for
another project. So such a project is first set apart in a namespace of its own, and only its signs join it.
"""

import contextlib
from collections.abc import Iterable

from trinitas.errors import Forbidden, NotFound
from trinitas.git import names, registry
from trinitas.memory import namespaces as merging
from trinitas.memory import signs as project_signs
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import memories, namespaces, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.sync_tables import Item
from trinitas.sync.machines import exclusions, items
from trinitas.sync.machines.items import Entry

KINDS = (sync_tables.PROJECT, sync_tables.SIGN, sync_tables.EXCLUSION)


def agree(store: ScopedStore, entries: list[Entry], mentioned: Iterable[str]) -> dict[str, str]:
    """Merge other machines' entries with what this one knows. Return a sign for each namespace that has one.

    `mentioned` has the namespaces in the files that are about to be read.
    """
    for local in registry.local_names().values():
        merging.set_apart(store, local)
    signs = project_signs.of(registry.read())
    with store.write(durable=False) as tx:
        _record_assignments(tx)
        for entry in sorted(entries, key=lambda one: one.life):
            _receive(tx, entry)
        known, in_use = sync_tables.of_kind(tx, sync_tables.SIGN), set(namespaces.every(tx))
        for sign, name in signs.items():
            ns = _final(tx, namespaces.of_project(tx, name) or name)
            item = known.get(sign)
            if item:
                _join(tx, ns, item.ns)
            elif ns in in_use:
                sync_tables.put(tx, [items.stamped(Item(sign, 0, ns, ns))])
        assigned = {name: _final(tx, ns) for name, ns in namespaces.assignments(tx).items()}
        for name, ns in assigned.items() - namespaces.assignments(tx).items():
            namespaces.assign(tx, name, ns)
        _record_assignments(tx)
        exclusions.update(tx, mentioned, signs)
        by_namespace = {assigned.get(name, name): sign for sign, name in reversed(signs.items())}
    gather_strays(store)
    return by_namespace


def gather_strays(store: ScopedStore) -> None:
    """Move the memories that a machine stored under a project's other name into its namespace."""
    with store.read() as tx:
        moved = [one for one in namespaces.assignments(tx).items() if one[0] != one[1]]
        strays = [
            one for one in moved if names.is_made_by_us(one[0]) and memories.count_up_to(tx, one[:1], 1)
        ]
    for name, ns in strays:
        with contextlib.suppress(Forbidden, NotFound):
            if name not in registry.local_names():
                merging.merge(store, name, ns)
            elif all(name != its_ns for _, its_ns in moved):  # or a clone of the template writes there
                merging.move_own(store, name, ns)


def _record_assignments(tx: Transaction) -> None:
    known, local = sync_tables.of_kind(tx, sync_tables.PROJECT), registry.local_names()
    for name, ns in namespaces.assignments(tx).items():
        item = known.get(sync_tables.PROJECT + name) or Item(sync_tables.PROJECT + name)
        if item.value != ns and name not in local:
            item.life, item.ns, item.value = item.life + 1, ns, ns
            sync_tables.put(tx, [items.stamped(item)])


def _receive(tx: Transaction, entry: Entry) -> None:
    theirs = Item(entry.name, entry.life, entry.ns, entry.value)
    ours = next(iter(sync_tables.items(tx, "name", [entry.name])), None)
    loser, winner = sorted([ours or theirs, theirs], key=lambda one: (one.life, one.ns, one.value or ""))
    if ours is None or (winner.life, winner.ns, winner.value) != (ours.life, ours.ns, ours.value):
        sync_tables.put(tx, [items.stamped(winner)])
        if entry.name[0] == sync_tables.PROJECT and entry.name[1:] not in registry.local_names():
            namespaces.assign(tx, entry.name[1:], winner.ns)
    if loser.life == winner.life:  # neither machine knew of the other's namespace
        _join(tx, loser.ns, winner.ns)


def _join(tx: Transaction, one: str, other: str) -> None:
    """Make one namespace of two. One that the user has named is never given up."""
    assigned = {name: ns for name, ns in namespaces.assignments(tx).items() if not names.is_made_by_us(name)}
    one, other = (_final(tx, assigned.get(ns, ns)) for ns in (one, other))
    if not _may_give_way(one):
        one, other = other, one
    if one != other and _may_give_way(one):
        namespaces.assign(tx, one, other)


def _may_give_way(ns: str) -> bool:
    """Return whether a namespace follows its name's assignment. A local name's holds only for its project."""
    return names.is_made_by_us(ns) and ns not in registry.local_names()


def _final(tx: Transaction, ns: str) -> str:
    """Follow a project's namespace through its merges. Two machines may have merged in a circle."""
    passed: list[str] = []
    while ns not in passed:
        passed.append(ns)
        ns = (_may_give_way(ns) and namespaces.of_project(tx, ns)) or ns
    return min(passed[passed.index(ns) :])
