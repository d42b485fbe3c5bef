"""Fill a budget of tokens with what an agent most needs to know."""

import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from trinitas.memory import checks
from trinitas.memory.layers import LAYERS
from trinitas.memory.notes import Notes
from trinitas.memory.scope import GLOBAL
from trinitas.memory.work import is_open
from trinitas.records import SESSION, Mode, Recalled, Record
from trinitas.results import shapes
from trinitas.results.budget import json_tokens
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MOST_PERSONAS = MOST_SESSIONS = 2
MOST_DISTILLED = 4
RECALL_ENVELOPE_TOKENS = 45
LEFT_OUT_TOKENS = 150


class Recalling(Notes):
    def recall(
        self,
        query: str | None = None,
        *,
        ns: str | None = None,
        mode: Mode = "hybrid",
        limit: int = 10,
        offset: int = 0,
        max_tokens: int | None = None,
    ) -> Recalled:
        """Whole memories that bear on `query`, distilled ones first. With no query, a briefing."""
        start = checks.count(offset, "offset", 0)
        end = start + checks.count(limit, "limit")
        budget = min(
            checks.count(max_tokens or self.settings.max_tokens_recall, "max_tokens"),
            self.settings.max_tokens_result,
        )
        useful: list[tuple[int, Record]]
        note = None
        if query and query.strip():
            hits = self.search(query, ns=ns, mode=mode, limit=end + 1)
            note = hits.note
            found = {one.id: one for one in (*self._distilled(query, ns, mode, bool(hits)), *hits)}.values()
            useful = [(LAYERS.index(one.type) if one.type in LAYERS else len(LAYERS), one) for one in found]
        else:
            useful = _in_turns(self._briefing(ns, end + 1))
        chosen, left_out = _fill(useful[start:end], budget)
        return Recalled(chosen, left_out, end if len(useful) > end else None, note)

    def _distilled(self, query: str, ns: str | None, mode: Mode, with_persona: bool) -> list[Record]:
        """Searched for apart, so that a mass of raw memories cannot crowd them out."""
        here = self.scope.to_search(ns)
        with self._read() as tx:
            personas, *lower = (
                list(memories.newest(tx, Filter(namespaces=here, types=(layer,)), MOST_PERSONAS))
                for layer in LAYERS
            )
        found = (
            self.search(query, ns=ns, mode=mode, limit=MOST_DISTILLED, type=LAYERS[1:]) if any(lower) else []
        )
        return [*personas * with_persona, *found]

    def _last_sessions(self, tx: Transaction, wanted: Filter) -> list[Record]:
        return list(memories.newest(tx, wanted, MOST_SESSIONS))

    def _briefing(self, ns: str | None, most: int) -> list[list[Record]]:
        here = Filter(namespaces=self.scope.to_search(ns))
        with self._read() as tx:

            def newest(wanted: Filter, limit: int = most) -> list[Record]:
                return list(memories.newest(tx, wanted, limit))

            handoffs = filter(is_open, newest(replace(here, types=("handoff",)), -1))
            branch = self.scope.branch
            sections = [
                newest(replace(here, types=("persona",))),
                newest(replace(here, pinned=True)),
                sorted(handoffs, key=lambda handoff: handoff.branch != branch),
                list(filter(is_open, newest(replace(here, types=("task",)), -1))),
                newest(replace(here, types=("decision",))),
                self._last_sessions(tx, replace(here, types=(SESSION,))),
            ]
            if here.namespaces is None or GLOBAL in here.namespaces:  # the user's standing preferences
                sections.append(
                    [one for one in newest(Filter(namespaces=[GLOBAL], turns=False)) if is_open(one)]
                )
            return sections


def _in_turns(sections: list[list[Record]]) -> list[tuple[int, Record]]:
    """The first of each section, then the second of each, so that a long one crowds out no other."""
    numbered = ([(number, record) for record in section] for number, section in enumerate(sections))
    once: dict[str, tuple[int, Record]] = {}
    for entry in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*numbered))):
        once.setdefault(entry[1].id, entry)
    return list(once.values())


def _fill(useful_first: Iterable[tuple[int, Record]], budget: int) -> tuple[list[Record], list[Record]]:
    """What fits, in the order of its sections, and what does not."""
    costs = [(section, record, json_tokens(shapes.recalled(record)) + 1) for section, record in useful_first]
    left = budget - RECALL_ENVELOPE_TOKENS
    if sum(cost for _, _, cost in costs) > left:
        left -= min(LEFT_OUT_TOKENS, left // 4)
    chosen, left_out = [], []
    for section, record, cost in costs:
        if cost <= left:
            chosen.append((section, record))
            left -= cost
        else:
            left_out.append(record)
    return [record for _, record in sorted(chosen, key=lambda entry: entry[0])], left_out
