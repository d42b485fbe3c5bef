"""What the page asks for. Each function takes the caller's `Memory` and typed arguments, as a tool does."""

from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from protocol.arguments import about
from trinitas import times
from trinitas.memory import Memory, checks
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

PAGE = 40
SNIPPET_CHARACTERS = 320
MARKED_CHARACTERS = 50_000
TURNS_A_PAGE = 200
MOST_FACETS = 24
MOST_NODES = 120

Count = Annotated[int, about(minimum=0, maximum=2**31)]


def overview(memory: Memory, ns: str | None = None) -> Json:
    wanted = Filter.in_any_state(memory.scope.to_list(ns))
    with memory.store.read() as tx:
        return {
            "namespaces": memory.namespaces(),
            "types": totals.by(tx, "type", wanted, MOST_FACETS),
            "tags": totals.by(tx, "tag", wanted, MOST_FACETS),
            "can_edit": not memory.scope.read_only,
        }


def activity(
    memory: Memory, ns: str | None = None, type: str | None = None, tag: str | None = None, zone: int = 0
) -> Json:
    """`zone` is the browser's offset from UTC, in minutes."""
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
    with memory.store.read() as tx:
        if not q.strip():
            records = memories.newest(tx, wanted, PAGE + 1, before=Page.position(cursor))
            page = Page(records[:PAGE], len(records) > PAGE)
            return {"items": [_card(record, "") for record in page], "cursor": page.cursor}
        query = snippets.completed(tx, checks.text(q, "q", checks.LONGEST_LABEL), within)
    hits = memory.store.search(query, wanted, "hybrid", PAGE)
    return {"items": [_card(hit, query) for hit in hits], "mode": hits.mode, "query": query}


def one(memory: Memory, id: str, q: str = "") -> Json:
    record = memory.get(id)
    start, rest = record.content[:MARKED_CHARACTERS], record.content[MARKED_CHARACTERS:]
    return {
        "item": shapes.full(record),
        "marked": [*snippets.marked(start, q), (rest, False)],
        "links": memory.links(id)[:500],
        "history": [shrink(shapes.full(old), 2000) for old in memory.history(id, limit=50)],
    }


def conversations(memory: Memory, ns: str | None = None, offset: Count = 0) -> Json:
    wanted = Filter(namespaces=memory.scope.to_list(ns), turns=True)
    with memory.store.read() as tx:
        listed = sessions.newest(tx, wanted, PAGE + 1, offset)
        firsts = [memories.oldest(tx, replace(wanted, session_id=id)) for id, *_ in listed[:PAGE]]
    items = [
        {"session_id": id, "turns": count, "last_at": times.iso(last), "ns": first.ns}
        | {"title": str(first.metadata.get("conversation") or first.content)[:160], "origin": first.origin}
        for (id, count, last), first in zip(listed, firsts, strict=False)
    ]
    return {"items": items, "offset": offset + PAGE if len(listed) > PAGE else None}


def transcript(memory: Memory, session_id: str, offset: Count = 0) -> Json:
    """The latest turns, but for the `offset` newest."""
    turns = memory.recent_turns(session_id, TURNS_A_PAGE + 1, offset=offset)
    items = [shrink(shapes.compact(turn), 4000) for turn in turns[-TURNS_A_PAGE:]]
    return {"items": items, "offset": offset + TURNS_A_PAGE if len(turns) > TURNS_A_PAGE else None}


def tasks(memory: Memory, ns: str | None = None) -> Json:
    handoffs = memory.page(ns=ns, types=["handoff"], limit=100)
    work = [*_just(memory, ns).tasks(ns=EVERY, limit=300), *handoffs]
    return {"items": [_card(record, "") | {"is_open": is_open(record)} for record in work]}


def reviews(memory: Memory, ns: str | None = None) -> Json:
    return {
        "items": [
            {"task": review.state.task, "verdict": review.verdict, "pending": review.pending, "ns": review.ns}
            | {"id": review.memory_id, "created_at": review.created_at, "findings": review.findings}
            for review in Reviews.over(_just(memory, ns)).find(limit=PAGE)
        ]
    }


def graph(memory: Memory, ns: str | None = None, around: str | None = None) -> Json:
    drawn = Canvas.over(_just(memory, None if around else ns)).graph(EVERY, around, MOST_NODES)
    nodes = [{"id": node.id, "type": node.type, "label": label(node)} for node in drawn.nodes]
    return {"nodes": nodes, "edges": drawn.edges, "is_cut": drawn.is_cut}


def update(memory: Memory, id: str, fields: dict[str, Any]) -> Json:
    memory.update(id, **fields)
    return {"ok": True}


def forget(memory: Memory, id: str, confirm: bool = False) -> Json:
    return msgspec.structs.asdict(memory.forget(id, confirm=confirm)) | {"sample": None, "earlier": None}


READS = {
    view.__name__: view
    for view in (overview, activity, found, one, conversations, transcript, tasks, reviews, graph)
}
WRITES = {view.__name__: view for view in (update, forget)}


def _just(memory: Memory, ns: str | None) -> Memory:
    """For the methods that would add `global`, or default to the project."""
    return memory.scoped(allowed=memory.scope.to_list(ns), home=None)


def _card(record: Record, query: str) -> Json:
    start = record.passage[0] if isinstance(record, Hit) and len(record.content) > SNIPPET_CHARACTERS else 0
    text = record.content[start : start + SNIPPET_CHARACTERS]
    text = "…" * bool(start) + text.strip() + "…" * (start + len(text) < len(record.content))
    fields = {
        name: value
        for name, value in shapes.compact(record).items()
        if name not in ("content", "metadata", "notes")
    }
    return fields | {
        "superseded_by": bool(record.superseded_by),
        "title": record.title and snippets.marked(record.title, query),
        "snippet": [] if record.content == record.title else snippets.marked(text, query),
    }
