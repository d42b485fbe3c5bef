"""Decide whether memory has anything to say about a prompt. Silence is better than noise."""

from msgspec.structs import replace

from trinitas import times
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Hit
from trinitas.search import past_work, reminders
from trinitas.search.query import parse
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter

PASSAGES = 8
LEAST_TERMS = 3
LEAST_WEIGHT = 1.2
LEAST_SHARE = 0.45
SURE_WEIGHT = 3.0
"""A passage with so many of a prompt's rare words is about it, however long the prompt is."""
LEAST_SHARE_WITH_MEANING = 0.3


def for_prompt(
    store: ScopedStore, prompt: str, within: Namespaces, session_id: str | None, *, by_meaning: bool
) -> tuple[list[Hit], list[Hit]]:
    """Return the curated memories, and the passages of past work, that a prompt should bring to mind."""
    terms = reminders.key_terms(parse(prompt, times.now()))
    with store.read() as tx:
        notes = [replace(hit, why="words") for hit in reminders.for_prompt(tx, prompt, within)]
        if len(terms) < LEAST_TERMS:
            return notes, []
        match = past_work.find(tx, terms, within, session_id, PASSAGES)
    is_clear = match.weight >= SURE_WEIGHT or (match.weight >= LEAST_WEIGHT and match.share >= LEAST_SHARE)
    has_model = by_meaning and store.backlog is not None and store.backlog.loader.model is not None
    if not has_model:
        return notes, match.hits if is_clear else []

    found = store.search(prompt, Filter(namespaces=within), "hybrid", 3 * PASSAGES, detail="brief")
    hits = [hit for hit in found if past_work.is_worth_saying(hit) and (hit.session_id or "") != session_id]
    is_close = [hit for hit in hits[:3] if "meaning" in hit.why]
    if is_clear or (is_close and (match.share >= LEAST_SHARE_WITH_MEANING or is_close[0].is_curated)):
        return notes, [replace(hit, why="meaning") for hit in hits[:PASSAGES]]
    return notes, []
