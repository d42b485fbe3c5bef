"""Check the arguments of a search, and run it."""

import math
from pathlib import Path
from typing import cast, get_args

from trinitas import times
from trinitas.memory import (
    answers,
    branch_names,
    corrections,
    lookup,
    mirror_checks,
    mirroring,
    past,
    related_namespaces,
    repositories_below,
    staleness,
    validation,
)
from trinitas.memory.file_past import FilePast
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Detail, Hit, Mode, Results
from trinitas.search import ranking
from trinitas.store import memories, minds
from trinitas.store.database import NO_LIMIT, Namespaces
from trinitas.store.filters import Filter
from trinitas.text.query import Query, parse
from trinitas.times import When

MOST_FAINT = 5
DEPTHS = (1, 4, 30)
"""How many hits are read for each that is wanted: at first, and if too many are gone from their files."""


def search(
    store: ScopedStore,
    query: str,
    wanted: Filter,
    *,
    limit: int,
    branch: str | None = None,
    mode: Mode = "hybrid",
    as_of: When | None = None,
    rerank: bool | None = None,
    detail: Detail = "full",
    longest: int = NO_LIMIT,
) -> Results:
    """The memories that pass a filter and match a query, best first. `Memory.search` describes the rest."""
    query = validation.text(query, "query", store.settings.max_content_length)
    mode = validation.one_of(mode, "mode", get_args(Mode))
    detail = validation.one_of(detail, "detail", get_args(Detail))
    limit = validation.count(limit, "limit")
    wanted, on_branches = branch_names.narrow(store, wanted, branch)
    if wanted.branches == []:
        return Results([], mode, on_branches)
    depth = math.ceil(limit / ranking.WINDOW) * ranking.WINDOW
    depth *= answers.PASSAGES_FOR_A_HIT if detail == "brief" else 1
    if time := times.parse(as_of, "as_of", through=True):
        mirroring.follow(store, wanted.namespaces)
        found = past.search(store, query, wanted, mode, depth, time, detail=detail, longest=longest)
    else:
        rerank = bool(store.settings.reranker) if rerank is None else rerank
        found = current_hits(store, query, wanted, mode, depth, rerank=rerank, detail=detail, longest=longest)
    if detail == "brief":
        found = _as_answers(store, found, parse(query, times.now()), mode, None if time else wanted)
    # Today's code says nothing of what held at an earlier time.
    ordered = ranking.order(
        found, limit, lambda some: time or staleness.mark(store, some), store.settings.fusion
    )
    ordered = cast(list[Hit], corrections.put_first(store, ordered, wanted))[:limit]
    ranking.lower_scores(ordered)
    is_of_project = list(wanted.namespaces or ())[:1] == [store.scope.home]
    advice = related_namespaces.advice_on_search(store, has_hits=bool(ordered)) if is_of_project else None
    hits = Results(ordered, found.mode, " ".join(filter(None, [on_branches, found.note, advice])) or None)
    if wanted.superseded is not False:
        with store.read() as tx:
            lookup.hide_successors(tx, hits)
    return hits


def _as_answers(
    store: ScopedStore, found: Results, query: Query, mode: Mode, replies: Filter | None
) -> Results:
    """The hits of a brief search for its passages. If none is close, only a few, with a note that says so."""
    is_exact = mode == "keyword" and any(term.exact for term in query.terms)
    with store.read() as tx:
        by_score = sorted(found, key=lambda hit: -hit.score)
        hits = answers.from_passages(tx, by_score, query, None if is_exact else replies)
    if hits and not query.periods and all(map(ranking.is_faint, found)):
        return Results(hits[:MOST_FAINT], found.mode, f"Nothing fits closely. {found.note or ''}".strip())
    return Results(hits, found.mode, found.note)


def current_hits(
    store: ScopedStore,
    text: str,
    wanted: Filter,
    mode: Mode,
    limit: int,
    *,
    rerank: bool = False,
    detail: Detail = "full",
    longest: int = NO_LIMIT,
) -> Results:
    """As `ScopedStore.search`, with the copies of files as the caller's checkout has them."""
    query = parse(text, times.now()).with_texts(mirroring.follow(store, wanted.namespaces))
    for depth in DEPTHS:
        found = store.search(
            query, wanted, mode, limit * depth, rerank=rerank, detail=detail, longest=longest
        )
        hits = mirror_checks.current(store, found, wanted)
        if len(hits) >= limit or len(found) < limit * depth:
            break
    return Results(hits, found.mode, found.note)


def namespaces_to_search(store: ScopedStore, ns: str | None) -> Namespaces:
    """The namespaces that a search covers. A project's searches include the Minds whose folders are in it.

    If no namespace is named, a plain folder's include the repositories below it.
    """
    scope = store.scope
    within = scope.to_search(ns)
    if within is None or scope.project is None or within[0] != scope.ns:
        return within
    if not ns:
        within = tuple(dict.fromkeys([*within, *repositories_below.their_namespaces(store)]))
    with store.read() as tx:
        folders = {mind.ns: Path(mind.folder) for mind in minds.every(tx) if mind.folder}
    if not folders:
        return within
    roots = (scope.project.root, scope.project.main_root)
    inside = [name for name, folder in folders.items() if any(map(folder.is_relative_to, roots))]
    return tuple(dict.fromkeys([*within, *inside]))


def keys_about_file(store: ScopedStore, file: str, within: Namespaces) -> list[int]:
    """The keys of the memories that are about a file, by any path that `FilePast` takes."""
    with store.read() as tx:
        file_past = FilePast(tx, store.scope, file, within)
        keys = file_past.candidates(with_reads=True).keys or ()
        return [key for key in keys for one in memories.by_keys(tx, [key]) if file_past.has(one)]
