"""Say where a project's memories may be, where nothing shows whether two projects are one."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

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
_ON_OLD_DEFAULT = (
    "Earlier versions put the rules, notes and sessions of every folder without git into the namespace "
    f"{DEFAULT}, where a search with that ns finds them. To bring this project's here, the user can run "
    f"`trinitas ns merge {DEFAULT} --folder .`."
)


def advice(store: ScopedStore, *, always: bool = False) -> str | None:
    """Return how to merge the namespaces that may be the caller's project's too, if there are any."""
    return " ".join(_on_earlier_memories(store, always=always)) or None


def advice_on_search(store: ScopedStore, *, has_hits: bool) -> str | None:
    """Return `advice`, and where else to look: in the namespaces around a plain folder, and in `default`."""
    sentences, own = _on_earlier_memories(store, always=False), store.scope.ns
    found = None if store.settings.ns else store.scope.project
    if found and not (found.has_git and has_hits):
        with store.read() as tx:
            if not found.has_git:
                sentences += _on_neighbours(tx, found.root, own, has_hits=has_hits)
            if not has_hits and _has_old_default(tx, own):
                sentences.append(_ON_OLD_DEFAULT)
            elif not (has_hits or found.has_git) and _with_memories(tx, [DEFAULT], own) == [DEFAULT]:
                sentences.append(f"Memories from outside any project are in the namespace {DEFAULT}.")
    return " ".join(dict.fromkeys(sentences)) or None


def _on_earlier_memories(store: ScopedStore, *, always: bool) -> list[str]:
    scope, found = store.scope, store.scope.project
    related = projects.related_names(found) if found else scope.former_names
    # A repository has something in `default` only if a session began outside it.
    may_be_in_default = found and (always or not found.has_git)
    if store.settings.ns or not (related or may_be_in_default):
        return []
    where = "" if found else " on the team's server"
    with store.read() as tx:
        digests = memories.newest(tx, Filter(namespaces=[scope.ns], types=(SESSION,)), SESSIONS_TOLD)
        if len(digests) == SESSIONS_TOLD and not always:
            return []
        others = _with_memories(tx, related, scope.ns)[-MOST_NAMED:]
        if found and found.former_names and found.name != scope.ns:  # other machines wrote under its old name
            others += [found.name] * memories.count_up_to(tx, [found.name], 1)
        on_default = [_ON_OLD_DEFAULT] if may_be_in_default and _has_old_default(tx, scope.ns) else []
    return [*(_on_merging(ns, scope.ns, where) for ns in others), *on_default]


def _on_neighbours(tx: Transaction, folder: Path, own: str, *, has_hits: bool) -> Iterator[str]:
    names = [entry.name_in_use for entry in identity.entries_below(folder)]
    if below := _with_memories(tx, names[-MOST_BELOW:], own):
        yield f"The projects in this folder have their own namespaces: {', '.join(below)}."
    if not has_hits:
        above = [entry.name for _, entry in identity.holders_of(folder.parents)]
        yield from map(_on_sharing, _with_memories(tx, above, own)[:1])


def _has_old_default(tx: Transaction, own: str) -> bool:
    """Return whether `default` has memories from the versions that made no project of a plain folder."""
    old = Filter(namespaces=[DEFAULT], is_of_older_format=True)
    return own != DEFAULT and bool(memories.newest(tx, old, 1))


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
