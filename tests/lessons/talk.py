"""Made-up sessions and lessons, stored as a transcript's reader and a reading would store them."""

import itertools
import os
from datetime import timedelta

from trinitas import Distiller, times
from trinitas.events.event import Event
from trinitas.memory.lessons import evidence, listing
from trinitas.sessions import recording
from trinitas.store import memories
from trinitas.store.filters import Filter

_ticks = itertools.count()
_START = times.now() - timedelta(days=1)


def talk(memory, session_id, *texts, at=None, **fields):
    """Store a session in which the user and the agent take turns. Return its stored turns, oldest first."""
    events = []
    for number, text in enumerate(texts):
        time = at + timedelta(milliseconds=number) if at else _START + timedelta(seconds=next(_ticks))
        role = "assistant" if number % 2 else "user"
        place = {"session_id": session_id, "origin": "claude-code"}
        events.append(Event(os.urandom(16).hex(), role, text, times.iso(time), **place, **fields))
    assert not recording.record(memory.store, events).failures
    with memory.store.read() as tx:
        return memories.newest(tx, Filter(session_id=session_id, turns=True), len(texts))[::-1]


def learnt(memory, wording, *said, when=None, ns=None):
    """Store a lesson that quotes each of `said` from a session of its own, and return its id."""
    messages = [talk(memory, os.urandom(4).hex(), text, "Done.")[0] for text in said]
    id = memory.scoped(author="agent").capture(wording, "rule", when=when, ns=ns).id
    with memory.store.write() as tx:
        rule = memories.by_id(tx, id)
        for message in messages:
            evidence.add(memory.store, tx, rule, message, message.content)
        evidence.mark_as_checked(memory.store, tx, rule)
    return id


def lessons(memory):
    """The current lessons by their wording, the most repeated first."""
    with memory.store.read() as tx:
        return {one.record.content: one for one in listing.find(tx, Filter())}


def quotations(memory, wording):
    with memory.store.read() as tx:
        return [one.content for one in evidence.of_lesson(tx, lessons(memory)[wording].record)]


def read(memory, *proposals, **more):
    """Answer the next batch as a model would, and return what was stored."""
    distiller = Distiller(memory)
    return distiller.submit(distiller.extract("lesson").id, {"lessons": list(proposals)} | more)


def add(wording, *quotes, **fields):
    return {"action": "add", "lesson": wording, "quotes": list(quotes)} | fields
