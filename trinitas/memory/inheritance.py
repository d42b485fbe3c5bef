"""Compare a project that is new to the registry with the memories that a store has already.

Versions 0.1 and 0.2 named a project without a remote after its path, so whatever is at that path now may be
a stranger. And a project may have moved before it was first seen. The evidence is in the memories: their
times, and the commits at which they were written.
"""

import os
from pathlib import Path

from msgspec.structs import replace

from trinitas.code import anchors
from trinitas.git import git_files, identity, marks, names, registry
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.git.registry import Entry
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import EDIT, READ, Record
from trinitas.store import memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MEMORIES_READ = 50
MOST_NAMESPACES_COMPARED = 100


def checked(store: ScopedStore, project: Project) -> tuple[Project, str | None]:
    """Return a project under the name that it may use, and any namespace that its path passes on."""
    if project.is_named or store.scope.is_limited:
        return project, None
    inherited = None
    # Another clone's or a removed worktree's memories would count as evidence, once they were stored.
    for entry in [one for one in registry.read() if one.name == project.name and not one.is_checked]:
        compared, inherited = _compare(store, entry) if identity.is_present(entry) else (entry, inherited)
        if project.is_past and compared.name != entry.name:
            project = replace(project, name=compared.name)
    if project.is_past:
        return project, inherited
    holder = identity.holder_of(project.root)
    if holder and holder.is_checked and holder.name_in_use == project.name:
        return project, inherited
    entry = projects.entry_of(project)
    if not entry.is_checked:  # the registry cannot be written
        entry, inherited = _compare(store, entry)
    return Project.of_entry(entry, project.root, project.git_folder), inherited


def _compare(store: ScopedStore, entry: Entry) -> tuple[Entry, str | None]:
    known = identity.names_in([one for one in registry.read() if one.name != entry.name])
    path_name = names.of_path(Path(entry.path))
    with store.read() as tx:
        own = namespaces.in_use_by(tx, entry.name)
        at_path = None if path_name in known else namespaces.in_use_by(tx, path_name)
        is_settled = entry.name != path_name and (at_path == own or at_path != path_name)
        earlier = _newest(tx, at_path) if at_path and not is_settled else []
        is_old = bool(earlier) and namespaces.is_from_before_format_3(tx, str(at_path))
        has_other_owner = entry.name != path_name and bool(namespaces.assigned_to(tx, path_name))
        unclaimed = {} if own or not entry.is_git else _unclaimed(tx, known | {path_name})
    related = _maybe_about(entry, unclaimed)
    if not earlier or has_other_owner:
        return identity.note_checked(entry, stranger_since=None, related=related), None
    is_same = _is_about(entry, earlier, is_old, _made_at(store))
    if is_same is not False:  # it is told only while the two are apart
        related.append(path_name)
    since = None if is_same else _last_written(earlier)
    return identity.note_checked(entry, stranger_since=since, related=related), at_path if is_same else None


def _made_at(store: ScopedStore) -> float:
    """Return when a store's file was made, or 0 if that is not known."""
    return 0 if store.settings.uses_postgres else marks.made_at(marks.of_folder(store.settings.db_path))


def _has_their_files(entry: Entry, records: list[Record]) -> bool:
    """Return whether a project has most of the files that some sessions worked on."""
    files = marks.telling_files(file for one in records if one.type in (EDIT, READ) for file in one.refs)
    return 2 * sum(os.path.lexists(entry.main_root / file) for file in files) > len(files)


def _last_written(records: list[Record]) -> float:
    return max(record.updated_at for record in records).timestamp()


def _is_about(entry: Entry, newest_first: list[Record], is_old: bool, store_made_at: float) -> bool | None:
    """Return whether the memories under an entry's path are its own, or None if nothing shows it."""
    # A turn has the time of its transcript, and may have been stored much later.
    was_there = marks.made_at(entry.marks) <= max(_last_written(newest_first), store_made_at)
    commits = _commits_in(newest_first)
    found = identity.existing_commits(entry, commits) if commits else None
    if found is None:
        # Newer memories come from a restore or an import, after which every folder may be younger.
        return was_there or not is_old or _has_their_files(entry, newest_first) or None
    # Older commits may be a template's, and a history may have been rewritten.
    if commits[0] in found or (found and was_there):
        return True
    return None if found or was_there else False


def _maybe_about(entry: Entry, by_namespace: dict[str, list[Record]]) -> list[str]:
    """Return the namespaces that name commits of an entry's repository, or name none and have its label."""
    commits = {ns: _commits_in(records) for ns, records in by_namespace.items()}
    every_commit = [commit for some in commits.values() for commit in some]
    found = (every_commit and identity.existing_commits(entry, every_commit)) or set()
    return [
        ns
        for ns, some in commits.items()
        if found.intersection(some) or (not some and names.label_in(ns) == names.label_in(entry.name))
    ]


def _unclaimed(tx: Transaction, known: set[str]) -> dict[str, list[Record]]:
    """Return the newest memories of each project's namespace that no entry of the registry has."""
    found = [ns for ns in namespaces.every(tx) if names.is_made_by_us(ns) and ns not in known]
    return {ns: records for ns in found[-MOST_NAMESPACES_COMPARED:] if (records := _newest(tx, ns))}


def _newest(tx: Transaction, ns: str) -> list[Record]:
    """Return a namespace's newest memories, and its newest notes, which alone say at which commit."""
    everything = memories.newest(tx, Filter.in_any_state([ns]), MEMORIES_READ)
    return everything + memories.newest(
        tx, Filter.in_any_state([ns], turns=False, activity=False), MEMORIES_READ
    )


def _commits_in(records: list[Record]) -> list[str]:
    holders = (record.details.get(anchors.WRITTEN, record.details) for record in records)
    named = (git_files.as_hash(str(one.get("commit"))) for one in holders if isinstance(one, dict))
    return list(dict.fromkeys(filter(None, named)))
