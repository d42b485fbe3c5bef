"""The `dialog` toolset: sessions, and their conversations turn by turn."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from protocol.arguments import about
from protocol.registry import Effect
from trinitas import __version__, times
from trinitas.memory import Memory, dialog
from trinitas.records import Role
from trinitas.results import shapes
from trinitas.results.budget import Json, first_that_fit, shrink
from trinitas.tools.toolset import Limit, Metadata, Ns, Offset, Time, Toolset

toolset = Toolset("dialog")


@toolset.tool(Effect.ADDS)
def store_dialog_turn(
    memory: Memory,
    session_id: str,
    role: Role,
    content: str,
    metadata: Metadata = None,
    speaker: str | None = None,
    created_at: Time = None,
    ns: Ns = None,
) -> Json:
    """Append one message to a conversation. For facts, use capture."""
    turn = memory.store_turn(
        session_id, role, content, metadata=metadata, speaker=speaker, created_at=created_at, ns=ns
    )
    return shrink(shapes.compact(turn), memory.settings.max_tokens_result)


@toolset.tool(Effect.READS)
def retrieve_recent_context(
    memory: Memory, session_id: str, limit: Limit = 10, offset: Offset = 0, ns: Ns = None
) -> Json:
    """Read a conversation's last turns, oldest first. offset skips the newest."""
    # Fit the newest first, so that it is the oldest that are cut.
    with dialog.newest_turns(memory.store, session_id, limit, offset, ns) as turns:
        result = _turns_result(memory, session_id, map(shapes.compact, turns))
    result["turns"].reverse()
    if result.get("truncated"):
        result["hint"] = (
            f"For earlier turns, call retrieve_recent_context with offset {offset + result['count']}."
        )
    return result


@toolset.tool(Effect.READS)
def search_memory(
    memory: Memory,
    session_id: str,
    query: str,
    limit: Limit = 20,
    mode: Literal["substring", "keyword", "vector", "hybrid"] = "substring",
    ns: Ns = None,
) -> Json:
    """Find turns in one conversation, by literal text unless mode is set. For all memory, use search."""
    if mode == "substring":
        with dialog.turns_containing(memory.store, session_id, query, limit, ns) as turns:
            result = _turns_result(memory, session_id, map(shapes.compact, turns))
        if not result["turns"]:
            result["hint"] = (
                'No turn holds this exact text. Try mode "hybrid" to search by words and meaning.'
            )
    else:
        hits = memory.search(
            query,
            mode=mode,
            ns=ns,
            limit=limit,
            type="turn",
            session_id=session_id,
            longest=shapes.LONGEST_HELD,
        )
        result = _turns_result(memory, session_id, map(shapes.hit, hits))
        result |= shapes.without_empty({"mode": hits.mode, "note": hits.note})
    if result.get("truncated"):
        result["hint"] = "More turns matched than fit. Use a more exact query."
    return result


@toolset.tool(Effect.READS)
def get_session_stats(memory: Memory, session_id: str, ns: Ns = None) -> Json:
    """Count a conversation's turns by role."""
    stats = memory.session_stats(session_id, ns=ns)
    return shapes.without_empty(msgspec.structs.asdict(stats)) | {"roles": stats.roles}


@toolset.tool(Effect.READS)
def timeline(
    memory: Memory,
    since: str | None = None,
    until: str | None = None,
    branch: str | None = None,
    file: str | None = None,
    session_id: str | None = None,
    around: Annotated[str | None, about("An id")] = None,
    ns: str | None = None,
    limit: Limit = 20,
) -> Json:
    """List past sessions and events by time. For a subject, use search."""
    events = memory.timeline(
        since=since,
        until=until,
        branch=branch,
        file=file,
        session_id=session_id,
        around=around,
        ns=ns,
        limit=min(limit, 200),
    )
    items, is_cut = first_that_fit(map(shapes.event, reversed(events)), memory.settings.max_tokens_search)
    result: Json = {"items": items[::-1], "truncated": is_cut or events.has_more}
    if result["truncated"]:
        result["hint"] = f"For earlier ones, set until to {times.iso(events[-len(items)].created_at)}."
    if events.note or not items:
        result["note"] = events.note or shapes.NOTHING_FOUND
    return result


@toolset.tool(Effect.READS)
def ping_mcp(memory: Memory) -> Json:
    """Check that memory works."""
    return {
        "ok": True,
        "version": __version__,
        "ns": memory.ns,
        "embedder": memory.embedder_state(),
        "pending_embeddings": memory.pending_embeddings(),
    }


def _turns_result(memory: Memory, session_id: str, items: Iterable[Json]) -> Json:
    """The result for a list of turns, with as many as fit the budget."""
    turns, truncated = first_that_fit(items, memory.settings.max_tokens_result)
    result: Json = {"session_id": session_id, "count": len(turns), "turns": turns}
    if truncated:
        result["truncated"] = True
    return result
