"""Talk alone, without the activity. Programs written for the first release call these; the page does not."""

from msgspec.structs import replace

from trinitas import times
from trinitas.memory import Memory, dialog
from trinitas.results import shapes
from trinitas.results.budget import Json, shrink
from trinitas.store import memories, sessions
from trinitas.store.filters import Filter
from trinitas.viewer.views.common import PAGE_SIZE, Count, session_title

TURNS_PER_PAGE = 200


def conversations(memory: Memory, ns: str | None = None, offset: Count = 0) -> Json:
    """List a page of sessions, newest first."""
    wanted = Filter(namespaces=memory.scope.to_list(ns), turns=True)
    with memory.store.read() as tx:
        rows = sessions.newest(tx, wanted, PAGE_SIZE + 1, offset)
        items = []
        for row in rows[:PAGE_SIZE]:
            first_turn = memories.oldest(tx, replace(wanted, namespaces=[row.ns], session_id=row.session_id))
            items.append(
                {
                    "session_id": row.session_id,
                    "turns": row.turn_count,
                    "last_at": times.iso(row.last_at),
                    "ns": row.ns,
                    "title": session_title(first_turn)[:160],
                    "origin": first_turn.origin,
                }
            )
    return {"items": items, "offset": offset + PAGE_SIZE if len(rows) > PAGE_SIZE else None}


def transcript(memory: Memory, session_id: str, offset: Count = 0, ns: str | None = None) -> Json:
    """Return a page of a session's latest turns, skipping the newest `offset`."""
    with dialog.newest_turns(memory.store, session_id, TURNS_PER_PAGE + 1, offset, ns) as turns:
        items = [shrink(shapes.compact(turn), 4000) for turn in turns]
    next_offset = offset + TURNS_PER_PAGE if len(items) > TURNS_PER_PAGE else None
    return {"items": items[:TURNS_PER_PAGE][::-1], "offset": next_offset}
