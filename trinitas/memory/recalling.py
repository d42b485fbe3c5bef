"""Fill a budget of tokens with what an agent most needs to know."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.memory import checks, searching
from trinitas.memory.layers import LAYERS
from trinitas.memory.scope import GLOBAL
from trinitas.memory.scoped_store import ScopedStore
from trinitas.memory.tasks import is_open
from trinitas.records import SESSION, Mode, Recalled, Record
from trinitas.results import shapes
from trinitas.results.budget import json_tokens
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_PERSONAS = 2
MOST_SESSIONS = 2
MOST_DISTILLED = 4
SESSIONS_SEARCHED = 100
RECALL_ENVELOPE_TOKENS = 45
LEFT_OUT_TOKENS = 150
"""Kept for naming the memories that did not fit."""


class _Candidate(NamedTuple):
    section: int
    """The answer is sorted by this."""
    record: Record


def recall(
    store: ScopedStore,
    query: str | None,
    *,
    ns: str | None,
    limit: int,
    max_tokens: int | None,
    mode: Mode = "hybrid",
    offset: int = 0,
    place: str | None = None,
) -> Recalled:
    """Whole memories that match a query, or with no query a briefing.

    Folders outside any git project share a namespace. `place` keeps a briefing to one folder's sessions.
    """
    start = checks.count(offset, "offset", 0)
    end = start + checks.count(limit, "limit")
    budget = checks.count(max_tokens or store.settings.max_tokens_recall, "max_tokens")
    if query and query.strip():
        candidates, note = _matches(store, query, ns, mode, end + 1)
    else:
        candidates, note = _interleave(_briefing_sections(store, ns, end + 1, place)), None
    chosen, left_out = _fill(candidates[start:end], min(budget, store.settings.max_tokens_result))
    return Recalled(chosen, left_out, end if len(candidates) > end else None, note)


def _matches(
    store: ScopedStore, query: str, ns: str | None, mode: Mode, limit: int
) -> tuple[list[_Candidate], str | None]:
    """The personas, the distilled matches and then the other matches, with the search's note."""
    hits = searching.search(store, query, ns=ns, mode=mode, limit=limit)
    here, lower_layers = store.scope.to_search(ns), LAYERS[1:]
    with store.read() as tx:
        personas = memories.newest(tx, Filter(namespaces=here, types=("persona",)), MOST_PERSONAS)
        has_distilled = any(
            memories.newest(tx, Filter(namespaces=here, types=(layer,)), 1) for layer in lower_layers
        )
    found = personas if hits else []
    if has_distilled:  # a search of their own, so that a mass of raw memories cannot crowd them out
        found += searching.search(store, query, ns=ns, mode=mode, limit=MOST_DISTILLED, type=lower_layers)
    unique = {record.id: record for record in (*found, *hits)}
    sections = {layer: number for number, layer in enumerate(LAYERS)}
    return [_Candidate(sections.get(one.type, len(LAYERS)), one) for one in unique.values()], hits.note


def _briefing_sections(
    store: ScopedStore, ns: str | None, limit: int, place: str | None
) -> list[list[Record]]:
    """The persona, pins, open handoffs, open tasks, decisions, last sessions and standing preferences."""
    here = Filter(namespaces=store.scope.to_search(ns))
    branch = store.scope.branch
    with store.read() as tx:
        handoffs = filter(is_open, memories.newest(tx, replace(here, types=("handoff",))))
        sections = [
            memories.newest(tx, replace(here, types=("persona",)), limit),
            memories.newest(tx, replace(here, pinned=True), limit),
            sorted(handoffs, key=lambda handoff: handoff.branch != branch),
            list(filter(is_open, memories.newest(tx, replace(here, types=("task",))))),
            memories.newest(tx, replace(here, types=("decision",)), limit),
            _last_sessions(tx, replace(here, types=(SESSION,)), place),
        ]
        if here.namespaces is None or GLOBAL in here.namespaces:
            preferences = memories.newest(tx, Filter(namespaces=[GLOBAL], turns=False), limit)
            sections.append(list(filter(is_open, preferences)))
    return sections


def _last_sessions(tx: Transaction, summaries: Filter, place: str | None) -> list[Record]:
    if place is None:
        return memories.newest(tx, summaries, MOST_SESSIONS)
    recent = memories.newest(tx, summaries, SESSIONS_SEARCHED)
    return [summary for summary in recent if summary.details.get("place") == place][:MOST_SESSIONS]


def _interleave(sections: list[list[Record]]) -> list[_Candidate]:
    """The first of each section, then the second of each, so that a long section crowds out no other."""
    unique: dict[str, _Candidate] = {}
    for row in itertools.zip_longest(*sections):
        for section, record in enumerate(row):
            if record is not None:
                unique.setdefault(record.id, _Candidate(section, record))
    return list(unique.values())


def _fill(best_first: Sequence[_Candidate], budget: int) -> tuple[list[Record], list[Record]]:
    """The memories that fit the budget, sorted by section, and those that do not."""
    costs = [json_tokens(shapes.recalled(candidate.record)) + 1 for candidate in best_first]
    left = budget - RECALL_ENVELOPE_TOKENS
    if sum(costs) > left:
        left -= min(LEFT_OUT_TOKENS, left // 4)
    chosen, left_out = [], []
    for candidate, cost in zip(best_first, costs, strict=True):
        if cost <= left:
            chosen.append(candidate)
            left -= cost
        else:
            left_out.append(candidate.record)
    chosen.sort(key=lambda candidate: candidate.section)
    return [candidate.record for candidate in chosen], left_out
