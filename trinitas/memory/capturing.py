"""Store new memories."""

import contextlib
from typing import Any

from msgspec.structs import replace

from trinitas import authors, times
from trinitas.code.checker import MAIN_BRANCHES
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import (
    corrections,
    editing,
    later_notes,
    lookup,
    mirror_checks,
    parts,
    repositories_below,
    staleness,
    writing,
)
from trinitas.memory.digesting import digests
from trinitas.memory.lessons import listing
from trinitas.memory.lessons.triggers import WHEN
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import CHECKED, RULE, RULE_TYPES, Record, Saved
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
    if part := parts.for_new(draft.record, store.scope):
        draft.record.details = draft.record.details | {listing.PART: part}
    saved, record = store_once(store, staleness.with_anchor(store, draft), supersedes, expected)
    saved.part = record.details.get(listing.PART)
    with contextlib.suppress(StoreError):  # it is stored, and that is what the caller must hear
        if saved.duplicate:
            saved.conflicts = corrections.reopen(store, record)
        else:
            others = Filter(namespaces=store.scope.to_search(record.ns), turns=False)
            similar = mirror_checks.current(store, store.similar(record, others, 3 * MOST_SIMILAR))
            saved.similar = [other for other in similar if other.is_curated][:MOST_SIMILAR]
            if record.type in RULE_TYPES and record.author == "agent" and not supersedes:
                saved.similar = _with_nearest_rules(store, record, saved.similar, others)
    return saved


def _with_nearest_rules(store: ScopedStore, rule: Record, found: list[Record], among: Filter) -> list[Record]:
    """Fill a list up with the caller's nearest rules. A change of mind may share no word with the old one."""
    nearest = later_notes.near(store, rule, replace(among, types=RULE_TYPES).own(store.scope))
    return list({one.id: one for one in (*found, *nearest)}.values())[:MOST_SIMILAR]


def create(store: ScopedStore, content: str, type: str, ns: str | None, fields: dict[str, Any]) -> Record:
    """Store a memory even if it is a duplicate."""
    if unknown := fields.keys() - _CREATABLE:
        raise InvalidInput(f"{min(unknown)} cannot be set. The fields are {', '.join(sorted(_CREATABLE))}.")
    fields = fields | {"expires_at": times.parse(fields.get("expires_at"), "expires_at", through=True)}
    if not ns:
        store, fields["refs"] = repositories_below.holding(store, fields.get("refs"))
    draft = staleness.with_anchor(store, store.draft(ns, content=content, type=type, **fields))
    with store.write(within=draft.record.ns) as tx:
        return writing.insert(tx, draft)


def store_once(
    store: ScopedStore, draft: writing.Draft, supersedes: str | None, expected: dict[str, Any] | None = None
) -> tuple[Saved, Record]:
    """Store a draft. If a current memory has the same text, add the draft's tags and so on to that one."""
    with store.write(within=None if supersedes else draft.record.ns) as tx:
        if supersedes and expected:
            editing.check_unchanged(store, tx, lookup.find(tx, supersedes), expected)
        outdated = lookup.latest(tx, supersedes, "supersedes") if supersedes else None
        if outdated and draft.record.ns == store.scope.own_ns != outdated.ns:
            raise InvalidInput(
                "supersedes names a memory that your team shares, and one of your own cannot replace it. "
                "Leave supersedes out."
            )
        if outdated:
            writing.check_may_change(outdated, store.scope)
            if not (outdated.details.get(listing.PART) or parts.named_in(draft.record)):
                draft.record.details.pop(listing.PART, None)  # a correction is told wherever the mistake was
        same_text = memories.duplicates_of(tx, draft.record)
        same_text.sort(
            key=lambda one: one.author != draft.record.author or not authors.is_own(one, store.scope)
        )
        duplicate = next((one for one in same_text if _may_take_in(one, draft.record)), None)
        if duplicate:
            changes = _combined(duplicate, draft.record)
            if _reaches_main_branch(store, duplicate):
                changes["details"] = staleness.confirmed_here(store, duplicate)
            # A check keeps the moment that the user gave it.
            if (when := draft.record.details.get(WHEN)) and not duplicate.details.get(listing.ENFORCED):
                changes["details"] = changes.get("details", duplicate.details) | {WHEN: when}
            if (part := _part_after(duplicate, draft.record)) != duplicate.details.get(listing.PART):
                changes["details"] = changes.get("details", duplicate.details) | {listing.PART: part}
            record = writing.edit(tx, duplicate, store.settings, by=draft.record, **changes)
        else:
            record = writing.insert(tx, draft)
        if outdated and outdated.id != record.id:
            record = writing.supersede(tx, outdated, record, store.settings)
    digests.follow_replacement(store, outdated, record)
    return Saved(id=record.id, duplicate=duplicate is not None, redacted=draft.redacted), record


def _may_take_in(stored: Record, repeat: Record) -> bool:
    """Return whether a repeat can join a stored memory without either one's words changing hands."""
    is_same_person = authors.person_of(stored) == authors.person_of(repeat)
    if is_same_person and stored.author == repeat.author:
        return True
    if repeat.author == "user":  # the user now says what their agent had noted
        return is_same_person and stored.author == "agent" and not _adds_words(stored, to=repeat)
    is_anothers_rule = repeat.type in RULE_TYPES and not is_same_person and stored.author != "repository"
    makes_a_rule = repeat.type in RULE_TYPES and stored.type not in RULE_TYPES
    return not (is_anothers_rule or makes_a_rule or _adds_words(repeat, to=stored))


def _part_after(stored: Record, repeat: Record) -> str | None:
    """Return a memory's part once it is repeated. What is said in two parts holds in the whole project."""
    part: str | None = stored.details.get(listing.PART)
    is_settled = stored.author == "user" or CHECKED in stored.details
    if (is_settled and repeat.author != "user") or authors.person_of(stored) != authors.person_of(repeat):
        return part
    is_kept = stored.type == RULE and parts.WHOLE_PROJECT not in repeat.refs
    return parts.named_in(repeat) or (part if is_kept or part == repeat.details.get(listing.PART) else None)


def _adds_words(record: Record, to: Record) -> bool:
    has_new_title = record.title is not None and to.title is None
    return has_new_title or to.metadata | record.metadata != to.metadata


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
        "author": "user" if repeat.author == "user" else stored.author,
        "title": stored.title or repeat.title,
        "tags": stored.tags + repeat.tags,
        "refs": stored.refs + repeat.refs,
        "metadata": stored.metadata | repeat.metadata,
        "importance": stored.importance if repeat.importance is None else repeat.importance,
        "expires_at": expires_at,
    }
