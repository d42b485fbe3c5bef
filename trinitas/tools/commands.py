"""The tools that only commands need, so that a command does the same on a team's server as on this machine.

They are never listed. The gate holds them to the token's scope, read-only mode and the audit log.
"""

from typing import Literal

import msgspec

from protocol.registry import Effect
from trinitas import authors, times
from trinitas.memory import Memory
from trinitas.memory.lessons import choices, descriptions, listing
from trinitas.mirrors import parts
from trinitas.mirrors.copies import Copy
from trinitas.reasoning.checklists import Kind
from trinitas.reasoning.distilling import Distiller, Layer, costs
from trinitas.reasoning.perspectives import Depth
from trinitas.reasoning.reviews import Reviews
from trinitas.records import COMMIT, SESSION
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.store import memories, sources
from trinitas.store.filters import Filter
from trinitas.tools import review, tidy
from trinitas.tools.toolset import OK, Limit, Ns, Tags, Toolset

toolset = Toolset("commands")

PAGE_TOKENS = 250_000


@toolset.tool(Effect.READS)
def command_show(memory: Memory, id: str, checks_code: bool = False) -> Json:
    """Give one memory whole, with its links."""
    record = memory.check(id) if checks_code else memory.get(id)
    return {"item": shapes.told(record), "links": msgspec.to_builtins(memory.links(id))}


@toolset.tool(Effect.READS)
def command_stats(memory: Memory, ns: Ns = None) -> Json:
    """Count what is stored."""
    return shapes.stats(memory.stats(ns))


@toolset.tool(Effect.READS)
def command_namespaces(memory: Memory) -> Json:
    """Count the memories of each namespace."""
    rows = [{"ns": name, "count": count} for name, count in memory.namespaces().items()]
    return {"current": memory.ns, "namespaces": rows}


@toolset.tool(Effect.READS)
def command_sessions(memory: Memory, limit: Limit, ns: Ns = None) -> Json:
    """Give the digests of the latest sessions."""
    digests = memory.page(ns=ns or memory.scope.home, types=[SESSION], limit=limit)
    return {"items": list(map(shapes.told, digests))}


@toolset.tool(Effect.READS)
def command_concerns(memory: Memory) -> Json:
    """List what `tidy` does, which a read-only caller may not use."""
    return tidy.listing(memory, None)


@toolset.tool(Effect.READS)
def command_lessons(memory: Memory, ns: Ns = None, id: str | None = None) -> Json:
    """List the lessons that hold here, removed or not. With `id`, only those whose id is or starts so."""
    store = memory.store
    named = choices.starting_with(store, id, ns) if id is not None else None
    with store.read() as tx:
        here = Filter(namespaces=store.scope.to_search(ns), archived=None)
        return {"items": descriptions.of(store, tx, listing.find(tx, here) if named is None else named)}


@toolset.tool(Effect.SETS)
def command_edit_lesson(
    memory: Memory,
    id: str,
    content: str | None = None,
    when: str | None = None,
    ns: Ns = None,
    part: str | None = None,
) -> Json:
    """Change a lesson's wording, moment or place. Only the caller can tell whether `part` exists."""
    change = choices.Change(content=content, when=when, ns=ns, part=part)
    choices.change(memory.store, choices.named(memory.store, id).record.id, change)
    return OK


@toolset.tool(Effect.SETS)
def command_mark_lesson(
    memory: Memory, id: str, mark: Literal["removed", "shared", "enforced"], is_on: bool
) -> Json:
    """Remove, share or enforce a lesson, or undo that."""
    change = msgspec.convert({mark: is_on}, choices.Change)
    choices.change(memory.store, choices.named(memory.store, id).record.id, change)
    return OK


@toolset.tool(Effect.SETS)
def command_promoted(memory: Memory, id: str, copied_to: str) -> Json:
    """Note the instruction file that a lesson was copied to."""
    choices.change(memory.store, id, choices.Change(promoted=copied_to))
    return OK


@toolset.tool(Effect.READS)
def command_learning(memory: Memory, counts_calls: bool = False) -> Json:
    """Say what learning lessons has cost and has yet to read, or else how many calls that will take."""
    if counts_calls:
        return {"calls_left": Distiller(memory).calls_left()}
    return costs.of_learning(memory.store)


@toolset.tool(Effect.ADDS)
def command_next_job(memory: Memory, layer: Layer | None = None, or_pairs: bool = False) -> Json:
    """Give the next batch to distil, if any waits."""
    return {"job": msgspec.to_builtins(Distiller(memory).extract(layer, or_pairs=or_pairs))}


@toolset.tool(Effect.ADDS)
def command_begin_review(
    memory: Memory, work: str, task: str, kind: Kind | None = None, depth: Depth = "standard"
) -> Json:
    """Start a review, with perspectives that suit the work."""
    reviews = Reviews(memory)
    return {"review_id": reviews.begin(work, task, reviews.propose(task, kind, depth, work)).id}


@toolset.tool(Effect.READS)
def command_review(memory: Memory, review_id: str) -> Json:
    """Give a review whole, with the calls that it still needs."""
    found = Reviews(memory).find(review_id)[0]
    calls = review.pending_calls(memory, found) if found.pending else []
    return {"review": msgspec.to_builtins(found), "calls": calls}


@toolset.tool(Effect.READS)
def command_export(memory: Memory, ns: Ns = None, types: Tags = None, cursor: str | None = None) -> Json:
    """Give a page of an export."""
    from trinitas.exchange.exporter import Exporter

    lines, following = Exporter(memory.store, ns, types).page(cursor, PAGE_TOKENS)
    return {"lines": lines, "cursor": following}


@toolset.tool(Effect.SETS)
def command_import(memory: Memory, ndjson: str, revive: bool = False, mine: bool = False) -> Json:
    """Import what a command has read on another machine, into the caller's namespace."""
    from trinitas.exchange import packing
    from trinitas.exchange.importer import Importer

    is_users = mine and memory.scope.author == "user"
    importer = Importer(memory.store, into=memory.ns, revive=revive, is_users_file=is_users)
    return dict(msgspec.to_builtins(importer.run(packing.items_in(ndjson, authors.person_of(memory.scope)))))


@toolset.tool(Effect.READS)
def command_known(
    memory: Memory, source_ids: Tags = None, with_repository: bool = False, session: str | None = None
) -> Json:
    """Say which of some digests name what is stored or forgotten, so that its text need not be sent."""
    from trinitas.events import commits

    names = list(map(sources.from_hex, source_ids or ()))
    with memory.store.read() as tx:
        kinds = Filter.in_any_state([memory.ns], types=(COMMIT, *parts.TYPES))
        found = memories.newest(tx, kinds) if with_repository else []
        made = [one for one in found if one.is_activity]
        return {
            "ns": memory.ns,
            "stored": [
                name.hex() for name in names if (held := sources.find(tx, memory.ns, name)) and held.key
            ],
            "forgotten": [name.hex() for name in names if sources.tombstone(tx, name)],
            "has_session": bool(session and memories.newest(tx, Filter.in_any_state(session_id=session), 1)),
            "commits": list(map(commits.name_of, made)),
            "without_files": [
                [one.id, commits.name_of(one), times.to_ms(one.created_at)] for one in made if not one.refs
            ],
            "copies": msgspec.to_builtins([*filter(None, map(Copy.in_details, found))]),
        }
