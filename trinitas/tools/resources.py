"""Resources. Their functions take the caller's `Memory`, as tools do."""

import msgspec

from protocol.registry import Resource
from trinitas.errors import NotFound
from trinitas.memory import Memory
from trinitas.tools import dialog

MOST_TURNS = 1000


def _conversation(memory: Memory, session_id: str) -> str:
    transcript = dialog.retrieve_recent_context(memory, session_id, MOST_TURNS)
    if not transcript["count"]:
        raise NotFound(f"No conversation has the session_id {session_id!r}.")
    return _text(transcript)


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()


RESOURCES = [
    Resource(
        "conversation://{session_id}",
        "conversation",
        "The turns of one conversation, oldest first.",
        _conversation,
        version=Memory.session_revision,
        completers={"session_id": Memory.session_ids},
    ),
]
