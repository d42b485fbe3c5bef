"""Conflicting and nearly duplicate notes are listed, and each can be settled."""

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
        "The cache listens on port 7000.",
        "Always run the linter before you push.",
        "Run the linter before you push!",
        "Invoices are numbered without gaps.",
    ]
    memory.store_turn("one", "user", "The cache listens on port 1.")
    return [memory.capture(text).id for text in texts]


def test_each_can_be_replaced_or_archived(memory, notes):
    assert listed(memory) == [("conflicting", *notes[:2]), ("duplicate", *notes[2:4])]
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
    assert not any(hit.newer for hit in memory.search("cache port", type="note"))
    memory.update(notes[1], content="The cache listens on port 8000.")
    assert ("conflicting", *notes[:2]) in listed(memory)


@pytest.mark.parametrize("by_another", [False, True])
def test_a_note_that_changes_just_before_it_is_replaced_stays(by_another):
    with Memory() as memory:
        old, other = memory.create("Deploy on Mondays."), memory.create("Deploy on Fridays.")
        before_next_write(memory.store, lambda: memory.update(old.id, content="Deploy on Tuesdays."))
        content, by = (None, other.id) if by_another else ("Deploy at noon.", None)
        with pytest.raises(Conflict):
            tidying.replace(memory.store, old.id, content, by, expected={"content": old.content})
        assert memory.get(old.id).superseded_by is None
