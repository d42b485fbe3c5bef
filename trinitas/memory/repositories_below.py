"""Reach the repositories below a plain folder. A session that began there stores its work in those."""

import os
from collections.abc import Sequence

from trinitas.git import identity
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.git.registry import Entry
from trinitas.memory import namespaces as project_namespaces
from trinitas.memory import validation
from trinitas.memory.scoped_store import ScopedStore
from trinitas.search import markers
from trinitas.store import namespaces


def their_namespaces(store: ScopedStore) -> list[str]:
    """Return the namespaces of the repositories below the caller's folder, if that is a plain one."""
    entries = _entries(store)
    if not entries:
        return []
    with store.read() as tx:
        found = dict.fromkeys(namespaces.in_use_by(tx, entry.name_in_use) for entry in entries)
    return [ns for ns in found if ns and store.scope.sees(ns)]


def holding(store: ScopedStore, refs: Sequence[str] | None) -> tuple[ScopedStore, Sequence[str] | None]:
    """Return the store in the one repository below that has the files in `refs`, and those from its top.

    If there is no such repository, both stay as they are.
    """
    folder = _plain_folder(store)
    if folder is None or not refs:
        return store, refs
    places = {ref: _place_of(ref, store, folder) for ref in validation.labels(refs, "refs")}
    roots = {place[0] for place in places.values() if place}
    found = projects.around(roots.pop()) if len(roots) == 1 else None
    if found is None or not found.has_git:
        return store, refs
    ns = project_namespaces.of_project(store, found)
    from_its_top = [place[1] if place else ref for ref, place in places.items()]
    return (store.scoped(project=found, home=ns), from_its_top) if store.scope.sees(ns) else (store, refs)


def _place_of(ref: str, store: ScopedStore, folder: Project) -> tuple[str, str] | None:
    """Return the top of the project that has a ref's file, and the ref from there. None if it is no file."""
    top = str(folder.root)
    for file in markers.files_in_refs([ref]):
        path = projects.path_from(top, file, top)
        if path is None:
            return (top, ref) if os.path.isabs(file) else None  # noqa: PTH117
        if root := projects.root_around(f"{top}/{path}"):
            line_or_symbol = ref.replace("\\", "/").partition(file)[2]
            return str(root), (projects.path_from(str(root), path, top) or ".") + line_or_symbol
        if os.path.lexists(folder.root / path):
            return top, ref
        # The agent may have gone into a repository, and name the file from there.
        roots = {entry.main_root for entry in _entries(store) if os.path.lexists(entry.main_root / path)}
        if len(roots) == 1:
            return str(roots.pop()), ref
    return None


def _plain_folder(store: ScopedStore) -> Project | None:
    found = store.scope.project
    return found if found and not (found.has_git or store.settings.ns) else None


def _entries(store: ScopedStore) -> list[Entry]:
    folder = _plain_folder(store)
    below = identity.entries_below(folder.root) if folder else []
    return [entry for entry in below if entry.is_git and identity.is_present(entry)]
