"""A conflict is shown wherever its memory is, and settling it reaches the other side."""

import time

import pytest
from click.testing import CliRunner

from tests.lessons.talk import talk
from tests.sync.machines.driver import Machine, settle
from trinitas.cli.group import commands
from trinitas.errors import Conflict
from trinitas.hooks import context
from trinitas.memory import conflicts
from trinitas.results import brief, shapes
from trinitas.sync import settling
from trinitas.tools import tidy

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def sides(home, tmp_path):
    """Two machines, and the id of a memory that both have reworded."""
    laptop = Machine(tmp_path / "laptop", tmp_path / "shared")
    desktop = Machine(tmp_path / "desktop", tmp_path / "shared", laptop.setup.key)
    id = laptop.memory.capture("Refunds over 500 need approval.").id
    settle(laptop, desktop)
    for one, limit in ((laptop, 200), (desktop, 300)):
        time.sleep(0.005)
        one.memory.update(id, content=f"Refunds over {limit} need approval.")
    settle(laptop, desktop)
    yield laptop, desktop, id
    laptop.memory.close()
    desktop.memory.close()


def command(machine, *arguments):
    return CliRunner().invoke(commands, ["sync", *arguments, "--db", str(machine.db)])


def test_an_agent_is_told_of_it_and_can_confirm_one_side(sides):
    laptop, desktop, id = sides
    (hit,) = laptop.memory.search("refunds")
    assert "disagrees" in brief.item(hit)["conflict"]
    assert "disagrees" in context.doubts(shapes.compact(hit))
    (item,) = tidy.listing(laptop.memory, None)["items"]
    assert {item["content"][13:16], item["other_edits"][0][13:16]} == {"200", "300"}

    laptop.memory.confirm(id)
    settle(laptop, desktop)
    assert (desktop.texts(), conflicts.rivals(desktop.memory.get(id))) == ([item["content"]], [])


def test_the_user_sees_both_sides_and_keeps_the_other(sides):
    laptop, desktop, id = sides
    (rival,) = conflicts.rivals(laptop.memory.get(id))
    shown = command(laptop, "conflicts").output
    assert shown.index("1. in use, from desktop, 20") < shown.index("over 300", shown.index("1. in use"))
    assert shown.index(f"2. from {rival.by}") < shown.index(rival.value["content"])
    assert "only 2 sides" in str(command(laptop, "resolve", id, "3").exception)

    assert command(laptop, "resolve", id, "2").exit_code == 0
    settle(laptop, desktop)
    assert desktop.texts() == [rival.value["content"]]
    assert "There are no conflicts." in command(desktop, "conflicts").output
    assert "has no conflict" in str(command(desktop, "resolve", id, "1").exception)


@pytest.mark.parametrize("choice", [{"chosen": 0}, {"field": "text"}, {"text": "Refunds need approval."}])
@pytest.mark.parametrize("has_synced", [False, True])
def test_an_undone_settling_is_a_conflict_again_on_both_machines(sides, choice, has_synced):
    laptop, desktop, id = sides
    before = laptop.memory.get(id)
    left = settling.fingerprint(settling.settle(laptop.memory.store, id, **choice))
    if has_synced:
        settle(laptop, desktop)
        assert conflicts.rivals(desktop.memory.get(id)) == []
    settling.reopen(laptop.memory.store, id, before.version, left)
    settle(laptop, desktop)
    for one in (laptop, desktop):
        assert [side.text[13:16] for side in settling.sides(one.memory.get(id))["text"]] == ["300", "200"]


def test_nothing_is_settled_or_undone_over_a_later_edit(sides):
    laptop, _, id = sides
    before, store = laptop.memory.get(id), laptop.memory.store
    laptop.memory.add_tags(id, ["money"])
    with pytest.raises(Conflict):
        settling.settle(store, id, 0, expected=settling.fingerprint(before))
    left = settling.fingerprint(settling.settle(store, id, 0))
    laptop.memory.update(id, content="No refunds.")
    with pytest.raises(Conflict):
        settling.reopen(store, id, before.version + 1, left)


def test_a_digest_follows_the_settling_of_a_turn_and_its_undoing(sides):
    laptop, desktop, _ = sides
    id = talk(laptop.memory, "s", "Lower the tax rate for books", "Done.")[0].id
    settle(laptop, desktop)
    for one, goods in ((laptop, "maps"), (desktop, "films")):
        time.sleep(0.005)
        one.memory.update(id, content=f"Lower the tax rate for {goods}")
    settle(laptop, desktop)
    memory, before = laptop.memory, laptop.memory.get(id)
    left = settling.fingerprint(settling.settle(memory.store, id, text="Lower the tax rate for games"))
    assert ["games" in one.content for one in memory.page(types=["session"])] == [True]
    settling.reopen(memory.store, id, before.version, left)
    assert ["films" in one.content for one in memory.page(types=["session"])] == [True]


def test_rewording_settles_the_text_and_leaves_a_conflict_about_the_title(sides):
    laptop, desktop, id = sides
    for one, title in ((laptop, "Refunds"), (desktop, "Approvals")):
        time.sleep(0.005)
        one.memory.update(id, title=title)
    settle(laptop, desktop)
    laptop.memory.update(id, content="Refunds over 250 need approval.")
    settle(laptop, desktop)
    for one in (laptop, desktop):
        assert [(rival.field, rival.value) for rival in conflicts.rivals(one.memory.get(id))] == [
            ("title", "Refunds")
        ]
