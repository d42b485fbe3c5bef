"""List, merge and name namespaces, and find the one that a project uses.

`git/identity.py` gives a project its name. That is its namespace too, unless the store has assigned it
another: after a merge, or because its memories were there under an earlier name.
"""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from trinitas.errors import InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.files.text_files import path_digest
from trinitas.git import names, registry
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.memory import inheritance, lookup, removal, signs, validation, writing
from trinitas.memory.namespace_patterns import PERSONAL_PREFIX
from trinitas.memory.scope import GLOBAL
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION, Record
from trinitas.store import memories, meta, minds, namespaces, sources, sync_tables, totals
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MERGE_BATCH = 500


def counts(store: ScopedStore) -> dict[str, int]:
    """How many memories each namespace has, most first."""
    with store.read() as tx:
        return totals.by(tx, "ns", Filter.in_any_state())


def merge(store: ScopedStore, source: str, target: str) -> int:
    """Move every memory of `source` into `target`, in short writes, and return how many there were."""
    source, target = _two(store, source, target)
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
            _move(tx, batch, target)
        moved += len(batch)
        store.yield_to_writers()


def move_some(
    store: ScopedStore, source: str, target: str, session_ids: Sequence[str], ids: Sequence[str]
) -> int:
    """Move some sessions and single memories from `source` into `target`, and return how many there were."""
    source, target = _two(store, source, target)
    parts = [Filter.in_any_state([source], session_id=validation.name(one, "session")) for one in session_ids]
    with store.read() as tx:
        for record in (lookup.find(tx, id) for id in ids):
            if record.ns != source:
                raise InvalidInput(f"The memory {record.id} is in {record.ns!r}, not in {source!r}.")
            parts.append(Filter.in_any_state([source], keys=[record.key]))
    return _move_parts(store, source, target, parts)


def move_own(store: ScopedStore, source: str, target: str) -> None:
    """Move those of a synced namespace's memories that were written on this machine."""
    with store.read() as tx:
        keys = memories.keys(tx, Filter.in_any_state([source]))
        keys = sorted(set(keys) - sync_tables.written_elsewhere(tx, keys))
    batches = (keys[start : start + MERGE_BATCH] for start in range(0, len(keys), MERGE_BATCH))
    _move_parts(store, source, target, [Filter.in_any_state([source], keys=one) for one in batches])


def _move_parts(store: ScopedStore, source: str, target: str, parts: list[Filter]) -> int:
    moved = 0
    for wanted in parts:
        with store.write() as tx:
            writing.check_open(tx, source)
            writing.check_open(tx, target)
            records = memories.newest(tx, wanted)
            _move(tx, records, target)
            namespaces.redirect_sources(tx, source, target, [record.key for record in records])
        moved += len(records)
        store.yield_to_writers()
    return moved


def count_notes(store: ScopedStore, ns: str) -> int:
    """Count a namespace's current memories that belong to no session."""
    with store.read() as tx:
        found = memories.newest(tx, Filter(namespaces=[ns], turns=False, activity=False))
    return sum(not record.session_id for record in found)


def sessions_in(store: ScopedStore, ns: str, session_ids: Iterable[str]) -> list[str]:
    """Return those of some sessions of which a namespace has a part."""
    with store.read() as tx:
        return [id for id in session_ids if ns in namespaces.of_session(tx, id)]


def sessions_begun_in(store: ScopedStore, ns: str, folder: Path) -> list[str]:
    """Return the sessions whose digests version 0.2 marked with a folder outside git."""
    with store.read() as tx:
        digests = memories.newest(tx, Filter.in_any_state([ns], types=(SESSION,)))
    return [str(one.session_id) for one in digests if one.details.get("place") == path_digest(folder, 16)]


def _move(tx: Transaction, records: list[Record], target: str) -> None:
    """Move memories. A session that was split between the two namespaces keeps only one digest."""
    writing.move(tx, records, target)
    for digest in (one for one in records if one.type == SESSION and one.session_id and not one.pinned):
        names_of_digest = sources.of_memory(tx, digest.key)
        known = (sources.find(tx, target, name) for name in names_of_digest)
        if any(one and one.key not in (None, digest.key) for one in known):
            for name in names_of_digest:
                sources.remove(tx, digest.ns, name)
            removal.remove(tx, removal.Plan([digest.key]), sources.LAPSED)


def _two(store: ScopedStore, source: str, target: str) -> tuple[str, str]:
    source, target = store.scope.to_write(source), store.scope.to_write(target)
    if source == target:
        raise InvalidInput("The two namespaces are the same. Name two.")
    return source, target


def name_project(store: ScopedStore, name: str | None) -> Project:
    """Make the caller's folder use the namespace with this name, or with None its own. Return its project."""
    store.scope.check_writable()
    if name is not None:
        name = store.scope.to_write(name)
        writing.refuse_secret(name, "The name")
        if name == GLOBAL or name.startswith(PERSONAL_PREFIX):
            raise InvalidInput(f"{name!r} is for what applies to every project. Choose another name.")
    named = projects.give_name(name)
    if named is None:
        raise InvalidInput("This folder holds all kinds of things, and cannot be a project. Go into one.")
    return named


def of_project(store: ScopedStore, project: Project) -> str:
    """Return the namespace of a project on this machine."""
    project, earlier = inheritance.checked(store, project)
    name, shared = project.name, project.shared_name
    if local := registry.local_names().get(name):
        with contextlib.suppress(TrinitasError):  # if not now, the next sync does it
            set_apart(store, local)
            _join_known(store, local)
    # Another clone may have taken the memories of this remote's name with it.
    is_ours = shared != name and not projects.is_anothers_name(shared, project)
    with store.read() as tx:
        ns, is_synced = namespaces.in_use_by(tx, name), sync_tables.exists(tx)
        of_clones = namespaces.in_use_by(tx, shared) if is_ours else None
        # A server that was running at a merge has gone on writing under the old name.
        has_strays = ns not in (None, name) and bool(memories.newest(tx, Filter.in_any_state([name]), 1))
    if ns is None and (earlier := of_clones or earlier):
        ns = _assign(store, name, earlier)
    ns = _with_alias(store, name, ns, project.unresolved_name)
    if ns and is_ours and of_clones is None:  # for clones that the registry lacks
        _assign(store, shared, ns)
    if ns and has_strays and not (local and is_synced):
        with contextlib.suppress(TrinitasError):
            merge(store, name, ns)
    return ns or name


def set_apart(store: ScopedStore, entry: registry.Entry) -> None:
    """In a synced store, give a project with a local name a namespace that no stranger has, once."""
    own = f"{names.label_in(entry.name)}-{path_digest(f'{entry.name} {entry.salt}', 8)}"
    with store.read() as tx:
        if store.scope.is_limited or not sync_tables.exists(tx) or meta.get(tx, f"set_apart {own}"):
            return
    with store.write() as tx:
        old = namespaces.of_project(tx, entry.name) or entry.name
        if old in sync_tables.left_out(tx) or minds.is_read_only(tx, old):  # it waits until that ends
            return
        meta.put(tx, f"set_apart {own}", 1)
        is_shared = bool(sync_tables.items(tx, "ns", [old]))
        if old != entry.name and not (is_shared and entry.former_names and names.is_made_by_us(old)):
            return  # it was merged into one of the user's choice
        if is_shared:  # the other machines go on using it
            for name in {entry.name, entry.remote or entry.name}:
                namespaces.assign(tx, name, own)
            for source, stamp in sources.tombstones_of_kind(tx, sources.FOREIGN, [old]).items():
                sources.put(tx, own, source, stamp, None)
        else:
            namespaces.redirect(tx, old, own)
    move_own(store, old, own)


def _join_known(store: ScopedStore, entry: registry.Entry) -> None:
    """Give a project that is still empty here the namespace that another machine has for it."""
    with store.read() as tx:
        own = namespaces.of_project(tx, entry.name)
        if not (own and sync_tables.exists(tx)) or memories.count_up_to(tx, (own,), 1):
            return
        known = sync_tables.items(tx, "name", signs.of([entry]))
    for item in known:
        if item.ns != own and item.name in signs.of(registry.read()):  # or else two here would fit
            with store.write() as tx:
                namespaces.redirect(tx, own, namespaces.of_project(tx, item.ns) or item.ns)
            return


def of_remote_project(store: ScopedStore, name: str, unresolved: str | None) -> str:
    """Return the namespace of a project that a caller on another machine names.

    A new name takes over a former one's namespace if the caller has written there, and no other name has
    taken it over. So a rename carries over to all clones, and a template does not to those who only read it.
    """
    scope = store.scope
    if unresolved and not scope.sees(name) and scope.sees(unresolved):  # a token from version 0.1
        return unresolved
    if not scope.sees(name):
        return name
    with store.read() as tx:
        ns = namespaces.in_use_by(tx, name)
        taken_over = None if ns else _to_take_over(tx, scope.former_names, scope.token_name)
    if taken_over:
        ns = _assign(store, name, taken_over)
    ns = _with_alias(store, name, ns, unresolved)
    return ns if ns and scope.sees(ns) else name


def _to_take_over(tx: Transaction, former: Sequence[str], token_name: str | None) -> str | None:
    for name in reversed(former):
        ns = namespaces.in_use_by(tx, name)
        if ns and tx.sees(ns) and namespaces.was_written_with(tx, ns, token_name):
            return ns if set(namespaces.assigned_to(tx, ns)) <= set(former) else None
    return None


def _with_alias(store: ScopedStore, name: str, ns: str | None, alias: str | None) -> str | None:
    """Join a project's namespace, if any, with what version 0.1 stored under its unresolved address."""
    if alias is None or not (names.is_made_by_us(alias) and store.scope.sees(alias)):
        return ns
    with store.read() as tx:
        older = namespaces.in_use_by(tx, alias)
        is_free = older == alias and not namespaces.assigned_to(tx, alias)
    if older and ns is None:
        return _assign(store, name, older)
    if ns and is_free and ns != alias:
        with contextlib.suppress(TrinitasError):  # if not now, the next caller goes on with it
            merge(store, alias, ns)
    return ns


def _assign(store: ScopedStore, name: str, ns: str) -> str:
    """Record that a project uses this namespace, and return the one that is recorded."""
    if not store.scope.read_only and store.scope.sees(ns):
        with contextlib.suppress(StoreError), store.write() as tx:  # if not now, the next process notes it
            if assigned := namespaces.of_project(tx, name):
                return assigned
            namespaces.assign(tx, name, ns)
    return ns
