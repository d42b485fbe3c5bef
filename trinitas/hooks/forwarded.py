"""The leader's side of a hook: take an event if this process can handle it just as the hook would.

Otherwise the leader declines, by an exception or by sending nothing, and the hook does the work itself.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trinitas.hooks import handler, last_error
from trinitas.hooks.backends import ServerFailed
from trinitas.memory import Memory
from trinitas.remote import memberships
from trinitas.settings import Settings

# Libraries read these from the process, so they cannot be changed for one event.
_READ_FOR_A_FILE = "TZ"
_READ_FOR_POSTGRES = "TZ|PG[A-Z]+"
_READ_FOR_A_TEAM = "SSL_CERT_(FILE|DIR)"


def answer_from_store(memory: Memory, identity: object, request: Any, send: Callable[[object], None]) -> None:
    """Answer an event from a server's open store, whose `Settings.db_identity` is `identity`."""

    def accepts(settings: Settings) -> bool:
        return settings.db_identity() == identity and settings.fusion == memory.settings.fusion

    call = request["call"]
    variables = _READ_FOR_POSTGRES if memory.settings.uses_postgres else _READ_FOR_A_FILE
    if "--url" in call["options"] or memberships.file(memory.settings).exists():
        variables += f"|{_READ_FOR_A_TEAM}"
    if _sees_the_same(call, variables):
        try:
            handler.answer(call, send, handler.Leader(request["deadline"], memory, accepts))
        except ServerFailed as error:  # the hook would wait for that server as long, and fail as well
            send({"error": last_error.cause_of(error)})


def _sees_the_same(call: Any, names: str) -> bool:
    """Return whether this process has the hook's values of some variables, and the same files.

    A container may share the user's home folder and nothing else.
    """
    theirs, ours = call["variables"], os.environ  # noqa: TID251
    is_named = re.compile(names).fullmatch
    is_alike = all(theirs.get(name) == ours.get(name) for name in filter(is_named, {*theirs, *ours}))
    return is_alike and Path(call["folder"]).stat().st_ino == call["inode"]
