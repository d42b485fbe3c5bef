"""One memory: its text, its former versions, its links, and what would be erased with it."""

from collections import Counter

from trinitas.memory import Memory, lookup, staleness
from trinitas.memory.forgetting.erasing import reach
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scope import EVERY
from trinitas.reasoning.canvas import Canvas, label
from trinitas.records import Record
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.store import links, memories
from trinitas.store.filters import Filter
from trinitas.sync import settling
from trinitas.sync.fields import TEXT
from trinitas.viewer import snippets
from trinitas.viewer.views import notes
from trinitas.viewer.views.common import Count, card, clipped, in_project, one_by_one
from trinitas.viewer.views.edits import refusals
from trinitas.viewer.views.sharing import is_at_this_machine

HIGHLIGHTED_CHARACTERS = 50_000
MAX_LINKS = 500
MAX_NODES = 120
MAX_CARDS = 200
CARD_CHARACTERS = 900
VERSIONS_PER_PAGE = 5
MAX_NAMED = 12


def one(memory: Memory, id: str, q: str = "") -> Json:
    """Return one memory with its marks and links, and the words of `q` highlighted."""
    record = memory.get(id)
    (record,) = staleness.marked(
        in_project(memory, record.ns).store, [record], staleness.HOOK_TIMEOUT_SECONDS
    )
    start, rest = record.content[:HIGHLIGHTED_CHARACTERS], record.content[HIGHLIGHTED_CHARACTERS:]
    with memory.store.read() as tx:
        refused = refusals(memory, tx)(record)
    linked = memory.links(id)[:MAX_LINKS]
    note = notes.as_note(memory, record, linked) if record.is_curated else None
    return {
        "item": shapes.told(record) | refused | ({"note": note} if note else {}),
        "marked": [*snippets.highlight(start, q), (rest, False)],
        "links": linked,
    }


def cards(memory: Memory, ids: list[str]) -> Json:
    """Return the start of each of these memories. Those that are gone or out of sight are left out."""
    with memory.store.read() as tx:
        records = Checker(memory.store, tx).stream_newest(Filter.in_any_state(ids=ids[:MAX_CARDS]), MAX_CARDS)
        refusals_of = refusals(memory, tx)
        items = [
            clipped(one, CARD_CHARACTERS) | {"superseded_by": bool(one.superseded_by)} | refusals_of(one)
            for one in records
        ]
    return {"items": items}


def versions(memory: Memory, id: str, cursor: Count = 0) -> Json:
    """Return a page of a memory's whole former versions, newest first, from the version `cursor` on."""
    found = memory.history(id, through=cursor or None, limit=VERSIONS_PER_PAGE + 1)
    next_version = found[-1].version if len(found) > VERSIONS_PER_PAGE else None
    items = [shapes.told(old) | {"rivals": _rival_texts(memory, old)} for old in found[:VERSIONS_PER_PAGE]]
    return {"items": items, "cursor": next_version}


def forgetting(memory: Memory, id: str) -> Json:
    """Say what `forget` would erase with a memory, and which of the memories that it replaced would stay."""
    with memory.store.read() as tx:
        record = lookup.find(tx, id)
        found = reach(tx, Filter.in_any_state(keys=[record.key]))
        others = [key for key in found.keys + found.repeats if key != record.key]
        types = Counter(other.type for other in one_by_one(tx, others))
        named = memories.by_keys(tx, others[:MAX_NAMED])
        can_purge = (
            not memory.scope.is_limited and not memory.settings.uses_postgres
        )  # it has its own backups
        link_count = len(links.of(tx, record.key))
    return {
        "versions": record.version - 1,
        "links": link_count,
        "types": types,
        "others": [card(other) for other in named],
        "earlier": [card(earlier) for earlier in memory.forget(id).earlier],
        "can_purge": can_purge,
    }


def graph(memory: Memory, ns: str | None = None, around: str | None = None) -> Json:
    """Return the link graph of a namespace, or of the memory whose id is `around`."""
    in_sight = memory.scoped(allowed=memory.scope.to_list(None if around else ns), home=None)
    result = Canvas(in_sight).graph(EVERY, around, MAX_NODES)
    nodes = [
        {"id": node.id, "type": node.type, "tags": node.tags, "by": bylines.of(node), "label": label(node)}
        for node in result.nodes
    ]
    return {"nodes": nodes, "edges": result.edges, "is_cut": result.is_cut}


def _rival_texts(memory: Memory, version: Record) -> list[settling.Side]:
    """Return the texts that a version was in conflict with. Once that is settled, nothing else has them."""
    return settling.sides(version).get(TEXT, [])[1:] if is_at_this_machine(memory) else []
