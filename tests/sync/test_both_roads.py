"""A memory that reaches a machine through the folder and through git."""

import shutil

import pytest

from tests.sync.model import Model, texts_of
from tests.sync.team import teams
from trinitas.memory import conflicts
from trinitas.memory.lessons import choices
from trinitas.sync import fields, settling
from trinitas.sync.team import checkout

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]


@pytest.fixture
def model(home, tmp_path):
    model = Model(tmp_path, seed=0)
    yield model
    for one in model.people:
        one.memory.close()


def carry(source, target):
    source.machine.sync()
    shutil.copytree(source.machine.folder, target.machine.folder, dirs_exist_ok=True)
    target.machine.sync()


def test_a_machine_that_has_only_a_later_text_reads_the_files(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    model.exchange(laptop)
    laptop.memory.update(id, content="Refunds over 200 need approval.")
    carry(laptop, desktop)
    for one in (desktop, desktop, laptop, bob, desktop):
        model.exchange(one)
    assert teams.current(bob.memory) == teams.current(desktop.memory) == {"Refunds over 200 need approval."}
    assert "conflicts" not in bob.memory.get(id).details


def test_a_machine_that_is_behind_takes_nothing_back(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    carry(laptop, desktop)
    laptop.memory.update(id, content="Refunds over 200 need approval.", tags=["money"])
    model.exchange(laptop)
    teams.pull(desktop.memory, laptop.memory)
    for one in (desktop, bob):
        model.exchange(one)
    for one in (desktop, bob):
        assert [(one.content[13:16], one.tags) for one in one.sees().values()] == [("200", ["money"])]


def test_edits_of_the_teams_copy_hold_when_the_original_arrives(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    for one in (laptop, desktop):
        model.exchange(one)
    desktop.memory.update(id, content="Refunds over 200 need approval.", tags=["money"])
    carry(laptop, desktop)
    carry(desktop, laptop)
    for one in (desktop, bob):
        model.exchange(one)
    for one in (laptop, desktop, bob):
        assert [(texts_of(one), one.tags) for one in one.sees().values()] == [
            ({"Refunds over 200 need approval."}, ["money"])
        ]


def test_a_conflict_between_machines_does_not_replace_what_the_team_has(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    carry(laptop, desktop)
    laptop.memory.update(id, content="Refunds over 200 need approval.")
    model.exchange(laptop)
    desktop.memory.update(id, content="Refunds over 300 need approval.")
    carry(desktop, laptop)
    for one in (laptop, bob):
        model.exchange(one)
        assert {text[13:16] for text in texts_of(one.memory.get(id))} == {"200", "300"}


def reword_on_a_branch(model, one):
    """Share a decision, and give it another text on a branch."""
    id = one.memory.create("Refunds over 500 need approval.", type="decision").id
    model.exchange(one)
    teams.switch(one.memory, "-b", "trial")
    one.side_branches.append("trial")
    one.memory.update(id, content="Refunds over 200 need approval.")
    teams.publish(one.memory)
    return id


def limits(one, id):
    return {text[13:16] for text in texts_of(one.memory.get(id))}


def test_an_edit_does_not_replace_another_machines_text_that_its_checkout_never_showed(model):
    _, desktop, tablet, bob, _ = model.people
    id = reword_on_a_branch(model, desktop)
    carry(desktop, tablet)
    teams.pull(tablet.memory, desktop.memory)
    assert limits(tablet, id) == {"500"}
    tablet.memory.update(id, tags=["money"])
    tablet.memory.update(id, content="Refunds over 300 need approval.")
    carry(tablet, desktop)
    model.merge(desktop)
    for one in (desktop, tablet, bob):
        model.exchange(one)
        assert limits(one, id) == {"200", "300"}


def reword_on_main_after_a_pull(laptop, desktop, id):
    """The desktop gets the branch by both roads, and then the laptop's edit on main by its own sync."""
    carry(laptop, desktop)
    teams.pull(desktop.memory, laptop.memory, "trial")
    teams.switch(laptop.memory, "main")
    laptop.memory.update(id, content="Refunds over 300 need approval.")
    carry(laptop, desktop)


def test_an_edit_does_not_replace_a_branchs_text_by_way_of_another_machine(model):
    laptop, desktop, _, bob, _ = model.people
    id = reword_on_a_branch(model, laptop)
    reword_on_main_after_a_pull(laptop, desktop, id)
    for one in (desktop, bob):
        model.exchange(one)
        assert limits(one, id) == {"200", "300"}


def test_an_edit_of_a_teammates_correction_is_no_conflict_between_machines(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    carry(laptop, desktop)
    for one in (laptop, bob):
        model.exchange(one)
    bob.memory.update(id, content="Refunds over 200 need approval.")
    for one in (bob, laptop):
        model.exchange(one)
    laptop.memory.update(id, content="Refunds over 300 need approval.")
    carry(laptop, desktop)
    assert limits(laptop, id) == limits(desktop, id) == {"300"}


@pytest.mark.parametrize("has_arrived_before", [False, True])
def test_a_teammates_forget_holds_on_a_machine_that_gets_only_the_notice(model, has_arrived_before):
    _, desktop, tablet, bob, _ = model.people
    id = desktop.memory.create("Refunds over 500 need approval.", type="decision").id
    if has_arrived_before:
        carry(desktop, tablet)
    for one in (desktop, bob):
        model.exchange(one)
    bob.memory.forget(id, confirm=True)
    for one in (bob, tablet):
        model.exchange(one)
    carry(desktop, tablet)
    checkout.follow(tablet.memory)
    assert id not in tablet.sees()
    model.deliver_everything()
    assert [one.name for one in model.people if id in one.sees()] == []


def test_a_notice_hides_nothing_that_no_machine_has_shared(model):
    _, desktop, tablet, bob, _ = model.people
    shared = bob.memory.create("Refunds over 500 need approval.", type="decision").id
    model.exchange(bob)
    bob.memory.forget(shared, confirm=True)
    model.exchange(bob)
    id = desktop.memory.create("Ask Dana about the audit.").id
    carry(desktop, tablet)
    for one in (desktop, tablet):
        model.exchange(one)
        (notice,) = (one.clone / ".trinitas").rglob(f"{shared}.*")
        notice.with_name(notice.name.replace(shared, id)).write_text(notice.read_text().replace(shared, id))
        teams.publish(one.memory)
    carry(desktop, tablet)
    checkout.follow(tablet.memory)
    assert id in desktop.sees()
    assert id in tablet.sees()


def values(one, id, field):
    record = one.memory.get(id)
    rivals = [rival.value for rival in conflicts.rivals(record) if rival.field == field]
    return [fields.of(record).get(field), *rivals]


@pytest.mark.parametrize(
    ("field", "given", "expected"),
    [
        ("title", [{"title": one} for one in "ABC"], ["C", "B"]),
        ("metadata/owner", [{"metadata": {"owner": one}} for one in "ABC"], [["C"], ["B"]]),
    ],
)
def test_an_edit_does_not_replace_any_field_of_a_branch_by_way_of_another_machine(
    model, field, given, expected
):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision", **given[0]).id
    model.exchange(laptop)
    teams.switch(laptop.memory, "-b", "trial")
    laptop.memory.update(id, **given[1])
    teams.publish(laptop.memory)
    carry(laptop, desktop)
    teams.pull(desktop.memory, laptop.memory, "trial")
    teams.switch(laptop.memory, "main")
    laptop.memory.update(id, **given[2])
    carry(laptop, desktop)
    for one in (desktop, bob):
        model.exchange(one)
        assert values(one, id, field) == expected

    settling.settle(bob.memory.store, id)
    for one in (bob, desktop):
        model.exchange(one)
        assert values(one, id, field) == expected[:1]


def test_another_machines_correction_of_a_branchs_values_is_no_conflict(model):
    laptop, desktop, *_ = model.people
    id = reword_on_a_branch(model, laptop)
    laptop.memory.update(id, title="B")
    carry(laptop, desktop)
    model.exchange(desktop)
    laptop.memory.update(id, content="Refunds over 300 need approval.", title="C")
    carry(laptop, desktop)
    assert settling.open_conflicts(desktop.memory.store.as_stored()) == []


@pytest.mark.parametrize("git_is_first", [False, True])
def test_an_edit_of_your_rule_arrives_from_your_other_machine(model, git_is_first):
    laptop, desktop, *_ = model.people
    id = laptop.memory.create("Ask before refunds over 500.", type="rule").id
    choices.change(laptop.memory.store, id, choices.Change(shared=True))
    carry(laptop, desktop)
    for one in (laptop, desktop):
        model.exchange(one)
    laptop.memory.update(id, content="Ask before refunds over 200.")
    model.exchange(laptop)
    if git_is_first:  # anybody could have written that file
        model.exchange(desktop)
        assert teams.current(desktop.memory) == {"Ask before refunds over 500."}
    carry(laptop, desktop)
    for _ in range(2):
        rule = desktop.memory.get(id)
        assert (texts_of(rule), rule.author) == ({"Ask before refunds over 200."}, "user")
        model.exchange(desktop)


def test_an_edit_does_not_replace_a_value_that_a_branch_has_returned_to(model):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision").id
    model.exchange(laptop)
    laptop.memory.update(id, content="Refunds over 200 need approval.")
    model.exchange(laptop)
    teams.switch(laptop.memory, "-b", "trial")
    laptop.memory.update(id, content="Refunds over 500 need approval.")
    teams.publish(laptop.memory)
    reword_on_main_after_a_pull(laptop, desktop, id)
    for one in (desktop, bob):
        model.exchange(one)
        assert limits(one, id) == {"500", "300"}


def test_an_unexported_edit_does_not_replace_a_value_that_a_teammate_has_returned_to(model):
    laptop, _, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision", title="A").id
    for one in (laptop, bob):
        model.exchange(one)
    for title in "BA":
        bob.memory.update(id, title=title)
        model.exchange(bob)
    laptop.memory.update(id, tags=["money"])
    laptop.memory.update(id, title="C")
    teams.pull(laptop.memory, bob.memory)
    for one in (laptop, bob):
        model.exchange(one)
        assert values(one, id, "title") == ["C", "A"]


@pytest.mark.parametrize("has_laptop_exported", [False, True])
def test_another_machines_return_to_an_old_value_is_an_edit_like_any_other(model, has_laptop_exported):
    laptop, desktop, _, bob, _ = model.people
    id = laptop.memory.create("Refunds over 500 need approval.", type="decision", title="A").id
    carry(laptop, desktop)
    for one in (laptop, desktop):
        model.exchange(one)
    for title in "BAC":
        laptop.memory.update(id, title=title)
        carry(laptop, desktop)
        for one in (laptop if has_laptop_exported else desktop, desktop, bob):
            model.exchange(one)
        assert values(desktop, id, "title") == values(bob, id, "title") == [title]
    model.deliver_everything()
    assert [values(one, id, "title") for one in model.people] == [["C"]] * 5
