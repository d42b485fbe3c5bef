"""The `manage` toolset: exact control, for programs. Without `ns`, reads and clean-ups cover all."""

from typing import Annotated

from protocol.arguments import about
from protocol.registry import Effect
from trinitas import authors
from trinitas.events.event import Batch, Event
from trinitas.memory import Memory, reading, related_namespaces
from trinitas.memory.scope import EVERY
from trinitas.reasoning.distilling import backlog
from trinitas.records import Page, Record
from trinitas.results import shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, shrink
from trinitas.store import sources
from trinitas.tools.toolset import OK, Importance, Limit, Metadata, Ns, Tags, Time, Toolset

toolset = Toolset("manage")

AnyNs = Annotated[str | None, about("Default: all namespaces")]
ITEM_TOKENS = 2000
MAX_LISTED = 1000
Ignored = Annotated[str | None, about("Not used. Hooks of version 0.2 send it")]


@toolset.tool(Effect.ADDS)
def memory_create(
    memory: Memory,
    content: str,
    type: str = "note",
    title: str | None = None,
    agent_id: str | None = None,
    ns: Ns = None,
    metadata: Metadata = None,
    tags: Tags = None,
    refs: Tags = None,
    importance: Importance = None,
    pinned: bool = False,
    expires_at: Time = None,
) -> Json:
    """Store a memory with exactly these fields, even if its text is there already. In everyday use prefer
    capture, which notices repeats."""
    record = memory.create(
        content,
        type,
        ns=ns,
        title=title,
        agent_id=agent_id,
        metadata=metadata,
        tags=tags,
        refs=refs,
        importance=importance,
        pinned=pinned,
        expires_at=expires_at,
    )
    return {"id": record.id}


@toolset.tool(Effect.READS)
def memory_list(
    memory: Memory,
    agent_id: str | None = None,
    ns: AnyNs = None,
    types: Tags = None,
    tags: Tags = None,
    pinned: bool | None = None,
    archived: Annotated[bool, about("List the archived instead")] = False,
    before: Time = None,
    after: Time = None,
    limit: Limit = 50,
    cursor: Annotated[str | None, about("nextCursor of the page before")] = None,
    include_superseded: bool = False,
    include_expired: bool = False,
) -> Json:
    """Page through memories, newest first. To find them by subject, use search."""
    wanted = reading.list_filter(
        memory.store,
        ns=ns,
        types=types,
        tags=tags,
        agent_id=agent_id,
        pinned=pinned,
        archived=archived,
        include_superseded=include_superseded,
        include_expired=include_expired,
        before=before,
        after=after,
    )
    limit = min(limit, MAX_LISTED)
    cursors = []

    def as_item(record: Record) -> Json:
        cursors.append(Page([record], has_more=True).cursor)
        return shrink(shapes.listed(record), ITEM_TOKENS)

    with reading.streamed(memory.store, wanted, limit + 1, cursor=cursor) as records:
        items, _ = first_that_fit(map(as_item, records), memory.settings.max_tokens_result)
    items = items[:limit]
    has_more = len(cursors) > len(items)
    return {"items": items, "nextCursor": cursors[len(items) - 1]} if has_more else {"items": items}


@toolset.tool(Effect.READS)
def memory_search(memory: Memory, query: str, ns: AnyNs = None, limit: Limit = 20) -> Json:
    """Find memories by keyword alone. search also matches meaning, and has filters."""
    hits = memory.search(
        query,
        mode="keyword",
        ns=ns or EVERY,
        limit=min(limit, MAX_LISTED),
        rerank=False,
        longest=shapes.LONGEST_HELD,
    )
    items, truncated = first_that_fit(map(shapes.hit, hits), memory.settings.max_tokens_search)
    if truncated:
        return {"items": items, "truncated": True, "hint": "More did not fit. Narrow the query."}
    return {"items": items}


@toolset.tool(Effect.DESTROYS)
def memory_delete(memory: Memory, id: str, hard: bool = False) -> Json:
    """Archive a memory, or with hard erase it. To also erase what was made from it, use forget."""
    if hard:
        return {"removed": memory.delete(id).removed}
    memory.archive(id)
    return {"removed": 1}


@toolset.tool(Effect.DESTROYS)
def memory_cleanup(memory: Memory, ns: AnyNs = None) -> Json:
    """Erase the memories that have expired. To erase others, use forget."""
    return {"removed": memory.cleanup(ns).removed}


@toolset.tool(Effect.SETS)
def memory_archive(memory: Memory, id: str) -> Json:
    """Hide a memory from searches and lists. memory_unarchive undoes it; forget erases."""
    memory.archive(id)
    return OK


@toolset.tool(Effect.SETS)
def memory_unarchive(memory: Memory, id: str) -> Json:
    """Bring an archived memory back. memory_list with archived shows them."""
    memory.unarchive(id)
    return OK


@toolset.tool(Effect.SETS)
def memory_pin(memory: Memory, id: str) -> Json:
    """Put a memory in every briefing that recall gives."""
    memory.pin(id)
    return OK


@toolset.tool(Effect.SETS)
def memory_unpin(memory: Memory, id: str) -> Json:
    """Take a pinned memory out of the briefing. search still finds it."""
    memory.unpin(id)
    return OK


@toolset.tool(Effect.SETS)
def memory_tags_add(memory: Memory, id: str, tags: list[str]) -> Json:
    """Add tags and keep the others. To replace them all, use memory_update."""
    memory.add_tags(id, tags)
    return OK


@toolset.tool(Effect.SETS)
def memory_tags_remove(memory: Memory, id: str, tags: list[str]) -> Json:
    """Remove these tags and keep the others. To replace them all, use memory_update."""
    memory.remove_tags(id, tags)
    return OK


@toolset.tool(Effect.SETS)
def memory_refs_add(memory: Memory, id: str, refs: list[str]) -> Json:
    """Attach paths, URLs or ticket names. To point at another memory, use memory_link."""
    memory.add_refs(id, refs)
    return OK


@toolset.tool(Effect.SETS)
def memory_refs_remove(memory: Memory, id: str, refs: list[str]) -> Json:
    """Detach these refs and keep the others. To replace them all, use memory_update."""
    memory.remove_refs(id, refs)
    return OK


@toolset.tool(Effect.SETS)
def memory_link(
    memory: Memory, from_id: str, to_id: str, relation: Annotated[str, about('Default "related"')] = "related"
) -> Json:
    """Link two memories; memory_get shows it from both. To retire one, capture with supersedes."""
    memory.link(from_id, to_id, relation)
    return OK


@toolset.tool(Effect.ADDS)
def memory_summarize(memory: Memory, id: str) -> Json:
    """Store the most central sentences of a long memory as a new one. For several, use
    memory_summarize_thread."""
    return {"id": memory.summarize([id]).id}


@toolset.tool(Effect.ADDS)
def memory_summarize_thread(memory: Memory, source_ids: list[str]) -> Json:
    """Store the most central sentences of several memories as a new one. To keep all their text, use
    memory_merge."""
    return {"id": memory.summarize(source_ids).id}


@toolset.tool(Effect.ADDS)
def memory_merge(
    memory: Memory,
    source_ids: list[str],
    target_title: str | None = None,
    ns: Annotated[str | None, about("Default: the first source's")] = None,
) -> Json:
    """Join memories into a new one, without repeats and with all their tags and refs. The sources stay.
    To shorten them, use memory_summarize_thread."""
    return {"id": memory.merge(source_ids, title=target_title, ns=ns).id}


@toolset.tool(Effect.ADDS)
def task_add_note(memory: Memory, id: str, note: str) -> Json:
    """Add a note to a task. To change its status too, use task_update_status."""
    return {"id": memory.add_task_note(id, note).id}


@toolset.tool(Effect.READS)
def export_dump(memory: Memory, ns: AnyNs = None, cursor: str | None = None) -> Json:
    """Export memories with their links and history as NDJSON, for export_import. If there is a nextCursor,
    call again with it for the rest."""
    from trinitas.exchange.exporter import Exporter

    lines, next_cursor = Exporter(memory.store, ns).page(
        cursor, memory.settings.max_tokens_result - ENVELOPE_TOKENS
    )
    result: Json = {"ndjson": "".join(f"{line}\n" for line in lines), "count": len(lines)}
    if next_cursor:
        result |= {"nextCursor": next_cursor, "truncated": True}
    return result


@toolset.tool(Effect.SETS)
def export_import(
    memory: Memory, ndjson: str, revive: Annotated[bool, about("Also store what was forgotten")] = False
) -> Json:
    """Store what export_dump gave, all or nothing. A memory whose id exists is updated, and keeps its
    history."""
    from trinitas.exchange.importer import Importer
    from trinitas.exchange.input_files import ndjson_items

    outcome = Importer(memory.store, upsert=True, revive=revive).run_all_or_nothing(ndjson_items(ndjson))
    result: Json = {"upserted": outcome.added + outcome.updated + outcome.skipped - outcome.forgotten}
    if outcome.forgotten:
        result |= {"forgotten": outcome.forgotten, "hint": "If the user wants those back, pass revive."}
    return result


@toolset.tool(Effect.READS)
def session_context(
    memory: Memory,
    prompt: str | None = None,
    seen: Tags = None,
    place: Ignored = None,
    ns: Ns = None,
    session_id: str | None = None,
    follow_up: bool = False,
    file: str | None = None,
    failure: Annotated[list[str] | None, about("A failed command's error lines")] = None,
    forgotten: Annotated[list[str] | None, about("Digests of events, to learn which were forgotten")] = None,
    lessons: Annotated[bool, about("List the lessons instead")] = False,
    unread: Annotated[bool, about("Count the messages that are due to be learnt from instead")] = False,
) -> Json:
    """For hooks on another machine: the briefing, or what clearly bears on a prompt, a file or a failure.
    Agents use recall."""
    from trinitas.sessions import known_lessons, store_screen
    from trinitas.sessions.relevance import Prompt
    from trinitas.sessions.reminding import Sessions

    sessions = Sessions(memory)
    if forgotten:
        known = store_screen.with_tombstones(memory.store, map(sources.from_hex, forgotten))
        return {"items": [], "forgotten": sorted(name.hex() for name in known)}
    if unread:
        return {"items": [], "unread": backlog.of(memory.store, ns).due_messages}
    if lessons:
        return {"items": [known_lessons.as_item(one) for one in sessions.lessons(ns=ns)]}
    if file:
        return {"items": sessions.about_file(file, ns, seen=seen or [], by_meaning=True)}
    if failure:
        return {"items": sessions.about_failure(failure[:20], ns, by_meaning=True)}
    if prompt:
        found = sessions.reminders(Prompt(prompt, session_id, follow_up), seen or [], ns, by_meaning=True)
        return {"items": found}
    result: Json = {"items": sessions.briefing(ns, by_meaning=True)}
    if waiting := sessions.waiting(ns):
        result["waiting"] = waiting
    return result | shapes.without_empty({"note": related_namespaces.advice(memory.store)})


@toolset.tool(Effect.SETS)
def session_record(
    memory: Memory, session_id: str, turns: list[Event], origin: str, place: Ignored = None, ns: Ns = None
) -> Json:
    """For hooks on another machine: store a transcript's turns, each once. Agents use store_dialog_turn."""
    from trinitas.sessions import recording

    if memory.scope.client and memory.scope.author != "user":  # a host names itself, and a hook does not
        for turn in turns:
            turn.author = authors.least(turn.author or "agent", "agent")
    report = recording.record_batch(memory.store, Batch(session_id, turns, origin, ns))
    return {"added": report.added} | shapes.without_empty({"refused": report.failures[:20]})
