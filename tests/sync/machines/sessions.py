"""Sessions as a host's transcript gives them."""

import hashlib

from trinitas.events.event import Event
from trinitas.sessions import recording

TALK = [
    "Why does the invoice export drop the quokka column for large customers?",
    "The exporter cuts each row at forty columns, so the last ones are lost.",
    "Raise the exporter limit to ninety columns and explain the narwhal setting.",
    "The limit is ninety now. That setting picks the delimiter between columns.",
]


def learn(machine, texts=TALK, *, session="s1", ns="shop", start=0, year=2026, **options):
    """Record some turns of a session, as `learn` does, and return the report."""
    events = [
        Event(
            hashlib.sha256(f"{session} {number}".encode()).hexdigest()[:32],
            "assistant" if number % 2 else "user",
            text,
            f"{year}-03-14T09:{number:02}:00Z",
            ns=ns,
            session_id=session,
            origin="claude-code",
        )
        for number, text in enumerate(texts, start)
    ]
    return recording.record(machine.memory.store, events, **options)
