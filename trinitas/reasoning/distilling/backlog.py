"""The caller's messages that no model has read, and cutting them into batches, newest first."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple

from trinitas import authors, times
from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning.distilling import reading
from trinitas.records import Record
from trinitas.results.budget import count_tokens
from trinitas.store import distilled, memories
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter

BATCH_TOKENS = 5500
MOST_MESSAGES = 150
"""In one batch, however short they are."""
ENOUGH = 40
"""So many unread messages are worth a call."""
FEW, LONG_WAIT = 5, timedelta(days=3)
"""So are a few, once the first has waited this long."""
RECENT_TURNS = 5000
"""Only messages among the latest turns make a batch due, which keeps the question cheap for a hook."""


class Backlog(NamedTuple):
    """What the caller has said in one namespace, and no model has read."""

    store: ScopedStore
    ns: str

    @property
    def messages(self) -> int:
        with self.store.read() as tx:
            return len(distilled.unread_prompts(tx, _own_turns(self.store, self.ns), NO_LIMIT))

    @property
    def is_due(self) -> bool:
        """Whether there is enough to be worth a call that the user has not asked for."""
        with self.store.read() as tx:
            unread = distilled.unread_prompts(tx, _own_turns(self.store, self.ns), RECENT_TURNS)
            needed = FEW if unread and times.now() - unread[-1].time > LONG_WAIT else ENOUGH
            if len(unread) < needed:
                return False
            messages = memories.by_keys(tx, [prompt.key for prompt in unread[:MOST_MESSAGES]])
        return sum(map(reading.has_something_to_say, messages)) >= needed

    @property
    def due_messages(self) -> int:
        """`messages` if a batch is due and the caller could answer it, and otherwise 0."""
        return self.messages if not self.store.scope.read_only and self.is_due else 0


class Batch(NamedTuple):
    """Some unread messages, and the turns that a prompt shows for them."""

    messages: list[Record]
    shown: list[Record]
    """It is empty if none of the messages has anything to read."""


def of(store: ScopedStore, ns: str | None = None) -> Backlog:
    """Return the backlog of a namespace, or of the caller's project."""
    return Backlog(store, store.scope.to_write(ns))


def batches(store: ScopedStore, tx: Transaction, ns: str, except_ids: Collection[str]) -> Iterator[Batch]:
    """Yield the unread messages in batches that each fit one prompt."""
    batch, room = Batch([], []), BATCH_TOKENS
    for message, shown, tokens in _unread(store, tx, ns, except_ids):
        if batch.messages and (tokens > room or len(batch.messages) == MOST_MESSAGES):
            yield batch
            batch, room = Batch([], []), BATCH_TOKENS
        batch.messages.append(message)
        batch.shown.extend(turn for turn in shown if turn not in batch.shown)
        room -= tokens
    if batch.messages:
        yield batch


def _unread(
    store: ScopedStore, tx: Transaction, ns: str, except_ids: Collection[str]
) -> Iterator[tuple[Record, list[Record], int]]:
    """Yield each unread message with the turns to show for it and their tokens, a session at a time."""
    own = _own_turns(store, ns)
    by_session: dict[str, set[int]] = {}
    for prompt in distilled.unread_prompts(tx, own, NO_LIMIT):
        by_session.setdefault(prompt.session_id, set()).add(prompt.key)
    for session_id, unread in by_session.items():
        turns = _without_interim_replies(memories.newest(tx, _own_turns(store, ns, session_id)))
        has_closing_reply = False
        for place, message in enumerate(turns):
            if message.key not in unread or message.id in except_ids:
                continue
            after, before = (
                [turn for turn in turns[near : near + 1] if turn.role == "assistant"]
                for near in (place - 1, place + 1)
            )
            shown = [message, *before] if reading.has_something_to_say(message) else []
            closing = [] if has_closing_reply or reading.is_idle_task(message) else after
            has_closing_reply = True
            lines = [
                *map(reading.line_for, shown),
                *(reading.line_for(one, is_closing=True) for one in closing),
            ]
            yield message, shown + closing, count_tokens("\n".join(lines))


def _without_interim_replies(newest_first: list[Record]) -> list[Record]:
    """Return a session's messages, and the last reply to each."""
    kept: list[Record] = []
    for turn in newest_first:
        is_last_reply = turn.role == "assistant" and (not kept or kept[-1].role == "user")
        if turn.role == "user" or is_last_reply:
            kept.append(turn)
    return kept


def _own_turns(store: ScopedStore, ns: str, session_id: str | None = None) -> Filter:
    """Return the filter for the caller's own turns: not a script's, a repository's or a teammate's."""
    return Filter(
        namespaces=[ns],
        types=("turn",),
        session_id=session_id,
        scripted=False,
        by_repository=False,
        person=authors.person_of(store.scope),
    )
