"""Answer the tool events that need no answer, before anything slow is imported.

A hook runs each time that the agent uses a tool, and mostly has nothing to say. The full handler leaves a
small file for each session: the database's path, then a line for each file that was dealt with. With that,
one look into the keyword index settles most events.
"""

# pathlib is slow to import.
# ruff: noqa: PTH111, PTH118, PTH123

import os
import zlib

from trinitas.hooks import callers, tool_events
from trinitas.search.file_marker import of_file

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any


def has_nothing_to_say(payload: "dict[str, Any]", options: dict[str, str]) -> bool:
    """Return True if an event is sure to need no output. False only means that the handler must decide."""
    if not tool_events.is_tool_event(payload):
        return False
    event = tool_events.ToolEvent(payload)
    if event.shows_failure():
        return False
    if callers.caller(payload, options) in callers.WITHOUT_TRANSCRIPTS and event.is_work():
        return False
    return not event.files or _knows_nothing_new(event.files, payload, options)


def _knows_nothing_new(paths: list[str], payload: "dict[str, Any]", options: dict[str, str]) -> bool:
    home = os.environ.get("TRINITAS_HOME")
    if not home:
        return False
    try:
        with open(files_list(os.path.expanduser(home), payload, options), encoding="utf-8") as file:
            database, *done = file.read().splitlines()
    except (OSError, ValueError):
        return False
    new_paths = [path for path in paths if line_for(payload, path) not in done]
    if not new_paths:
        return True
    if not database:  # it is on a team's server or in PostgreSQL
        return False
    from trinitas.store.sqlite import quick_look

    return all(quick_look.lacks_term(database, of_file(path)) for path in new_paths)


def files_list(home: str, payload: "dict[str, Any]", options: dict[str, str]) -> str:
    """Return the path of a session's list of files."""
    store = options.get("--url") or options.get("--db") or os.environ.get("TRINITAS_DB")
    session = payload.get("conversation_id") or payload.get("session_id") or payload.get("sessionId")
    return os.path.join(home, "hooks", f"{_digest(store)}{_digest(session)}.files")


def line_for(payload: "dict[str, Any]", path: str) -> str:
    """Return the line which says that a file was dealt with. Each subagent is told for itself."""
    return _digest((payload.get("agent_id"), path))


def _digest(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):08x}"
