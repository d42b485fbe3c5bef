"""The `memory` toolset: what an agent uses all day."""

from typing import Annotated

import msgspec

from protocol.arguments import about
from protocol.registry import Effect
from trinitas import shapes
from trinitas.memory import Memory
from trinitas.records import Mode
from trinitas.shapes import Json
from trinitas.tools.toolset import Importance, Metadata, Ns, SearchNs, Tags, Time, Toolset

toolset = Toolset("memory")


class SearchFilters(msgspec.Struct):
    type: str | None = None
    tags: Annotated[Tags, about("Must have all")] = None
    agent_id: str | None = None
    session_id: str | None = None
    date_from: Time = None
    date_to: Time = None
    include_superseded: bool = False


@toolset.tool(Effect.SETS, always_loaded=True)
def capture(
    memory: Memory,
    content: str,
    type: Annotated[str, about("note (default), decision, learning, error, or any word")] = "note",
    title: str | None = None,
    tags: Tags = None,
    ns: Ns = None,
    metadata: Metadata = None,
    importance: Importance = None,
    expires_at: Time = None,
) -> Json:
    """Remember one fact, decision, lesson or fix for later sessions, worded to stand alone. Put the user's
    personal preferences in ns "global"."""
    saved = memory.capture(
        content,
        type,
        tags,
        title=title,
        ns=ns,
        metadata=metadata,
        importance=importance,
        expires_at=expires_at,
    )
    return msgspec.structs.asdict(saved)


@toolset.tool(Effect.READS)
def search(
    memory: Memory,
    query: Annotated[str, about('A question or keywords. "Quotes" mark a phrase.')],
    mode: Mode = "hybrid",
    ns: SearchNs = None,
    limit: Annotated[int, about("Default 20", minimum=1, maximum=100)] = 20,
    filters: SearchFilters | None = None,
    rerank: Annotated[bool | None, about("Slower, a little more exact")] = None,
) -> Json:
    """Find memories and past conversation by words and meaning, best first."""
    conditions = msgspec.structs.asdict(filters or SearchFilters())
    hits = memory.search(query, mode=mode, ns=ns, limit=limit, rerank=rerank, **conditions)
    results, truncated = shapes.first_that_fit(map(shapes.hit, hits), memory.settings.max_tokens_search)
    hint = (
        f"{len(hits) - len(results)} more did not fit. Narrow the query or filter it." if truncated else None
    )
    return {"results": results, "mode": hits.mode, "truncated": truncated} | shapes.lean(
        {"note": hits.note, "hint": hint}
    )
