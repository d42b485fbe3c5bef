"""Resources. Their functions take the caller's `Memory`, as tools do."""

import contextlib

import msgspec

from protocol.registry import Resource
from trinitas.errors import NotFound
from trinitas.memory import Memory
from trinitas.results import shapes
from trinitas.results.budget import first_that_fit, shrink
from trinitas.tools import dialog, paging, review
from trinitas.tools.prompts import complete_namespace

MAX_TURNS = 1000
RECENT_COUNT = 20
RECENT_TOKENS = 400


def _conversation(memory: Memory, session_id: str) -> str:
    transcript = dialog.retrieve_recent_context(memory, session_id, MAX_TURNS)
    if not transcript["count"]:
        raise NotFound(f"No conversation has the session_id {session_id!r}.")
    return _json_text(transcript)


def _memory(memory: Memory, ns: str, id: str) -> str:
    # A namespace may hold a slash that the client left unescaped; an id never does.
    ns, _, id = f"{ns}/{id}".rpartition("/")
    result = paging.read_memory(memory, id, paging.Part(max_chars=memory.settings.max_content_length))
    if result["item"]["ns"] != ns:
        raise NotFound(f"The namespace {ns!r} has no memory {id!r}.")
    return _json_text(result.pop("item") | result)


def _reviews(memory: Memory, id: str) -> str:
    with contextlib.suppress(NotFound):
        return _json_text(review.get_reviews(memory, review_id=id))
    result = review.get_reviews(memory, session_id=id)
    if not result["reviews"]:
        raise NotFound(f"{id!r} names no review, and no session that has one.")
    return _json_text(result)


def _recent(memory: Memory) -> str:
    items = (
        shrink(shapes.compact(record), RECENT_TOKENS)
        for record in memory.page(ns=memory.scope.home, limit=RECENT_COUNT)
    )
    shown, _ = first_that_fit(items, memory.settings.max_tokens_result)
    return _json_text({"items": shown})


def _stats(memory: Memory) -> str:
    return _json_text(shapes.stats(memory.stats()))


def _json_text(value: object) -> str:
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
    Resource("review://{id}", "review", "A review by its id, or all the reviews of a session.", _reviews),
    Resource(
        "mem://{ns}/{id}",
        "memory",
        "One memory, with its links.",
        _memory,
        completers={"ns": complete_namespace},
    ),
    Resource("trinitas://recent", "recent", "This project's newest memories.", _recent),
    Resource("trinitas://stats", "stats", "Totals by type, tag, namespace and agent.", _stats),
]
