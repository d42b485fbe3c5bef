"""Answer the tool events that need no answer, before anything slow is imported.

A hook runs each time that the agent opens a file, and mostly has nothing to say. The full handler leaves a
small file for each session: the database's path, then a line for each file that was dealt with. With that,
one look into the keyword index settles most events.
"""

# pathlib is slow to import.
# ruff: noqa: PTH111, PTH118, PTH123

import os
import zlib

from trinitas.search.file_marker import of_file

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

_TOOL_EVENTS = ("PreToolUse", "PostToolUse")


def has_nothing_to_say(payload: "dict[str, Any]", options: dict[str, str]) -> bool:
    """Return True if an event is sure to need no output. False only means that the handler must decide."""
    if payload.get("hook_event_name") not in _TOOL_EVENTS:
        return False
    path, home = file_in(payload), os.environ.get("TRINITAS_HOME")
    if not path:
        return True
    if not home:
        return False
    try:
        with open(files_list(os.path.expanduser(home), payload, options), encoding="utf-8") as file:
            database, *done = file.read().splitlines()
    except (OSError, ValueError):
        return False
    if line_for(payload) in done:
        return True
    if not database:  # it is on a team's server
        return False
    from trinitas.store.sqlite import quick_look

    return quick_look.lacks_term(database, of_file(path))


def file_in(payload: "dict[str, Any]") -> str | None:
    """Return the path of the file that a tool event is about, if any."""
    arguments = payload.get("tool_input")
    path = (
        (arguments.get("file_path") or arguments.get("notebook_path"))
        if isinstance(arguments, dict)
        else None
    )
    return path if isinstance(path, str) else None


def files_list(home: str, payload: "dict[str, Any]", options: dict[str, str]) -> str:
    """Return the path of a session's list of files."""
    store = options.get("--url") or options.get("--db") or os.environ.get("TRINITAS_DB")
    return os.path.join(home, "hooks", f"{_digest(store)}{_digest(payload.get('session_id'))}.files")


def line_for(payload: "dict[str, Any]") -> str:
    """Return the line which says that an event's file was dealt with. Each subagent is told for itself."""
    return _digest((payload.get("agent_id"), file_in(payload)))


def _digest(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):08x}"
