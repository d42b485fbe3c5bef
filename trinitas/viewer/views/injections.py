"""What hooks told the agents, and what they would tell the next one."""

import functools
import itertools
from collections.abc import Iterator

import msgspec

from trinitas.hooks import context, lesson_block
from trinitas.hooks.injector import BRIEFING_CHARACTERS, CAPTURE_REQUEST
from trinitas.memory import Memory
from trinitas.memory.scope import DEFAULT
from trinitas.memory.unused import Tallies
from trinitas.results.budget import Json, count_tokens
from trinitas.sessions import injection_log, known_lessons
from trinitas.sessions.injection_log import Injection
from trinitas.sessions.reminding import Sessions
from trinitas.settings import Settings
from trinitas.store import memories, namespaces
from trinitas.store.filters import Filter
from trinitas.viewer.views.common import Count, in_project
from trinitas.viewer.views.edits import refusals
from trinitas.viewer.views.sessions import heading

SESSIONS_PER_PAGE = 10


def injected(memory: Memory, ns: str | None = None, session_id: str | None = None, cursor: Count = 0) -> Json:
    """List what was injected into one session or into the latest ones, from the logs on this machine.

    The logs hold only ids. `cards` gives the text.
    """
    logs = _visible_logs(memory, ns, session_id)
    found = list(itertools.islice(logs, cursor, cursor + SESSIONS_PER_PAGE + 1))
    has_more = len(found) > SESSIONS_PER_PAGE
    with memory.store.read() as tx:
        items = [one | heading(tx, one["ns"], one["session_id"]) for one in found[:SESSIONS_PER_PAGE]]
    return {"items": items, "cursor": cursor + SESSIONS_PER_PAGE if has_more else None}


def injected_on_a_server(memory: Memory, ns: str | None = None, **_: object) -> Json:
    """List nothing. The logs on a team's server are of whoever works on that machine, not of the caller."""
    memory.scope.to_list(ns)  # a namespace that is out of reach is refused, as in any view
    return {"items": [], "cursor": None}


def briefing(memory: Memory, ns: str) -> Json:
    """Return the briefing that a session in this namespace would start with now."""
    return as_told_here(briefing_on_a_server(memory, ns), memory.settings)


def briefing_on_a_server(memory: Memory, ns: str) -> Json:
    """Return a briefing with its quiet memories too. Only the caller's machine knows which those are."""
    sessions = Sessions(in_project(memory, ns))
    recalled = context.without_instructions(sessions.briefing(ns, by_meaning=True))
    lessons, dated, data = lesson_block.split_briefing(
        recalled, sessions.lessons(ns=ns), holds_here=lambda lesson: not lesson.part
    )
    items: list[Json] = [
        known_lessons.as_item(one) | {"heading": lesson_block.HEADING, "is_dated": one.id in dated}
        for one in lessons
    ]
    items += [item | {"heading": context.heading_of(item)} for item in data]
    if not memory.scope.read_only:
        with memory.store.read() as tx:
            records = memories.newest(tx, Filter(ids=[item["id"] for item in items]))
            refusals_of = refusals(memory, tx)
            refused = {one.id: refusals_of(one) for one in records}
        items = [item | refused.get(item["id"], {}) for item in items]
    return _with_text(items, sessions.waiting(ns))


def as_told_here(found: Json, settings: Settings) -> Json:
    """Return a briefing without the memories that have gone quiet on this machine."""
    lessons = [item for item in found["items"] if "lesson" in item]
    data = Tallies(settings).without_quiet([item for item in found["items"] if "lesson" not in item])
    return _with_text(lessons + data, found["waiting"])


def _with_text(items: list[Json], waiting: int) -> Json:
    """Return a briefing with its exact text, its cost, and the ids of the memories that had room."""
    own = [item for item in items if "lesson" in item]
    dated = [item["id"] for item in own if item["is_dated"]]
    data, shown = context.briefing([item for item in items if item not in own], BRIEFING_CHARACTERS, waiting)
    blocks = [one for one in (lesson_block.text(list(map(known_lessons.from_item, own)), dated), data) if one]
    text = "\n".join([*blocks, context.block([CAPTURE_REQUEST])]) if blocks else ""
    ids = [item["id"] for item in own + shown]
    return {"items": items, "waiting": waiting, "text": text, "tokens": count_tokens(text), "shown": ids}


def _visible_logs(memory: Memory, ns: str | None, session_id: str | None) -> Iterator[Json]:
    """Yield each session's injections, newest session first. One id in two projects makes two sessions."""
    within = memory.scope.to_list(ns)
    namespace_of = functools.cache(functools.partial(_namespace_of, memory))
    for log in injection_log.newest_logs(memory.settings, session_id):
        by_namespace: dict[str, list[Injection]] = {}
        for entry in log:
            by_namespace.setdefault(namespace_of(entry.ns), []).append(entry)
        for name, entries in by_namespace.items():
            if within is None or name in within:
                yield {
                    "ns": name,
                    "session_id": entries[0].session_id,
                    "tokens": sum(entry.tokens for entry in entries),
                    "entries": [msgspec.structs.asdict(entry) for entry in entries],
                }


def _namespace_of(memory: Memory, logged: str | None) -> str:
    """Return where a project's memories are. A hook logs the project's own name, which may not be that."""
    with memory.store.read() as tx:
        return namespaces.of_project(tx, logged or DEFAULT) or logged or DEFAULT
