"""Say where a project's memories may be, where nothing shows whether two projects are one."""

import shlex
from collections.abc import Sequence

from trinitas.git import identity
from trinitas.git import project as projects
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import SESSION
from trinitas.store import memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

SESSIONS_TOLD = 5
"""After so many, the user has heard it. Only the doctor goes on saying it."""
MOST_NAMED = 3
MOST_BELOW = 10


def advice(store: ScopedStore, *, always: bool = False) -> str | None:
    """Return how to merge the namespaces that may be the caller's project's too, if there are any."""
    scope, found = store.scope, store.scope.project
    related = projects.related_names(found) if found else scope.former_names
    if store.settings.ns or not related:
        return None
    with store.read() as tx:
        digests = memories.newest(tx, Filter(namespaces=[scope.ns], types=(SESSION,)), SESSIONS_TOLD)
        others = _with_memories(tx, related, scope.ns) if always or len(digests) < SESSIONS_TOLD else []
    where = "" if found else " on the team's server"
    return " ".join(_on_merging(ns, scope.ns, where) for ns in others[-MOST_NAMED:]) or None


def advice_on_search(store: ScopedStore, *, has_hits: bool) -> str | None:
    """Return `advice`. A search in a plain folder also hears of the namespaces around it."""
    sentences, found = [advice(store)], store.scope.project
    if found and not (found.has_git or store.settings.ns):
        own, above = store.scope.ns, filter(None, map(identity.holder_of, found.root.parents))
        names = [entry.name_in_use for entry in identity.entries_below(found.root)]
        with store.read() as tx:
            if below := _with_memories(tx, names[-MOST_BELOW:], own):
                sentences.append(
                    f"The projects in this folder have their own namespaces: {', '.join(below)}."
                )
            if not has_hits:
                outer = _with_memories(tx, [entry.name for entry in above], own)[:1]
                sentences += [_on_sharing(ns) for ns in outer]
                if _with_memories(tx, [DEFAULT], own) == [DEFAULT]:
                    sentences.append(f"Memories from outside any project are in the namespace {DEFAULT}.")
    return " ".join(filter(None, sentences)) or None


def _on_merging(other: str, own: str, where: str) -> str:
    command = shlex.join(["trinitas", "ns", "merge", other, own])
    return (
        f"This project may have earlier memories in the namespace {other}. "
        f"If it is the same project, the user can run `{command}`{where}."
    )


def _on_sharing(ns: str) -> str:
    return (
        f"A folder above this one has the namespace {ns}. To share that with all its subfolders, "
        f"the user can run `trinitas ns name {shlex.quote(ns)}` there."
    )


def _with_memories(tx: Transaction, names: Sequence[str], but: str) -> list[str]:
    """Return the namespaces of some projects, as far as the caller sees any memory in them."""
    found = dict.fromkeys(namespaces.in_use_by(tx, name) for name in names)
    return [ns for ns in found if ns and ns != but and memories.newest(tx, Filter(namespaces=[ns]), 1)]
