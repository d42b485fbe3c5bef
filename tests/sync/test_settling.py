"""A conflict is shown wherever its memory is, and settling it reaches the other side."""

import pytest
from click.testing import CliRunner

from tests.sync.machines.driver import Machine, settle
from trinitas.cli.group import commands
from trinitas.hooks import context
from trinitas.memory import conflicts
from trinitas.results import brief, shapes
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
    assert shown.index(f"2. from {rival.by}") < shown.index(rival.value["content"])
    assert "only 2 sides" in str(command(laptop, "resolve", id, "3").exception)

    assert command(laptop, "resolve", id, "2").exit_code == 0
    settle(laptop, desktop)
    assert desktop.texts() == [rival.value["content"]]
    assert "There are no conflicts." in command(desktop, "conflicts").output
    assert "has no conflict" in str(command(desktop, "resolve", id, "1").exception)
