"""Leave a project out of the folder on every machine.

A left-out project's names never reach the folder, so the machines cannot agree on one namespace for it.
Its exclusion therefore lists a digest of every name and sign that any machine knows it by.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from trinitas.git import identity, registry
from trinitas.privacy.markers import Markers
from trinitas.store import namespaces, sources, sync_tables
from trinitas.store.database import Transaction
from trinitas.store.sync_tables import Item
from trinitas.sync.machines import items


def exclude(tx: Transaction, ns: str) -> None:
    """Leave a namespace out. The next sync works out its other names."""
    item = sync_tables.of_kind(tx, sync_tables.EXCLUSION).get(_digest(ns)) or Item(_digest(ns))
    item.life |= 1
    sync_tables.put(tx, [items.stamped(item)])
    sync_tables.leave_out(tx, sync_tables.left_out(tx) | {ns})


def include(tx: Transaction, ns: str) -> None:
    """End every exclusion that covers a namespace."""
    for item in _in_force(tx):
        if _digest(ns) in _covered_by(item):
            item.life, item.value = item.life + 1, None
            sync_tables.put(tx, [items.stamped(item)])


def opted_out(tx: Transaction) -> set[str]:
    """Return the namespaces of the projects whose every copy on this machine has the opt-out marker."""
    markers, marked, unmarked = Markers(), set(), set()
    for entry in registry.read():
        ns = namespaces.of_project(tx, entry.name_in_use) or entry.name_in_use
        if markers.cover(str(entry.main_root)):
            marked.add(ns)
        elif identity.is_present(entry):
            unmarked.add(ns)
    return marked - unmarked


def update(tx: Transaction, mentioned: Iterable[str], signs: Mapping[str, str]) -> None:
    """Work out which namespaces are left out, and add what this machine knows them by to their exclusions.

    `mentioned` has the namespaces in unread files, and `signs` the name of the project that has each sign.
    """
    in_use, assigned = set(namespaces.every(tx)), namespaces.assignments(tx)
    signs = {sign: assigned.get(name, name) for sign, name in signs.items()}
    for name in registry.local_names():  # elsewhere it may be a stranger's
        assigned.pop(name, None)
    for ns in (opted_out(tx) & in_use) - sync_tables.left_out(tx):
        exclude(tx, ns)

    candidates = {
        *mentioned,
        *in_use,
        *assigned,
        *assigned.values(),
        *signs.values(),
        *sync_tables.left_out(tx),
    }
    known_by = defaultdict(set)
    for name in candidates:
        known_by[assigned.get(name, name)].add(_digest(name))
    for sign, name in signs.items():
        known_by[assigned.get(name, name)].add(sign)

    covered = set()
    for item in _in_force(tx):
        before = _covered_by(item)
        now = before.union(*(digests for digests in known_by.values() if digests & before))
        if now != before:
            item.life, item.value = item.life + 2, " ".join(sorted(now))
            sync_tables.put(tx, [items.stamped(item)])
        covered |= now
    sync_tables.leave_out(tx, {ns for ns in candidates if _digest(ns) in covered})


def _in_force(tx: Transaction) -> list[Item]:
    return [item for item in sync_tables.of_kind(tx, sync_tables.EXCLUSION).values() if item.is_gone]


def _covered_by(item: Item) -> set[str]:
    return {item.name, *(item.value or "").split()}


def _digest(ns: str) -> str:
    return sync_tables.EXCLUSION + sources.name(b"", ns).hex()
