"""Say where a project's memories may be, where nothing shows whether two projects are one."""

import shlex

from trinitas.git import identity
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION
from trinitas.store import memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

SESSIONS_TOLD = 5
"""After so many, the user has heard it. Only the doctor goes on saying it."""
MOST_NAMED = 3


def advice(store: ScopedStore, *, has_found_nothing: bool = False, always: bool = False) -> str | None:
    """Return some sentences on other namespaces that may have the caller's memories, if there are any.

    A search that `has_found_nothing` in a plain folder also hears of `default`, and of a folder above.
    """
    scope, found = store.scope, store.scope.project
    if store.settings.ns or scope.home is None:
        return None
    related = projects.related_names(found) if found else scope.former_names
    is_plain = has_found_nothing and found is not None and not (found.has_git or found.is_named)
    if not (related or is_plain):
        return None
    with store.read() as tx:
        digests = memories.newest(tx, Filter(namespaces=[scope.ns], types=(SESSION,)), SESSIONS_TOLD)
        if len(digests) == SESSIONS_TOLD and not always:
            return None
        others = dict.fromkeys(
            ns for name in related if (ns := _with_memories(tx, name)) not in (None, scope.ns)
        )
        where = "" if found else " on the team's server"
        sentences = [
            f"This project may have earlier memories in the namespace {ns}. If it is the same "
            f"project, the user can run `trinitas ns merge {shlex.quote(str(ns))} {shlex.quote(scope.ns)}`{where}."
            for ns in list(others)[-MOST_NAMED:]
        ]
        if found and is_plain:
            sentences += _for_a_plain_folder(tx, found)
    return " ".join(sentences) or None


def _for_a_plain_folder(tx: Transaction, found: Project) -> list[str]:
    sentences = []
    above = next(filter(None, map(identity.holder_of, found.root.parents)), None)
    if above and (ns := _with_memories(tx, above.name)):
        sentences.append(
            f"A folder above this one has its own namespace, {ns}. To share it with all its subfolders, "
            f"run `trinitas ns name {shlex.quote(ns)}` there."
        )
    if _with_memories(tx, DEFAULT) == DEFAULT:
        sentences.append(f"Memories from outside any project are in the namespace {DEFAULT}.")
    return sentences


def _with_memories(tx: Transaction, name: str) -> str | None:
    """Return the namespace that a project's name stands for, if the caller sees any memory in it."""
    ns = namespaces.in_use_by(tx, name)
    return ns if ns and memories.newest(tx, Filter(namespaces=[ns]), 1) else None
