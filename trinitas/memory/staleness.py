"""Mark the memories that have gone out of date, as they are recalled. The store is not changed."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from trinitas.code import anchors, checker
from trinitas.git import git_files
from trinitas.git.project import Project
from trinitas.memory import writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMIT, Hit, Marked, Record
from trinitas.search import ranking
from trinitas.store import memories, pairs
from trinitas.store.filters import Filter

M = TypeVar("M", bound=Marked)

HOOK_TIMEOUT_SECONDS = 0.4


def marked(store: ScopedStore, records: Sequence[Record], timeout: float | None = None) -> list[Marked]:
    """Return these memories with what a check against the caller's checkout finds."""
    return mark(store, [one if isinstance(one, Marked) else Marked.of(one) for one in records], timeout)


def mark(store: ScopedStore, records: list[M], timeout: float | None = None) -> list[M]:
    """Set the marks of these memories. A correction from a branch that is not merged gives none."""
    corrections = _corrections(store, records)
    _check_code(store, [*records, *(later for later, _ in corrections)], timeout)
    for later, earlier in corrections:
        if ranking.may_demote(later, earlier) and (earlier.unmerged or not later.unmerged):
            earlier.newer = earlier.newer or later.id
    return records


def _corrections(store: ScopedStore, records: Sequence[Marked]) -> list[tuple[Marked, Marked]]:
    """Return each note that was judged to correct one of these, newest first, with that one."""
    keys = [one.key for one in records if one.is_curated]
    if not keys:
        return []
    with store.read() as tx:
        found = pairs.find(tx, Filter(keys=keys), [pairs.CORRECTS])
        later = memories.by_keys(tx, [key for key, _ in found]) if found else []
    return [
        (Marked.of(new), old)
        for new, (_, key) in zip(later, found, strict=True)
        for old in records
        if old.key == key
    ]


def _check_code(store: ScopedStore, records: Sequence[Marked], timeout: float | None) -> None:
    """Check this project's memories. A client on another machine gets their anchors instead."""
    scope = store.scope
    if not (store.settings.code_checks and scope.has_checkout):
        return
    anchored, last_commits = [], _last_commits(store, records)
    for record in records:
        passage = record.passage if isinstance(record, Hit) else None
        anchor = anchors.of(record, passage) if record.ns == scope.ns else None
        if anchor:
            anchored.append((record, replace(anchor, last_commit=last_commits.get(anchor.branch))))
    if scope.project is None:
        for record, anchor in anchored:
            record.anchor = (record.anchor or {}) | msgspec.to_builtins(anchor)
    elif anchored and (checkout := checkout_of(scope.project)):
        found = checker.check([anchor for _, anchor in anchored], checkout, store.settings.home, timeout)
        for (record, _), marks in zip(anchored, found, strict=True):
            for name, text in marks._asdict().items():  # what a mirror's own file showed comes first
                setattr(record, name, getattr(record, name) or text)


def _last_commits(store: ScopedStore, records: Sequence[Record]) -> dict[str | None, str | None]:
    """Return the last commit that a session made on each of these memories' side branches."""
    names = {one.branch for one in records} - {None, store.scope.branch, *checker.MAIN_BRANCHES}
    if not names:
        return {}
    commits = Filter(namespaces=[store.scope.ns], types=(COMMIT,), activity=True)
    with store.read() as tx:
        found = [one for name in names for one in memories.newest(tx, replace(commits, branch=name), 1)]
    return {one.branch: git_files.as_hash(str(one.details.get("commit"))) for one in found}


def present_moment(store: ScopedStore, record: Record) -> dict[str, Any]:
    """Return where the caller's checkout stands, as a memory's `details` keep it."""
    project = store.scope.project
    if project is None or project.git_folder is None:
        return anchors.moment_now(record, store.scope.told_commit, None)
    return anchors.moment_now(record, head_of(project), project.root)


def confirmed_here(store: ScopedStore, record: Record) -> dict[str, Any]:
    """Return a memory's `details` with the word that it holds in the caller's checkout as that is now."""
    branch = {"branch": store.scope.branch} if store.scope.branch else {}
    return record.details | {anchors.CONFIRMED: present_moment(store, record) | branch}


def anchored_to_checkout(store: ScopedStore, record: Record) -> dict[str, Any]:
    """Return a memory's `details` with the commit at which it is being written, if it has one."""
    scope = store.scope
    if record.ns != scope.ns or not scope.has_checkout:
        return record.details
    moment = present_moment(store, record)
    return record.details | {anchors.WRITTEN: moment} if "commit" in moment else record.details


def with_anchor(store: ScopedStore, draft: writing.Draft) -> writing.Draft:
    """Give a draft the commit at which it is being written, and return it."""
    draft.record.details = anchored_to_checkout(store, draft.record)
    return draft


def head_of(project: Project) -> str | None:
    """Return the commit that is checked out, or None if there is none yet."""
    return git_files.head(project.git_folder) if project.git_folder else None


def checkout_of(project: Project) -> checker.Checkout | None:
    """Return a project as the checker takes it, or None if it has no git."""
    if project.git_folder is None:
        return None
    return checker.Checkout(project.root, project.git_folder, project.branch, project.default_branch)
