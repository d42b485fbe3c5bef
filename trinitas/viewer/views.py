"""The viewer's JSON API. Each function is served at `/api/<its name>`.

Like a tool, each takes the caller's `Memory` and typed arguments.
"""

import itertools
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from protocol.arguments import about
from trinitas import times
from trinitas.memory import Memory, checks, dialog, reading
from trinitas.memory.scope import EVERY
from trinitas.memory.tasks import is_open
from trinitas.reasoning.canvas import Canvas, label
from trinitas.reasoning.reviews import Reviews
from trinitas.records import Hit, Page, Record
from trinitas.results import shapes
from trinitas.results.budget import Json, shrink
from trinitas.store import memories, sessions, totals
from trinitas.store.filters import Filter
from trinitas.viewer import snippets

PAGE_SIZE = 40
SNIPPET_CHARACTERS = 320
HIGHLIGHTED_CHARACTERS = 50_000
TURNS_PER_PAGE = 200
MAX_FACETS = 24
MAX_NODES = 120

Count = Annotated[int, about(minimum=0, maximum=2**31)]


def overview(memory: Memory, ns: str | None = None) -> Json:
    """Return the namespaces, the most used types and tags, and whether the caller may edit."""
    wanted = Filter.in_any_state(memory.scope.to_list(ns))
    with memory.store.read() as tx:
        return {
            "namespaces": memory.namespaces(),
            "types": totals.by(tx, "type", wanted, MAX_FACETS),
            "tags": totals.by(tx, "tag", wanted, MAX_FACETS),
            "can_edit": not memory.scope.read_only,
        }


def activity(
    memory: Memory, ns: str | None = None, type: str | None = None, tag: str | None = None, zone: int = 0
) -> Json:
    """Count memories by day. `zone` is the browser's offset from UTC, in minutes."""
    wanted = Filter.in_any_state(
        memory.scope.to_list(ns), types=checks.types(type), tags=(tag,) if tag else ()
    )
    with memory.store.read() as tx:
        return {"days": totals.by_day(tx, wanted, max(min(zone, 1440), -1440) * 60_000)}


def found(
    memory: Memory,
    q: str = "",
    ns: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    since: str | None = None,
    until: str | None = None,
    retired: bool = False,
    cursor: str | None = None,
) -> Json:
    """Search for `q`, or with no `q`, list a page of the newest memories.

    `retired` includes those that are archived, expired or superseded.
    """
    within = memory.scope.to_list(ns)
    wanted = Filter(
        namespaces=within,
        types=checks.types(type),
        tags=(tag,) if tag else (),
        since=times.parse(since, "since"),
        until=times.parse(until, "until", through=True),
    )
    if retired:
        wanted = replace(wanted, archived=None, expired=None, superseded=None)
    if not q.strip():
        return _newest(memory, wanted, cursor)
    with memory.store.read() as tx:
        query = snippets.complete(tx, checks.text(q, "q", checks.LONGEST_LABEL), within)
    hits = memory.store.search(query, wanted, "hybrid", PAGE_SIZE)
    return {"items": [_card(hit, query) for hit in hits], "mode": hits.mode, "query": query}


def one(memory: Memory, id: str, q: str = "") -> Json:
    """Return one memory with its links and history, and the words of `q` highlighted."""
    record = memory.get(id)
    start, rest = record.content[:HIGHLIGHTED_CHARACTERS], record.content[HIGHLIGHTED_CHARACTERS:]
    return {
        "item": shapes.full(record),
        "marked": [*snippets.highlight(start, q), (rest, False)],
        "links": memory.links(id)[:500],
        "history": [shrink(shapes.full(old), 2000) for old in memory.history(id, limit=50)],
    }


def conversations(memory: Memory, ns: str | None = None, offset: Count = 0) -> Json:
    """List a page of sessions, newest first."""
    wanted = Filter(namespaces=memory.scope.to_list(ns), turns=True)
    with memory.store.read() as tx:
        rows = sessions.newest(tx, wanted, PAGE_SIZE + 1, offset)
        items = []
        for session_id, turn_count, last_at in rows[:PAGE_SIZE]:
            first_turn = memories.oldest(tx, replace(wanted, session_id=session_id))
            title = str(first_turn.metadata.get("conversation") or first_turn.content)
            items.append(
                {
                    "session_id": session_id,
                    "turns": turn_count,
                    "last_at": times.iso(last_at),
                    "ns": first_turn.ns,
                    "title": title[:160],
                    "origin": first_turn.origin,
                }
            )
    return {"items": items, "offset": offset + PAGE_SIZE if len(rows) > PAGE_SIZE else None}


def transcript(memory: Memory, session_id: str, offset: Count = 0) -> Json:
    """Return a page of a session's latest turns, skipping the newest `offset`."""
    with dialog.newest_turns(memory.store, session_id, TURNS_PER_PAGE + 1, offset, None) as turns:
        items = [shrink(shapes.compact(turn), 4000) for turn in turns]
    next_offset = offset + TURNS_PER_PAGE if len(items) > TURNS_PER_PAGE else None
    return {"items": items[:TURNS_PER_PAGE][::-1], "offset": next_offset}


def tasks(memory: Memory, ns: str | None = None) -> Json:
    """List tasks and handoffs."""
    handoffs = memory.page(ns=ns, types=["handoff"], limit=100)
    records = [*_limited_to(memory, ns).tasks(ns=EVERY, limit=300), *handoffs]
    return {"items": [_card(record, "") | {"is_open": is_open(record)} for record in records]}


def reviews(memory: Memory, ns: str | None = None) -> Json:
    """List the newest reviews with their findings."""
    items = [
        {
            "task": review.state.task,
            "verdict": review.verdict,
            "pending": review.pending,
            "ns": review.ns,
            "id": review.memory_id,
            "created_at": review.created_at,
            "findings": review.findings,
        }
        for review in Reviews.over(_limited_to(memory, ns)).find(limit=PAGE_SIZE)
    ]
    return {"items": items}


def graph(memory: Memory, ns: str | None = None, around: str | None = None) -> Json:
    """Return the link graph of a namespace, or of the memory whose id is `around`."""
    result = Canvas.over(_limited_to(memory, None if around else ns)).graph(EVERY, around, MAX_NODES)
    nodes = [{"id": node.id, "type": node.type, "label": label(node)} for node in result.nodes]
    return {"nodes": nodes, "edges": result.edges, "is_cut": result.is_cut}


def update(memory: Memory, id: str, fields: dict[str, Any]) -> Json:
    """Set fields of a memory."""
    memory.update(id, **fields)
    return {"ok": True}


def forget(memory: Memory, id: str, confirm: bool = False) -> Json:
    """Erase a memory. Without `confirm`, only count what would be erased."""
    return msgspec.structs.asdict(memory.forget(id, confirm=confirm)) | {"sample": None, "earlier": None}


READS = {
    view.__name__: view
    for view in (overview, activity, found, one, conversations, transcript, tasks, reviews, graph)
}
WRITES = {view.__name__: view for view in (update, forget)}


def _limited_to(memory: Memory, ns: str | None) -> Memory:
    """Limit `memory` to `ns`, for methods that would otherwise add `global` or default to the project."""
    return memory.scoped(allowed=memory.scope.to_list(ns), home=None)


def _newest(memory: Memory, wanted: Filter, cursor: str | None) -> Json:
    """Return a page of cards, with only one memory's whole text loaded at a time."""
    cards, last = [], []
    with reading.streamed(memory.store, wanted, PAGE_SIZE + 1, cursor=cursor) as records:
        for record in itertools.islice(records, PAGE_SIZE):
            cards.append(_card(record, ""))
            last = [record]
        has_more = next(records, None) is not None
    return {"items": cards, "cursor": Page(last, has_more).cursor}


def _card(record: Record, query: str) -> Json:
    """Return a memory as a list item, with the query highlighted in its title and excerpt."""
    fields = {
        name: value
        for name, value in shapes.compact(record).items()
        if name not in ("content", "metadata", "notes")
    }
    return fields | {
        "superseded_by": bool(record.superseded_by),
        "title": record.title and snippets.highlight(record.title, query),
        "snippet": [] if record.content == record.title else snippets.highlight(_excerpt(record), query),
    }


def _excerpt(record: Record) -> str:
    """Return the start of a memory, or of its matching passage, with an ellipsis at each cut."""
    start = 0
    if isinstance(record, Hit) and len(record.content) > SNIPPET_CHARACTERS:
        start = record.passage[0]
    end = start + SNIPPET_CHARACTERS
    before = "…" if start else ""
    after = "…" if end < len(record.content) else ""
    return before + record.content[start:end].strip() + after
