"""The store as a whole: its totals, and its memories listed, searched or counted over time."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec.structs import replace

from protocol.arguments import about
from trinitas import authors, times
from trinitas.errors import InvalidInput
from trinitas.memory import Memory, reading, searching, staleness, validation
from trinitas.memory.scope import EVERY
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import QUOTATION, Record
from trinitas.results.budget import Json
from trinitas.store import memories, totals
from trinitas.store.filters import Filter
from trinitas.viewer import snippets
from trinitas.viewer.views.common import PAGE_SIZE, card, in_project, page_of
from trinitas.viewer.views.sharing import with_sharing

LARGE_STORE = 20_000
MAX_FACETS = 24
MAX_HITS = 1000
MINUTE_MS = 60_000

State = Literal["current", "pinned", "archived", "any"]
Whose = Literal["you", "agents", "teammates", "repository"]


def overview(memory: Memory, ns: str | None = None) -> Json:
    """Return the namespaces, and who the caller is and what they may do. Every screen asks for this."""
    scope = memory.scope
    scope.to_list(ns)  # a namespace that is out of reach is refused
    with memory.store.read() as tx:
        names = memories.namespaces(tx)
        is_large = memories.count_up_to(tx, None, LARGE_STORE + 1) > LARGE_STORE
    return {
        "namespaces": names,
        "is_large": is_large,
        "can_edit": not scope.read_only,
        "home": scope.home if scope.home and scope.sees(scope.home) else None,
        "own_ns": scope.own_ns,
        "caller": scope.token_name,
    }


def facets(memory: Memory, ns: str | None = None) -> Json:
    """Count the most used types and tags, for a list's filters."""
    wanted = Filter.in_any_state(memory.scope.to_list(ns))
    with memory.store.read() as tx:
        by_type = replace(wanted, types=tuple(memories.types(tx)))  # so that an index alone can count them
        return {
            "types": totals.by(tx, "type", by_type, MAX_FACETS),
            "tags": totals.by_tag(tx, wanted.namespaces, MAX_FACETS),
        }


def revision(memory: Memory) -> Json:
    """Return a text that changes with every write or commit, so that an open page looks again."""
    scope = memory.scope
    commit = staleness.head_of(scope.project) if scope.project else scope.told_commit
    with memory.store.read() as tx:
        state = totals.revision(tx), commit, scope.branch
    return {"revision": hashlib.sha256(repr(state).encode()).hexdigest()[:16]}


def periods(
    memory: Memory,
    ns: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    state: State = "current",
    whose: Whose | None = None,
    minutes: Annotated[int, about(minimum=15, maximum=1440)] = 60,
) -> Json:
    """Count what `found` lists, by periods since 1970. The browser adds them up to days in its own zone."""
    wanted = _filter(memory, ns, type, tag, state, whose)
    with memory.store.read() as tx:
        return {"periods": totals.by_period(tx, wanted, minutes * MINUTE_MS)}


def found(
    memory: Memory,
    q: str = "",
    ns: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    since: str | None = None,
    until: str | None = None,
    cursor: str | None = None,
    state: State = "current",
    whose: Whose | None = None,
    only_decisions: bool = False,
) -> Json:
    """Search for `q`, or with no `q`, list a page of the newest memories."""
    wanted = replace(
        _filter(memory, ns, type, tag, state, whose),
        since=times.parse(since, "since"),
        until=times.parse(until, "until", through=True),
    )
    if only_decisions:
        wanted = replace(wanted, types=("decision", "atom"), is_decision=True)
    if q.strip():
        if ns and ns != EVERY:  # as an agent in that project would search
            memory = in_project(memory, ns)
            wanted = replace(wanted, namespaces=searching.namespaces_to_search(memory.store, ns))
        return _search(memory, q, wanted, cursor)
    with (_decisions if only_decisions else reading.streamed)(
        memory.store, wanted, PAGE_SIZE + 1, cursor=cursor
    ) as records:
        page = page_of(records, card)
    return page | {"items": with_sharing(memory, page["items"])}


@contextlib.contextmanager
def _decisions(
    store: ScopedStore, wanted: Filter, limit: int, cursor: str | None
) -> Iterator[Iterator[Record]]:
    """As `reading.streamed`. The index has each type in order, whereas both together would need a sort."""
    found: list[Record] = []
    for part in (replace(wanted, types=("decision",), is_decision=False), replace(wanted, types=("atom",))):
        with reading.streamed(store, part, limit, cursor=cursor) as records:
            found += records
    yield iter(sorted(found, key=lambda one: (one.created_at, one.key), reverse=True))


def _filter(
    memory: Memory, ns: str | None, type: str | None, tag: str | None, state: State, whose: Whose | None
) -> Filter:
    every = Filter.in_any_state(
        memory.scope.to_list(ns), types=validation.types(type), tags=(tag,) if tag else ()
    )
    if whose in ("you", "agents"):
        every = replace(every.own(memory.scope), from_user=whose == "you")
    elif whose == "teammates":
        every = replace(every, by_repository=False, except_person=authors.person_of(memory.scope))
    elif whose == "repository":
        every = replace(every, by_repository=True)
    if state == "any":
        return every
    if state == "archived":  # a lesson's quotations are stored so, though nobody has archived them
        return replace(every, archived=True, except_type=QUOTATION)
    current = replace(every, archived=False, expired=False, superseded=False)
    if state == "pinned":  # a project's briefing has the global pins too
        return replace(current, pinned=True, namespaces=memory.scope.to_search(ns or EVERY))
    return current


def _search(memory: Memory, q: str, wanted: Filter, cursor: str | None) -> Json:
    """Return a page of hits, and how they were found. The cursor is the number of hits to skip."""
    if cursor and not (cursor.isdecimal() and len(cursor) <= len(str(MAX_HITS))):
        raise InvalidInput("cursor is not one that this search gave.")
    start = min(int(cursor or 0), MAX_HITS)
    end = start + PAGE_SIZE
    q = validation.text(q, "q", validation.LONGEST_LABEL)
    hits = searching.search(memory.store, q, wanted, limit=end + 1)
    with memory.store.read() as tx:
        completions = snippets.complete(tx, q, wanted.namespaces)
    query = " ".join([q, *completions])
    if completions and len(hits) <= end:  # what the word that is being typed may become only adds hits
        as_typed = {hit.id for hit in hits}
        completed = searching.current_hits(memory.store, query, wanted, "keyword", len(hits) + end + 1)
        hits += [hit for hit in completed if hit.id not in as_typed]
    return {
        "items": with_sharing(memory, [card(hit, query) for hit in hits[start:end]]),
        "cursor": str(end) if end < min(len(hits), MAX_HITS) else None,
        "query": query,
        "mode": hits.mode,
        "note": hits.note,
        # A read-only viewer embeds nothing, so what was written since the last server ran has no vector.
        "unembedded": memory.pending_embeddings() if hits.mode == "hybrid" else 0,
    }
