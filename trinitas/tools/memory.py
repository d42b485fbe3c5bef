"""The `memory` toolset: what an agent uses all day."""

from typing import Annotated

import msgspec
from msgspec.structs import asdict

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.errors import InvalidInput
from trinitas.memory import Memory, later_notes, parts, repositories_below, searching
from trinitas.memory.digesting import digests
from trinitas.memory.forgetting.erasing import UNKNOWN_BACKUPS
from trinitas.memory.lessons import triggers
from trinitas.memory.recalling import shape_for
from trinitas.memory.scope import EVERY
from trinitas.records import RULE, RULE_TYPES, Detail, HandoffStatus, Mode, Record, Saved
from trinitas.results import brief, shapes
from trinitas.results.budget import Json, first_that_fit, json_tokens
from trinitas.tools import paging
from trinitas.tools.toolset import (
    OK,
    Importance,
    Limit,
    Metadata,
    Offset,
    SearchNs,
    Sentences,
    Tags,
    Time,
    Toolset,
)

toolset = Toolset("memory")

Supersedes = Annotated[str | None, about("id that it replaces")]


class SearchFilters(msgspec.Struct):
    type: str | None = None
    tags: Tags = None
    agent_id: str | None = None
    session_id: str | None = None
    file: str | None = None
    branch: str | None = None
    speaker: Annotated[str | None, about("user, assistant")] = None
    date_from: str | None = None
    date_to: str | None = None
    include_superseded: bool = False
    as_of: str | None = None


class ForgetFilter(msgspec.Struct):
    type: str | None = None
    tags: Tags = None
    date_before: str | None = None
    session_id: str | None = None
    ns: str | None = None


@toolset.tool(Effect.SETS, always_loaded=True)
def capture(
    memory: Memory,
    content: str,
    type: Annotated[str, about("note, rule, decision, error...")] = "note",
    title: Annotated[str | None, about("Its subject")] = None,
    tags: Tags = None,
    ns: str | None = None,
    metadata: Metadata = None,
    importance: Importance = None,
    expires_at: Time = None,
    supersedes: Supersedes = None,
    refs: Annotated[Tags, about("Files")] = None,
    when: Annotated[str | None, about(f"A rule's: {triggers.FORMS}")] = None,
) -> Json:
    """Remember one fact, fix or rule of the user's. Personal ones go to ns "global"."""
    saved = memory.capture(
        content,
        type,
        tags,
        title=title,
        ns=ns,
        metadata=metadata,
        importance=importance,
        expires_at=expires_at,
        supersedes=supersedes,
        refs=refs,
        when=when,
    )
    similar = [shapes.preview(record, 200) for record in saved.similar]
    result: Json = {
        "id": saved.id,
        "duplicate": saved.duplicate,
        "redacted": saved.redacted,
        "similar": similar,
    }
    if saved.part:
        result["part"] = f'Briefed only in {saved.part}. If it holds everywhere, repeat with refs ["./"].'
    elif type.lower() == RULE and not (ns or refs) and (here := parts.of_caller(memory.scope)):
        result["part"] = f'Told in the whole project. If it holds only here, repeat with refs ["{here}/"].'
    if saved.conflicts:
        result["conflicts"] = [shapes.preview(record, 200) for record in saved.conflicts]
    if (similar or saved.conflicts) and not supersedes:
        result["hint"] = "If this makes a similar memory wrong, repeat the call with its id in supersedes."
        rule = next((one for one in saved.similar if one.type in RULE_TYPES), None)
        if rule and (when or type.lower() in RULE_TYPES):
            # Superseding the old one instead would lose its evidence, its moment and its place.
            result["hint"] += (
                f' If it only says {rule.id} again, keep that one: capture its exact words with type "rule", '
                f'ns "{rule.ns}", supersedes "{saved.id}" and no when.'
            )
    return result


@toolset.tool(Effect.READS)
def search(
    memory: Memory,
    query: str,
    mode: Mode = "hybrid",
    ns: SearchNs = None,
    limit: Annotated[int, about(minimum=1, maximum=100)] = 20,
    filters: SearchFilters | None = None,
    rerank: bool | None = None,
    detail: Detail | None = None,
) -> Json:
    """Rank memories and past work; try limit 4 first. Read on from an offset with memory_get.
    No date or branch: as before."""
    detail = detail or memory.store.default_detail
    hits = memory.search(
        query,
        mode=mode,
        ns=ns,
        limit=limit,
        rerank=rerank,
        detail=detail,
        longest=shapes.LONGEST_HELD,
        **asdict(filters or SearchFilters()),
    )
    may_lack_later_notes = hits.mode == "keyword" or limit < later_notes.AMPLE_LIMIT
    if may_lack_later_notes and not (filters and filters.as_of):
        within = searching.namespaces_to_search(memory.store, ns)
        later_notes.attach_to_best(memory.store, hits, within, by_meaning=hits.mode != "keyword")
    if detail == "brief":
        is_wider = ns == EVERY or bool(repositories_below.their_namespaces(memory.store))
        items = brief.first_that_fit(hits, limit, hits.note, with_ns=is_wider)
    else:
        items = list(map(shapes.hit, hits))
    results, _ = first_that_fit(items, memory.settings.max_tokens_search)
    left_out = len(hits) - len(results)
    note = hits.note or (None if hits else shapes.NOTHING_FOUND)
    result = shapes.without_empty({"note": note})  # first, since it says how to read the hits
    result |= {"results": results, "mode": hits.mode, "truncated": left_out > 0}
    if left_out and detail == "full":
        result["hint"] = f"{left_out} more did not fit. Narrow the query or filter it."
    return result


@toolset.tool(Effect.READS, always_loaded=True)
def recall(
    memory: Memory,
    query: str | None = None,
    ns: SearchNs = None,
    mode: Mode = "hybrid",
    limit: Limit = 10,
    offset: Offset = 0,
    max_tokens: Annotated[int, about(minimum=50)] | None = None,
    detail: Detail | None = None,
    as_of: str | None = None,
) -> Json:
    """Load memories on a topic, within max_tokens: whole if detail is full. With no query, a briefing for
    when you start work. To filter, use search."""
    detail = detail or memory.store.default_detail
    budget = max_tokens or memory.settings.max_tokens_recall
    lessons = {} if (query or "").strip() or offset or as_of else _lessons_to_recall(memory, ns, budget)
    first: Json = shapes.without_empty({shapes.LESSONS: lessons})
    budget -= json_tokens(first) if first else 0
    found = memory.recall(
        query, ns=ns, mode=mode, limit=limit, offset=offset, max_tokens=budget, detail=detail, as_of=as_of
    )
    found[:] = [one for one in found if one.id not in lessons]
    return first | paging.recall_result(found, budget, shape_for(detail, ns))


def _lessons_to_recall(memory: Memory, ns: str | None, budget: int) -> dict[str, str]:
    """Return the line of each lesson that a briefing leads with, by its id."""
    from trinitas.hooks import lesson_block
    from trinitas.sessions.reminding import Sessions

    known = Sessions(memory).lessons(ns=ns) if ns != EVERY else []  # one project's are not for another
    chosen = lesson_block.for_recall(known, min(budget, memory.settings.max_tokens_result))
    return {one.id: lesson_block.line(one) for one in chosen}


@toolset.tool(Effect.READS)
def memory_get(
    memory: Memory,
    id: str,
    context: Annotated[int, about("Turns on each side", minimum=0, holds="count")] = 0,
    history: bool = False,
    offset: Offset = 0,
    max_chars: Limit = 20_000,
    version: int | None = None,
    field: str | None = None,
) -> Json:
    """Read one memory by id, with its links."""
    return paging.read_memory(memory, id, paging.Part(offset, max_chars, version, field), context, history)


@toolset.tool(Effect.SETS)
def memory_update(
    memory: Memory,
    id: str,
    content: str | None = None,
    title: str | None = None,
    type: str | None = None,
    ns: str | None = None,
    tags: Tags = None,
    refs: Tags = None,
    metadata: Metadata = None,
    importance: float | None = None,
    pinned: bool | None = None,
    archived: bool | None = None,
    agent_id: str | None = None,
    created_at: str | None = None,
    expires_at: str | None = None,
    superseded_by: str | None = None,
    session_id: str | None = None,
    role: str | None = None,
    speaker: str | None = None,
    when: str | None = None,
    clear: Annotated[Tags, about("Fields to empty")] = None,
) -> Json:
    """Edit, pin or archive a memory; history is kept. If the fact changed, capture with supersedes."""
    fields = {
        "content": content,
        "title": title,
        "type": type,
        "ns": ns,
        "tags": tags,
        "refs": refs,
        "metadata": metadata,
        "importance": importance,
        "pinned": pinned,
        "archived": archived,
        "agent_id": agent_id,
        "created_at": created_at,
        "expires_at": expires_at,
        "superseded_by": superseded_by,
        "session_id": session_id,
        "role": role,
        "speaker": speaker,
        "when": when,
    }
    changes = {name: value for name, value in fields.items() if value is not None}
    if not (changes or clear):
        raise InvalidInput("Nothing to change. Give a field, such as content, tags or pinned.")
    cleared = dict.fromkeys(clear or ())
    memory.update(id, **(cleared | changes))
    return OK


@toolset.tool(Effect.DESTROYS)
def forget(
    memory: Memory,
    id: str | None = None,
    filter: ForgetFilter | None = None,
    confirm: bool = False,
    purge_backups: bool = False,
) -> Json:
    """Erase for good when the user asks; without confirm it only counts. To hide, archive with
    memory_update."""
    if purge_backups and confirm and not (id or filter):
        outcome = memory.purge_backups()
    else:
        conditions = asdict(filter or ForgetFilter())
        outcome = memory.forget(id, confirm=confirm, purge_backups=purge_backups, **conditions)
        digests.rewrite(memory.store, outcome)
    hints = []
    if outcome.backups and not purge_backups:
        hints.append("Backups still hold the text. If the user agrees, pass only purge_backups and confirm.")
    if purge_backups and confirm and not memory.settings.uses_postgres:
        hints.append(UNKNOWN_BACKUPS)
    if outcome.earlier:
        hints.append("These superseded the memories in earlier, which stay. Forget them too if need be.")
    if outcome.also_in:
        hints.append("The memories in also_in share words with it, and stay. Forget them too if need be.")
    if not outcome.matched and filter and not (filter.ns or filter.session_id):
        hints.append(f'Only ns {memory.ns} was checked. Put ns "*" in the filter for all.')
    elif outcome.matched and not confirm:
        hints.append("Call again with confirm true to erase them.")
    elif filter and filter.session_id and not confirm:
        hints.append("Nothing of it is stored yet. Call again with confirm true to keep it out.")

    result: Json = {"removed": outcome.removed}
    if confirm:
        result["erased"] = outcome.erased
        result |= shapes.without_empty(
            {"obstacle": outcome.obstacle, "backups": outcome.backups, "purged": outcome.purged}
        )
    else:
        result["matched"] = outcome.matched
    named = {name: _previews(getattr(outcome, name)) for name in ("sample", "repeats", "earlier", "also_in")}
    return result | shapes.without_empty(named | {"runs": outcome.runs, "hint": " ".join(hints)})


@toolset.tool(Effect.ADDS)
def handoff(
    memory: Memory,
    task: str,
    status: HandoffStatus,
    progress: str,
    decisions: Sentences = None,
    files: Tags = None,
    next_steps: Sentences = None,
    ns: str | None = None,
) -> Json:
    """Before you stop, leave the state of your work for the next session; it replaces this task's last
    handoff."""
    saved = memory.handoff(
        task, status, progress, decisions=decisions, files=files, next_steps=next_steps, ns=ns
    )
    return _saved_result(saved)


@toolset.tool(Effect.SETS)
def adr(
    memory: Memory,
    title: str,
    context: str,
    decision: str,
    alternatives: Sentences = None,
    consequences: Sentences = None,
    tags: Tags = None,
    ns: str | None = None,
    supersedes: str | None = None,
) -> Json:
    """Record a design decision with its reasons."""
    saved = memory.adr(
        title,
        context,
        decision,
        alternatives=alternatives,
        consequences=consequences,
        tags=tags,
        ns=ns,
        supersedes=supersedes,
    )
    return _saved_result(saved)


def _previews(records: list[Record]) -> list[Json]:
    return [shapes.preview(record, 80) | {"ns": record.ns} for record in records]


def _saved_result(saved: Saved) -> Json:
    return {name: value for name, value in asdict(saved).items() if value}
