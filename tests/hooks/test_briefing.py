"""What a session is told of the work on each branch."""

import os
from datetime import timedelta

import pytest

from tests.hooks.sessions import QuickSession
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


def test_a_result_stands_beside_the_request_that_it_answers(project, memory):
    why = "No: the broker loses what it holds at each restart, so the orders are written to the ledger first."
    work(
        memory,
        memory.scope.branch,
        {"role": "user", "content": "Should the ledger keep amounts in whole cents?"},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "Is the order queue durable across broker restarts?"},
        {"role": "assistant", "content": why},
    )
    assert "Then: Is the order queue durable across broker restarts? | Outcome: No:" in states(project)[0]
    work(
        memory,
        "gifts",
        ("Move the tax rates into a table", "The rates are in a table now, by country and by kind. " * 3),
        ("Delete the wrapping paper of gift orders", "Removed."),
    )
    line = next(one for one in states(project) if "gifts" in one)
    assert "Asked: Move the tax rates into a table | Outcome: The rates" in line
    assert "Later: Delete the wrapping paper" in line


def test_what_remains_as_it_is_is_no_open_work(project, memory):
    work(
        memory,
        "gifts",
        ("Store the key of each order", "Old keys remain valid."),
        {"type": "commit", "content": "Keys"},
    )
    assert "Open:" not in states(project)[0]


def test_no_instruction_file_is_in_a_briefing(project, memory):
    memory.create("Indent with tabs.", "instruction", refs=["GEMINI.md"], pinned=True)
    memory.capture("Prices are in cents.", "decision")
    claude = Claude(project)
    context = told(claude, claude.start())
    assert "cents" in context
    assert "tabs" not in context


def test_briefed_decisions_leave_room_for_a_warning_at_their_file(project, memory):
    memory.capture("Run make rates after an edit, or totals are wrong.", "error", refs=["tax.py"])
    for text in ("VAT is computed per line.", "Currencies have ISO codes."):
        memory.capture(text, "decision", refs=["tax.py"])
    session = QuickSession(memory.scope.project.root, "one")
    assert "ISO codes" in session.send("SessionStart", source="startup")
    file = {"file_path": str(session.folder / "tax.py")}
    assert "make rates" in session.send("PreToolUse", tool_name="Read", tool_input=file)


def test_a_reply_that_matches_as_well_as_its_question_is_told_once(project, memory):
    work(memory, "gifts", ("Ship parcels with DHL instead of UPS", "Parcels ship with DHL now."))
    session = QuickSession(memory.scope.project.root, "one")
    lines = session.send("UserPromptSubmit", prompt="Do we ship parcels with DHL or UPS?").splitlines()
    assert [line.count("Parcels ship with DHL now.") for line in lines if "assistant]" in line] == [1]


def test_a_full_briefing_in_chinese_is_not_cut_by_codex(project, memory):
    for number in range(12):
        text = "".join(chr(0x4E00 + 500 * number + place) for place in range(480))
        memory.pin(memory.capture(text, "decision").id)
        memory.capture(text[:40][::-1], "rule")
    claude = Claude(project, "one")
    assert 6000 < len(told(claude, claude.start()).encode()) <= 10_000  # 2,500 tokens of four bytes
