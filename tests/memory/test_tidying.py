"""Conflicting and nearly duplicate notes are listed, and each can be settled."""

import pytest

from trinitas.errors import InvalidInput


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
    assert listed(memory) == [] and memory.get(notes[0]).superseded_by == notes[1]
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
