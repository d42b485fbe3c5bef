"""Give a project one namespace on every machine.

Two things are shared for that: the namespaces that projects were assigned, as by `ns merge`, and the *signs*
by which a project is known whatever its path. Where one name or sign has two namespaces, those are merged.
"""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from trinitas import environment
from trinitas.errors import Forbidden, NotFound
from trinitas.git import identity, marks, names, registry, runner
from trinitas.memory import namespaces as merging
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import ledger, memories, namespaces, sources
from trinitas.store.database import Transaction
from trinitas.store.ledger import Item
from trinitas.sync.machines import exclusions, items
from trinitas.sync.machines.items import Entry

KINDS = (ledger.PROJECT, ledger.SIGN, ledger.EXCLUSION)


def agree(store: ScopedStore, entries: list[Entry], mentioned: Iterable[str]) -> dict[str, str]:
    """Merge other machines' entries with what this one knows. Return a sign for each namespace that has one.

    `mentioned` has the namespaces in the files that are about to be read.
    """
    signs = _signs()
    with store.write(durable=False) as tx:
        _record_assignments(tx)
        for entry in sorted(entries, key=lambda one: one.life):
            _receive(tx, entry)
        known, in_use = ledger.of_kind(tx, ledger.SIGN), set(namespaces.every(tx))
        for sign, name in signs.items():
            ns = _final(tx, namespaces.of_project(tx, name) or name)
            if sign in known:
                _join(tx, ns, str(known[sign].value))
            elif ns in in_use:
                ledger.put(tx, [items.stamped(Item(sign, ns=ns, value=ns))])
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
            merging.merge(store, name, ns)


def _record_assignments(tx: Transaction) -> None:
    known = ledger.of_kind(tx, ledger.PROJECT)
    for name, ns in namespaces.assignments(tx).items():
        item = known.get(ledger.PROJECT + name) or Item(ledger.PROJECT + name)
        if item.value != ns:
            item.life, item.ns, item.value = item.life + 1, ns, ns
            ledger.put(tx, [items.stamped(item)])


def _receive(tx: Transaction, entry: Entry) -> None:
    theirs = Item(entry.name, entry.life, entry.ns, entry.value)
    ours = next(iter(ledger.items(tx, "name", [entry.name])), None)
    loser, winner = sorted([ours or theirs, theirs], key=lambda one: (one.life, one.ns, one.value or ""))
    if ours is None or (winner.life, winner.ns, winner.value) != (ours.life, ours.ns, ours.value):
        ledger.put(tx, [items.stamped(winner)])
        if entry.name[0] == ledger.PROJECT:
            namespaces.assign(tx, entry.name[1:], winner.ns)
    if loser.life == winner.life:  # neither machine knew of the other's namespace
        _join(tx, loser.ns, winner.ns)


def _join(tx: Transaction, one: str, other: str) -> None:
    """Make one namespace of two. One that the user has named is never given up."""
    one, other = (_final(tx, namespaces.of_project(tx, ns) or ns) for ns in (one, other))
    if not names.is_made_by_us(one):
        one, other = other, one
    if one != other and names.is_made_by_us(one):
        namespaces.assign(tx, one, other)


def _final(tx: Transaction, ns: str) -> str:
    """Follow a project's namespace through its merges. Two machines may have merged in a circle."""
    passed: list[str] = []
    while ns not in passed:
        passed.append(ns)
        ns = (names.is_made_by_us(ns) and namespaces.of_project(tx, ns)) or ns
    return min(passed[passed.index(ns) :])


def _signs() -> dict[str, str]:
    """Return the signs of this machine's projects, with their names. One that two have is left out."""
    found = defaultdict(set)
    for entry in registry.read():
        for sign in _signs_of(entry):
            found[ledger.SIGN + sources.name(b"", sign).hex()].add(entry.name_in_use)
    return {sign: min(its_names) for sign, its_names in found.items() if len(its_names) == 1}


def _signs_of(entry: registry.Entry) -> list[str]:
    path, home = Path(entry.path), environment.home()
    if entry.given_name:
        return []
    if entry.remote:
        return [entry.remote]
    if not entry.is_git:
        return [f"folder {path.relative_to(home).as_posix()}"] if path.is_relative_to(home) else []
    first = _first_commit(path, entry.seen_at) if identity.is_present(entry) else None
    # Projects that were cloned from one template have the same first commit, so they need the same name too.
    signs = [f"{first} {entry.main_root.name.lower()}"] if first else []
    return signs if not first or marks.was_cloned(path) else [f"{first} {entry.first_log_line}", *signs]


@functools.lru_cache(maxsize=1024)
def _first_commit(repository: Path, seen_at: float) -> str | None:
    """Return a repository's first commit. `seen_at` makes a long-running server ask again now and then."""
    with contextlib.suppress(runner.GitFailed):
        command = (f"--git-dir={repository}", "rev-list", "--first-parent", "--max-parents=0", "HEAD")
        return runner.run(repository, *command).strip()
    return None
