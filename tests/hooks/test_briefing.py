"""What a session is told of the work on each branch."""

import os
from datetime import timedelta

import pytest

from tests.lessons.test_telling import Claude, told
from trinitas import Memory, times
from trinitas.events.event import Event
from trinitas.sessions import recording


@pytest.fixture
def memory(project):
    with Memory(embeddings="off") as opened:
        yield opened


def work(memory, branch, *steps, days_ago=0):
    """Store a session. A step is a request and its reply, with an edit between them, or an event's fields."""
    events, session_id = [], os.urandom(4).hex()
    for step in steps:
        if isinstance(step, dict):
            events.append({"role": ""} | step)
        else:
            edit = {"role": "", "type": "edit", "content": "Changed tax.py", "refs": ["tax.py"]}
            events += [{"role": "user", "content": step[0]}, edit, {"role": "assistant", "content": step[1]}]
    start = times.now() - timedelta(days=days_ago)
    place = {"session_id": session_id, "origin": "claude-code", "branch": branch}
    stamped = [
        Event(os.urandom(16).hex(), created_at=times.iso(start + timedelta(milliseconds=at)), **place, **one)
        for at, one in enumerate(events)
    ]
    assert not recording.record(memory.store, stamped).failures


def states(project, **event):
    claude = Claude(project, os.urandom(4).hex())
    lines = told(claude, claude.start() | event).partition("Recent work:")[2].splitlines()
    return [line for line in lines if line.startswith("- ")]


def test_each_recent_branch_has_a_line_and_the_newest_comes_first(project, memory):
    here = memory.scope.branch
    work(memory, "ancient", ("Port the invoices to Latin", "They are in Latin."), days_ago=30)
    work(memory, here, ("Round the prices of books", "Prices are rounded half up."), days_ago=3)
    work(memory, "gifts", ("Sketch the wrapping of gifts", "There is a sketch."), days_ago=2)
    work(
        memory,
        "gifts",
        ("Charge for the wrapping of gifts", "Wrapping costs two euros."),
        {"type": "commit", "content": "Charge for wrapping"},
        {"type": "command", "content": "$ git push && gh pr create --title 'Gift wrapping'"},
        {"role": "assistant", "content": "See https://example.com/shop/pull/41. Refunds still need a test."},
        days_ago=1,
    )
    gifts, own = states(project)
    assert gifts.endswith(
        "Commits: Charge for wrapping | Pull request: #41 | Open: Refunds still need a test."
    )
    assert "Outcome: Prices are rounded half up." in own
    recalled = [one.content.replace("\n", " | ") for one in memory.recall()]
    assert all(line.endswith(text) for line, text in zip((gifts, own), recalled, strict=True))
    assert states(project, source="compact") == []


def test_a_long_session_is_told_by_the_substance_of_its_last_change(project, memory):
    cause = "The total was rounded twice, once for each line and once for the cart, so a cent went missing."
    work(
        memory,
        memory.scope.branch,
        ("Move the tax rates into a table", "The rates are in a table now, by country and by kind. " * 6),
        ("The total of the cart is a cent short", f"I found and fixed the issue. All 12 tests pass. {cause}"),
    )
    (line,) = states(project)
    assert f"Then: The total of the cart is a cent short | Latest: {cause}" in line
    (elsewhere,) = memory.scoped(project=None, told_branch="gifts").recall()
    assert elsewhere.content.startswith("Then: The total of the cart is a cent short\nLatest: The total was")


def test_no_instruction_file_is_in_a_briefing(project, memory):
    memory.create("Indent with tabs.", "instruction", refs=["GEMINI.md"], pinned=True)
    memory.capture("Prices are in cents.", "decision")
    claude = Claude(project)
    context = told(claude, claude.start())
    assert "cents" in context
    assert "tabs" not in context
