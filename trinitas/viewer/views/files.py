"""The files that were changed lately, and the past of one."""

import contextlib
import itertools

from trinitas import times
from trinitas.memory import Memory, validation
from trinitas.memory.digesting import session_log
from trinitas.memory.file_past import FilePast
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scoped_store import is_in_team_folder
from trinitas.records import COMMIT, EDIT, SESSION, Page, Record
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.store import expiry, memories, sessions
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.viewer.views.common import card, clipped, one_by_one, page_of
from trinitas.viewer.views.sessions import LINE_CHARACTERS, host_of
from trinitas.viewer.views.sharing import with_sharing

RECENT_CHANGES = 1000
MAX_FILES = 300
MAX_NOTES = 50
PROMPTS_SEARCHED = 5
EVENT_CHARACTERS = 600


def files(memory: Memory, ns: str | None = None) -> Json:
    """List the files of the newest edits and commits, the last changed first."""
    within = memory.scope.to_list(ns)
    with memory.store.read() as tx:
        changes = [
            change
            for type in (EDIT, COMMIT)  # one at a time, so that an index gives the order
            for change in memories.newest_refs(tx, Filter(namespaces=within, types=(type,)), RECENT_CHANGES)
        ]
    changes.sort(key=lambda change: change[1], reverse=True)
    found: dict[tuple[str, str], Json] = {}
    for name, time, paths in changes[:RECENT_CHANGES]:
        for path in itertools.filterfalse(is_in_team_folder, paths):  # an older commit may list those
            if (name, path) not in found:
                found[name, path] = {"ns": name, "path": path, "last_at": times.iso(time), "changes": 0}
            found[name, path]["changes"] += 1
    return {"items": list(found.values())[:MAX_FILES]}


def file(memory: Memory, path: str, ns: str | None = None, cursor: str | None = None) -> Json:
    """Return the notes about a file, and a page of its edits, commits and fixes, newest first."""
    within = memory.scope.to_list(ns)
    with memory.store.read() as tx:
        past = FilePast(tx, memory.scope, validation.text(path, "path", validation.LONGEST_LABEL), within)
        records = memories.stream_newest(tx, past.candidates(), before=Page.position(cursor))
        with contextlib.closing(records):
            events = (one for one in records if _is_event(one) and past.has(one))
            page = page_of(events, lambda event: _event(tx, event))
        candidates = Checker(memory.store, tx).stream_newest(past.note_candidates(), MAX_NOTES)
        notes = [card(one) for one in candidates if one.is_curated and past.has(one)]
    return page | {"notes": with_sharing(memory, notes)}


def _is_event(record: Record) -> bool:
    return not record.is_curated and record.type != SESSION


def _event(tx: Transaction, record: Record) -> Json:
    item = clipped(record, EVENT_CHARACTERS) | {"host": host_of(record)}
    if record.session_id and record.type == EDIT:
        item["request"] = _request_behind(tx, record)
    return item


def _request_behind(tx: Transaction, edit: Record) -> str | None:
    """Return the user's last prompt before an edit that was more than a go-ahead."""
    expired_through = expiry.through(tx, str(edit.session_id))
    for prompt in one_by_one(tx, sessions.prompts_before(tx, edit, PROMPTS_SEARCHED)):
        if expired_through and prompt.created_at <= expired_through:  # a later one may have gone
            break
        if session_log.names_a_subject(prompt):
            return shapes.one_line(prompt.content, LINE_CHARACTERS)
    return None
