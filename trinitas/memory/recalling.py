"""Fill a budget of tokens with what an agent most needs to know."""

import functools
import itertools
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from trinitas import authors, times
from trinitas.memory import (
    branch_states,
    corrections,
    later_notes,
    mirror_checks,
    mirroring,
    parts,
    past,
    related_namespaces,
    searching,
    staleness,
    validation,
)
from trinitas.memory.layers import LAYERS
from trinitas.memory.lessons import listing
from trinitas.memory.scope import EVERY, GLOBAL
from trinitas.memory.scoped_store import ScopedStore
from trinitas.memory.tasks import is_open, keys_of_open
from trinitas.records import (
    DECISION_TAGS,
    RULE_TYPES,
    Detail,
    Hit,
    Marked,
    Mode,
    Recalled,
    Record,
)
from trinitas.results import brief, shapes
from trinitas.results.budget import Json, json_tokens
from trinitas.search import ranking
from trinitas.store import memories
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter
from trinitas.times import When

MOST_PERSONAS = 2
MOST_DISTILLED = 4
CHARACTERS_IN_A_TOKEN = 4
"""At most."""
RECALL_ENVELOPE_TOKENS = 45
"""Kept for the fields around the list."""
LEFT_OUT_TOKENS = 150
"""Kept for naming the memories that did not fit."""


_Newest = Callable[..., list[Record]]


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
    detail: Detail = "full",
    as_of: When | None = None,
) -> Recalled:
    """Return the memories or passages that match a query, or with no query a briefing."""
    start = validation.count(offset, "offset", 0)
    end = start + validation.count(limit, "limit")
    budget = validation.count(max_tokens or store.settings.max_tokens_recall, "max_tokens")
    shape = shape_for(validation.one_of(detail, "detail", get_args(Detail)), ns)
    time = times.parse(as_of, "as_of", through=True)
    if query and query.strip():
        candidates, note = _matches(store, query, ns, mode, end + 1, detail, time)
    else:
        sections = _briefing_sections(store, ns, end + 1, time)
        if time is None:  # today's code says nothing of what held earlier
            sections = _checked(store, sections)
        candidates = _in_order_of_need(store, sections, end - start)
        note = None if ns else related_namespaces.advice(store)
    candidates = _with_corrections(store, candidates)
    page = candidates[start:end]
    if time is None:
        attach = later_notes.attach_to_best if query else later_notes.attach
        attach(
            store,
            [one.record for one in page],
            searching.namespaces_to_search(store, ns),
            by_meaning=mode != "keyword",
        )
    chosen, left_out = _fill(page, min(budget, store.settings.max_tokens_result), shape)
    return Recalled(chosen, left_out, end if len(candidates) > end else None, note)


def _with_corrections(store: ScopedStore, candidates: list[_Candidate]) -> list[_Candidate]:
    """Put each note's correction before it, in its section at the latest."""
    records = corrections.put_first(store, [one.record for one in candidates])
    sections = {one.record.id: one.section for one in candidates}
    for record in reversed(records):
        if isinstance(record, Marked) and record.newer:
            own = sections[record.id]
            sections[record.newer] = min(own, sections.get(record.newer, own))
    return [_Candidate(sections[record.id], record) for record in records]


def shape_for(detail: Detail, ns: str | None) -> Callable[[Record], Json]:
    """Return the function that turns a recalled record into JSON."""
    return functools.partial(brief.item, with_ns=ns == EVERY) if detail == "brief" else shapes.recalled


def briefing(store: ScopedStore, ns: str | None, limit: int) -> list[Record]:
    """The memories of a briefing, the most needed first."""
    sections = _checked(store, _briefing_sections(store, ns, limit), staleness.HOOK_TIMEOUT_SECONDS)
    return [one.record for one in _in_order_of_need(store, sections, limit)[:limit]]


def _checked(
    store: ScopedStore, sections: list[list[Record]], timeout: float | None = None
) -> list[list[Record]]:
    """The same sections with their marks, and doubtful notes lower in each. Sessions keep their order."""
    checked = iter(staleness.marked(store, [record for section in sections for record in section], timeout))
    marked = [list(itertools.islice(checked, len(section))) for section in sections]
    return [list(ranking.demoted(some, lambda one: one.is_doubtful and one.is_curated)) for some in marked]


def _newest_at(store: ScopedStore, tx: Transaction, time: datetime | None) -> _Newest:
    """The function that lists the newest memories in force, as they are now or as they were at a time."""
    checker = mirror_checks.Checker(store, tx)
    if time is None:
        return checker.newest_in_force
    return functools.partial(past.newest, tx, checker, time=time)


def _matches(
    store: ScopedStore,
    query: str,
    ns: str | None,
    mode: Mode,
    limit: int,
    detail: Detail,
    time: datetime | None,
) -> tuple[list[_Candidate], str | None]:
    """The personas, the distilled matches and then the other matches, with the search's note."""
    wanted = Filter(namespaces=searching.namespaces_to_search(store, ns))
    longest = CHARACTERS_IN_A_TOKEN * store.settings.max_tokens_result  # no longer one can be shown whole
    hits = searching.search(
        store, query, wanted, mode=mode, limit=limit, detail=detail, as_of=time, longest=longest
    )
    here, lower_layers = store.scope.to_search(ns), LAYERS[1:]
    with store.read() as tx:
        own_personas = Filter(namespaces=here, types=("persona",)).own(store.scope)
        personas = _newest_at(store, tx, time)(own_personas, MOST_PERSONAS)
        has_distilled = any(
            memories.newest(tx, Filter(namespaces=here, types=(layer,)), 1) for layer in lower_layers
        )
    found = personas if hits else []
    if has_distilled:  # a search of their own, so that a mass of raw memories cannot crowd them out
        distilled = replace(wanted, types=lower_layers)
        found += searching.search(store, query, distilled, mode=mode, limit=MOST_DISTILLED, as_of=time)
    whole = {record.id: _without_passage(record) for record in found}
    unique = [*whole.values(), *(hit for hit in hits if hit.id not in whole)]
    sections = {layer: number for number, layer in enumerate(LAYERS)}
    return [_Candidate(sections.get(one.type, len(LAYERS)), one) for one in unique], hits.note


def _without_passage(record: Record) -> Record:
    """Return a record that even a brief result shows whole."""
    return replace(record, passage=(0, len(record.content))) if isinstance(record, Hit) else record


def _briefing_sections(
    store: ScopedStore, ns: str | None, limit: int, time: datetime | None = None
) -> list[list[Record]]:
    """The user's lessons, the persona, pins, open work, other rules, decisions and the branches' states.

    Global preferences, teammates' rules and all that is from the repository follow, in sections of their own.
    """
    here = Filter(namespaces=store.scope.to_search(ns))
    own, of_people = here.own(store.scope), replace(here, by_repository=False)
    of_teammates = replace(of_people, except_person=authors.person_of(store.scope))
    of_repository = replace(here, by_repository=True)
    everywhere = [one for one in (store.scope.own_ns, GLOBAL) if one and one in (here.namespaces or [one])]
    mirroring.follow(store, here.namespaces)
    with store.read() as tx:
        find = _Finder(_newest_at(store, tx, time), limit, store.scope.branch, parts.of_caller(store.scope))
        if time is None:  # what is closed now may have been open earlier
            find = find._replace(open_work=keys_of_open(tx, replace(here, types=("task", "handoff"))))
        rules = find.here(find.list_newest(replace(own, types=RULE_TYPES), listing.MOST))
        by_repeats = sorted(listing.of(tx, rules), key=lambda one: -one.sessions)
        return [
            [one.record for one in by_repeats if one.is_asked_for_by(store.scope)][:limit],
            find.newest(own, types=("persona",)),
            find.newest(own, pinned=True),
            find.handoffs(of_people),
            find.tasks(of_people),
            [one.record for one in by_repeats if not one.is_asked_for_by(store.scope)][:limit],
            find.decisions(of_people),
            branch_states.find(tx, replace(of_people, until=time), store.scope.branch),
            *(find.preferences(own, name) for name in everywhere),
            _taking_turns(
                find.newest(of_teammates, pinned=True),
                find.newest(of_teammates, types=(*RULE_TYPES, "persona")),
                *(find.preferences(of_teammates, name) for name in everywhere),
            ),
            _taking_turns(
                find.newest(of_repository, pinned=True),
                find.handoffs(of_repository),
                find.tasks(of_repository),
            ),
            _taking_turns(
                find.newest(of_repository, types=("decision",)), find.newest(of_repository, types=RULE_TYPES)
            ),
        ]


class _Finder(NamedTuple):
    """Reads the sections of one briefing, each from the memories that pass a filter."""

    list_newest: _Newest
    limit: int
    branch: str | None
    part: str | None
    open_work: list[int] | None = None
    """The keys of the open tasks and handoffs, if they are known."""

    def here(self, records: list[Record]) -> list[Record]:
        """Those that are not for another part of a monorepo."""
        return [one for one in records if one.pinned or parts.holds_at(one, self.part)]

    def newest(self, among: Filter, **conditions: Any) -> list[Record]:
        most = max(self.limit, parts.NOTES_SEARCHED) if self.part else self.limit
        return self.here(self.list_newest(replace(among, **conditions), most))[: self.limit]

    def handoffs(self, among: Filter) -> list[Record]:
        found = filter(is_open, self.list_newest(replace(among, types=("handoff",), keys=self.open_work)))
        return sorted(found, key=lambda handoff: handoff.branch != self.branch)[: self.limit]

    def tasks(self, among: Filter) -> list[Record]:
        most = NO_LIMIT if self.open_work is None else self.limit
        found = self.list_newest(replace(among, types=("task",), keys=self.open_work), most)
        return list(filter(is_open, found))[: self.limit]

    def decisions(self, among: Filter) -> list[Record]:
        """Those that were captured, in turn with those that were distilled."""
        atoms = {
            one.id: one for tag in DECISION_TAGS for one in self.newest(among, types=("atom",), tags=(tag,))
        }
        distilled = sorted(atoms.values(), key=lambda one: one.created_at, reverse=True)
        return _taking_turns(self.newest(among, types=("decision",)), distilled)[: self.limit]

    def preferences(self, among: Filter, ns: str) -> list[Record]:
        return list(filter(is_open, self.newest(among, namespaces=[ns], turns=False, scripted=False)))


def _in_order_of_need(store: ScopedStore, sections: list[list[Record]], places: int) -> list[_Candidate]:
    """The memories of a briefing that has so many places, the most needed first.

    The user's rules that would have a place if nobody else had written anything keep it, by coming first.
    """
    everything = _interleave(sections)
    own = [
        [one for one in some if authors.is_own(one, store.scope) and not one.is_scripted] for some in sections
    ]
    if own == sections:
        return everything
    personal = (store.scope.own_ns, GLOBAL)
    kept = {one.id for _, one in _interleave(own)[:places] if one.is_rule or one.ns in personal}
    return sorted(everything, key=lambda one: (one.record.id not in kept, one.record.is_scripted))


def _taking_turns(*lists: list[Record]) -> list[Record]:
    return [candidate.record for candidate in _interleave(list(lists))]


def _interleave(sections: list[list[Record]]) -> list[_Candidate]:
    """The first of each section, then the second of each, so that a long section crowds out no other."""
    unique: dict[str, _Candidate] = {}
    for row in itertools.zip_longest(*sections):
        for section, record in enumerate(row):
            if record is not None:
                unique.setdefault(record.id, _Candidate(section, record))
    return list(unique.values())


def _fill(
    best_first: Sequence[_Candidate], budget: int, shape: Callable[[Record], Json]
) -> tuple[list[Record], list[Record]]:
    """The memories that fit the budget, sorted by section, and those that do not."""
    costs = [json_tokens(shape(candidate.record)) + 1 for candidate in best_first]
    left = budget - RECALL_ENVELOPE_TOKENS
    if sum(costs) > left:
        left -= min(LEFT_OUT_TOKENS, left // 4)
    chosen, left_out = [], []
    for candidate, cost in zip(best_first, costs, strict=True):
        is_cut = isinstance(candidate.record, Hit) and candidate.record.excerpt and shape is shapes.recalled
        if cost <= left and not is_cut:
            chosen.append(candidate)
            left -= cost
        else:
            left_out.append(candidate.record)
    states = (one for one in chosen if one.record.is_state and not isinstance(one.record, Hit))
    ages = {one.record.id: -one.record.created_at.timestamp() for one in states}
    chosen.sort(key=lambda one: (one.section, ages.get(one.record.id, 0)))
    return [candidate.record for candidate in chosen], left_out
