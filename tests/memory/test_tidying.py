"""Duplicate notes are listed, and each can be settled."""

import pytest

from tests.races import before_next_write
from trinitas import Memory
from trinitas.errors import Conflict, InvalidInput
from trinitas.memory import tidying


def listed(memory):
    return [(one.kind, one.memory.id, one.other.id) for one in memory.concerns()]


@pytest.fixture
def notes(memory):
    texts = [
        "The cache listens on port 6379.",
        "the cache listens  on port 6379",
        "Run the linter, then push.",
        "Run the linter then push!",
        "Invoices are numbered without gaps.",
    ]
    memory.store_turn("one", "user", texts[0])
    return [memory.create(text).id for text in texts]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("listens on port 6379", "listens on port 7000"),
        ("waits for two replicas", "waits for three replicas"),
        ("is flushed on deploy", "is not flushed on deploy"),
        ("is flushed before a deploy", "is flushed after a deploy"),
        ("falls back from disk to RAM", "falls back from RAM to disk"),
        ("needs Redis >= 7", "needs Redis <= 7"),
        ("has a priority of -5", "has a priority of 5"),
        ("is started with -v", "is started with -V"),
        ("ist aktiv", "ist nicht aktiv"),
    ],
)
def test_notes_that_differ_in_one_detail_are_no_duplicates(memory, one, other):
    for detail in (one, other):
        memory.capture(f"The session cache of the staging cluster, which the billing team owns, {detail}.")
    assert listed(memory) == []


def test_one_text_under_two_titles_is_no_duplicate(memory):
    for title in ("Staging", "Production"):
        memory.capture("It is deployed by hand.", title=title)
    assert listed(memory) == []


def test_each_can_be_replaced_or_archived(memory, notes):
    assert listed(memory) == [("duplicate", *notes[2:4]), ("duplicate", *notes[:2])]
    memory.replace(notes[0], by=notes[1])
    memory.update(notes[2], archived=True)
    assert listed(memory) == []
    assert memory.get(notes[0]).superseded_by == notes[1]
    for wrong in ({}, {"by": notes[0]}, {"by": notes[4], "content": "x"}):
        with pytest.raises(InvalidInput):
            memory.replace(notes[1], **wrong)


@pytest.mark.parametrize("which", [0, 1])
def test_what_is_confirmed_rests_until_something_changes(memory, notes, which):
    memory.confirm(notes[which])
    memory.update(notes[1], tags=["cache"])
    assert listed(memory) == [("duplicate", *notes[2:4])]
    memory.update(notes[1], content="The cache listens on port 6379!")
    assert ("duplicate", *notes[:2]) in listed(memory)


@pytest.mark.parametrize("by_another", [False, True])
def test_a_note_that_changes_just_before_it_is_replaced_stays(by_another):
    with Memory() as memory:
        old, other = memory.create("Deploy on Mondays."), memory.create("Deploy on Fridays.")
        before_next_write(memory.store, lambda: memory.update(old.id, content="Deploy on Tuesdays."))
        content, by = (None, other.id) if by_another else ("Deploy at noon.", None)
        with pytest.raises(Conflict):
            tidying.replace(memory.store, old.id, content, by, expected={"content": old.content})
        assert memory.get(old.id).superseded_by is None
