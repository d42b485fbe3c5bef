"""Store new memories."""

import contextlib
from typing import Any

from trinitas import times
from trinitas.code.checker import MAIN_BRANCHES
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import editing, lookup, mirror_checks, staleness, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record, Saved
from trinitas.store import memories
from trinitas.store.filters import Filter

MOST_SIMILAR = 3
_CREATABLE = {"title", "agent_id", "metadata", "tags", "refs", "importance", "pinned", "expires_at"}


def capture(
    store: ScopedStore, draft: writing.Draft, supersedes: str | None, expected: dict[str, Any] | None = None
) -> Saved:
    """Store a memory unless it is a duplicate, and list the memories that are similar to it.

    `expected` has values that the superseded memory must still have.
    """
    saved, record = store_once(store, staleness.with_anchor(store, draft), supersedes, expected)
    if not saved.duplicate:
        with contextlib.suppress(StoreError):  # it is stored, and that is what the caller must hear
            others = Filter(namespaces=store.scope.to_search(record.ns), turns=False)
            similar = mirror_checks.current(store, store.similar(record, others, 3 * MOST_SIMILAR))
            saved.similar = [other for other in similar if other.is_curated][:MOST_SIMILAR]
    return saved


def create(store: ScopedStore, content: str, type: str, ns: str | None, fields: dict[str, Any]) -> Record:
    """Store a memory even if it is a duplicate."""
    if unknown := fields.keys() - _CREATABLE:
        raise InvalidInput(f"{min(unknown)} cannot be set. The fields are {', '.join(sorted(_CREATABLE))}.")
    fields = fields | {"expires_at": times.parse(fields.get("expires_at"), "expires_at", through=True)}
    draft = staleness.with_anchor(store, store.draft(ns, content=content, type=type, **fields))
    with store.write(within=draft.record.ns) as tx:
        return writing.insert(tx, draft)


def store_once(
    store: ScopedStore, draft: writing.Draft, supersedes: str | None, expected: dict[str, Any] | None = None
) -> tuple[Saved, Record]:
    """Store a draft. If a current memory has the same text, add the draft's tags and so on to that one."""
    with store.write(within=None if supersedes else draft.record.ns) as tx:
        if supersedes and expected:
            editing.check_unchanged(tx, lookup.find(tx, supersedes), expected)
        outdated = lookup.latest(tx, supersedes, "supersedes") if supersedes else None
        if outdated and draft.record.ns == store.scope.own_ns != outdated.ns:
            raise InvalidInput(
                "supersedes names a memory that your team shares, and one of your own cannot replace it. "
                "Leave supersedes out."
            )
        duplicate = memories.duplicate_of(tx, draft.record)
        if duplicate:
            changes = _combined(duplicate, draft.record)
            if _reaches_main_branch(store, duplicate):
                changes["details"] = staleness.confirmed_here(store, duplicate)
            record = writing.edit(tx, duplicate, store.settings, **changes)
        else:
            record = writing.insert(tx, draft)
        if outdated and outdated.id != record.id:
            record = writing.supersede(tx, outdated, record, store.settings)
    return Saved(id=record.id, duplicate=duplicate is not None, redacted=draft.redacted), record


def _reaches_main_branch(store: ScopedStore, stored: Record) -> bool:
    """Return whether a repeat brings to a main branch what was first said on another."""
    scope = store.scope
    main_branches = set(MAIN_BRANCHES)
    if scope.project and (default_branch := scope.project.default_branch):
        main_branches.add(default_branch)
    return scope.branch in main_branches and stored.branch not in (None, *main_branches)


def _combined(stored: Record, repeat: Record) -> dict[str, Any]:
    """The fields of a stored memory once it has gained what its repeat adds."""
    expires_at = None
    if stored.expires_at and repeat.expires_at:
        expires_at = max(stored.expires_at, repeat.expires_at)
    return {
        "type": repeat.type if stored.type == "note" else stored.type,
        "title": stored.title or repeat.title,
        "tags": stored.tags + repeat.tags,
        "refs": stored.refs + repeat.refs,
        "metadata": stored.metadata | repeat.metadata,
        "importance": stored.importance if repeat.importance is None else repeat.importance,
        "expires_at": expires_at,
    }
