"""What travels between machines, and how edits merge."""

import pytest

from tests.sync.machines.driver import settle
from trinitas.memory import conflicts

pytestmark = pytest.mark.sqlite_only


def test_notes_edits_and_forgetting_reach_the_other_machine(laptop, desktop):
    kept = laptop.memory.capture("Refunds need a second approval.", "decision", ["money"]).id
    gone = laptop.memory.capture("The cellar door opens with a quince.").id
    laptop.memory.store_turn("s1", "user", "Why do refunds take so long?")
    assert laptop.sync().sent == 3
    assert desktop.sync().received == 3
    assert desktop.memory.search("approval")[0].id == kept

    desktop.memory.update(kept, content="Refunds need a third approval.")
    desktop.memory.forget(gone, confirm=True)
    desktop.sync()
    assert "quince" not in desktop.folder_text()
    settle(laptop, desktop)
    assert laptop.texts() == ["Refunds need a third approval.", "Why do refunds take so long?"]


def test_edits_of_different_fields_merge_and_those_of_one_field_are_both_kept(laptop, desktop):
    id = laptop.memory.capture("Deploy on Mondays.", tags=["old"]).id
    settle(laptop, desktop)
    laptop.memory.update(id, content="Deploy on Tuesdays.", tags=["ops"])
    desktop.memory.update(id, content="Deploy on Fridays.", title="Deploys")
    laptop.sync()
    assert desktop.sync().conflicts == 1
    settle(laptop, desktop)

    for one in (laptop, desktop):
        (note,) = one.records()
        (rival,) = conflicts.rivals(note)
        assert (note.title, note.tags, rival.road) == ("Deploys", ["ops"], "machines")
        assert {note.content, rival.value["content"]} == {"Deploy on Tuesdays.", "Deploy on Fridays."}
