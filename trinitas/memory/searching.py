"""Check the arguments of a search, and run it."""

from collections.abc import Sequence
from typing import get_args

from trinitas import times
from trinitas.memory import checks, lookup
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Detail, Mode, Results
from trinitas.store.filters import Filter
from trinitas.times import When


def search(
    store: ScopedStore,
    query: str,
    *,
    limit: int,
    mode: Mode = "hybrid",
    ns: str | None = None,
    type: str | Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    agent_id: str | None = None,
    session_id: str | None = None,
    date_from: When | None = None,
    date_to: When | None = None,
    include_superseded: bool = False,
    rerank: bool | None = None,
    detail: Detail = "full",
) -> Results:
    """The memories that match a query, best first. `Memory.search` describes the arguments."""
    wanted = Filter(
        namespaces=store.scope.to_list(ns) if session_id else store.scope.to_search(ns),
        types=checks.types(type),
        tags=tuple(checks.labels(tags, "tags")),
        agent_id=checks.optional_name(agent_id, "agent_id"),
        session_id=checks.optional_name(session_id, "session_id"),
        since=times.parse(date_from, "date_from"),
        until=times.parse(date_to, "date_to", through=True),
        superseded=None if include_superseded else False,
    )
    hits = store.search(
        checks.text(query, "query", store.settings.max_content_length),
        wanted,
        checks.one_of(mode, "mode", get_args(Mode)),
        checks.count(limit, "limit"),
        rerank=bool(store.settings.reranker) if rerank is None else rerank,
        detail=checks.one_of(detail, "detail", get_args(Detail)),
    )
    if include_superseded:
        with store.read() as tx:
            lookup.hide_successors(tx, hits)
    return hits
