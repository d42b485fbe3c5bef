"""The `minds` toolset: knowledge bases, which may mirror a folder."""

from typing import Annotated

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.memory import Memory
from trinitas.minds.descriptions import summary_of
from trinitas.minds.library import Minds
from trinitas.records import Hit
from trinitas.results import bylines, shapes
from trinitas.results.budget import ENVELOPE_TOKENS, Json, first_that_fit, shrink
from trinitas.store.minds import Mind
from trinitas.text import passages
from trinitas.tools.toolset import Limit, Offset, Toolset

toolset = Toolset("minds")

MindId = Annotated[str | None, about("Default: the selected Mind")]
MAX_CHARACTERS = 60_000


@toolset.tool(Effect.READS)
def list_minds(memory: Memory) -> Json:
    """List the knowledge bases (Minds) that query_knowledge_base can search."""
    library = Minds(memory)
    found = {mind.ns: mind for mind in library.added()}
    found.setdefault(memory.ns, Mind(memory.ns))
    return {"minds": [_mind_item(mind, library.entry_count(ns)) for ns, mind in found.items()]}


@toolset.tool(Effect.READS)
def get_mind_schema(memory: Memory, mind_id: MindId = None) -> Json:
    """See a Mind's tags and types, with their counts: the words to search it with."""
    library = Minds(memory)
    mind = library.find(mind_id)
    counts = shapes.stats(library.vocabulary(mind))
    topics = ", ".join(list(counts["tags"])[:8])
    summary = f"{mind.ns} has {counts['total']:,} entries" + (f", chiefly on {topics}." if topics else ".")
    return {
        "entry_count": counts["total"],
        "tags": counts["tags"],
        "types": counts["types"],
        "summary": summary,
    }


@toolset.tool(Effect.READS)
def query_knowledge_base(
    memory: Memory,
    query: str,
    mind_id: MindId = None,
    limit: Annotated[int, about(minimum=1, maximum=100)] = 5,
) -> Json:
    """Search a Mind's documents and notes. Each hit has its best passage; to read on from there, pass its
    path and offset to read_mind_entry."""
    library = Minds(memory)
    hits = library.query(query, mind_id, limit)
    items = (_hit_item(hit, library.path_of(hit)) for hit in hits)
    results, truncated = first_that_fit(items, memory.settings.max_tokens_search)
    result: Json = {"results": results}
    if truncated:
        result["truncated"] = True
    if hits.note:
        result["note"] = hits.note
    return result


@toolset.tool(Effect.READS)
def read_mind_entry(
    memory: Memory,
    path: str,
    mind_id: MindId = None,
    offset: Offset = 0,
    max_chars: Annotated[Limit, about("At most 60000")] = 20_000,
) -> Json:
    """Read an entry that query_knowledge_base found. If it is truncated, call again from next_offset."""
    library = Minds(memory)
    record = library.entry(path, mind_id)
    part = {"content": record.content[offset : offset + min(max_chars, MAX_CHARACTERS)]}
    content = shrink(part, memory.settings.max_tokens_result - ENVELOPE_TOKENS)["content"]
    end = offset + len(content)
    truncated = end < len(record.content)
    result: Json = {"path": library.path_of(record), "content": content, "truncated": truncated}
    result |= bylines.field(record)
    if truncated:
        result["next_offset"] = end
    return result


@toolset.tool(Effect.ADDS)
def add_note(memory: Memory, content: str, title: str | None = None, mind_id: MindId = None) -> Json:
    """Add a Markdown note to a Mind, as a new file if it has a folder. For a fact about this project use
    capture."""
    library = Minds(memory)
    record = library.add_note(content, title, mind_id)
    return {"id": record.id, "path": library.path_of(record)}


def _mind_item(mind: Mind, entry_count: int) -> Json:
    item: Json = {"id": mind.ns, "name": mind.ns, "entry_count": entry_count}
    if mind.selected:
        item["selected"] = True
    if mind.read_only:
        item["read_only"] = True
    return item


def _hit_item(hit: Hit, path: str) -> Json:
    start, _ = hit.passage
    (heading,) = passages.headings_over(hit.content, [start])
    summary, passage = summary_of(hit), hit.text.strip()
    item = {
        "path": path,
        "title": hit.title or summary[:60],
        "summary": summary,
        "relevance": hit.score,
        "offset": start,
    }
    optional = {"heading": None if heading == hit.title else heading, "passage": passage, "id": hit.id}
    return item | shapes.without_empty(optional) | bylines.field(hit)
