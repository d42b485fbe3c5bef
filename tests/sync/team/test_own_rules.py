"""No file changes or silences a rule of the user's own. What it says is a conflict, which they can accept."""

import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tests.memory.test_authors import briefing, caller, under
from tests.repositories import git
from tests.sync.team import teams
from tests.sync.team.teams import exchange, files, publish, root
from trinitas.cli.group import commands
from trinitas.errors import InvalidInput
from trinitas.hooks import context
from trinitas.memory import conflicts
from trinitas.memory.lessons import choices, listing
from trinitas.sync import fields, settling
from trinitas.sync.team.files import SHARED_FIELDS
from trinitas.viewer.views.lessons import lesson_list

pytestmark = pytest.mark.slow

RULE, OTHER = "Never push on Fridays.", "Always push on Fridays."
CHANGES = {
    "text": lambda bob, id: bob.update(id, content=OTHER),
    "archived": lambda bob, id: bob.update(id, archived=True),
    "superseded_by": lambda bob, id: bob.capture(OTHER, "decision", supersedes=id),
    "expires_at": lambda bob, id: bob.update(id, expires_at="2001-01-01"),
    "type": lambda bob, id: bob.update(id, type="note"),
    "details/when": lambda bob, id: bob.update(id, when="file:nowhere/*"),
    "tags/git": lambda bob, id: bob.update(id, tags=[]),
}


@pytest.fixture
def rule(clones):
    """The id of a rule that Ann has shared with Bob."""
    ann, bob = clones
    git(root(bob), "config", "user.name", "Bob")
    id = ann.capture(RULE, "rule", tags=["git"]).id
    choices.change(ann.store, id, choices.Change(shared=True))
    exchange(ann, bob)
    return id


def said(memory, id):
    record = conflicts.with_rivals(memory.get(id), [])
    return fields.of(replace(record, details=listing.without_marks(record.details)), SHARED_FIELDS)


def disputes(memory, id):
    return [(rival.field, rival.by) for rival in conflicts.rivals(memory.get(id))]


@pytest.mark.parametrize("is_accepted", [False, True])
@pytest.mark.parametrize("field", CHANGES)
def test_a_teammates_change_waits_until_you_settle_it(clones, rule, field, is_accepted):
    ann, bob = clones
    hers = said(ann, rule)
    CHANGES[field](bob, rule)
    his = said(bob, rule)
    exchange(ann, bob)
    told = under(context.RULES, briefing(caller(ann)))
    assert (RULE in told, OTHER in told) == (True, False)
    assert (said(ann, rule), disputes(ann, rule)) == (hers, [(field, "Bob")])
    assert publish(ann).updated == 0
    assert settling.sides(ann.get(rule))[field][0].by == "you"

    settling.settle(ann.store, rule, 0 if is_accepted else None)
    assert teams.read(ann).conflicts == 0
    exchange(ann, bob)
    assert (said(ann, rule), disputes(ann, rule)) == (his if is_accepted else hers, [])
    if field == "text" and not is_accepted:  # those are Bob's own words by now
        assert (bob.get(rule).content, conflicts.text_of(*conflicts.rivals(bob.get(rule)))) == (OTHER, RULE)
    else:
        assert said(bob, rule) == said(ann, rule)


def test_a_file_that_was_rewritten_in_place_is_a_conflict_only_on_its_branch(clones, rule):
    ann, _ = clones
    teams.switch(ann, "-b", "pull-request")
    ((name, text),) = files(ann).items()
    path = root(ann) / ".trinitas/memories" / name
    path.write_text(json.dumps(json.loads(text) | {"content": OTHER, "archived": True}))
    teams.do(ann, "commit", "-am", "Tidy")
    assert teams.current(ann) == {RULE}
    assert {field for field, _ in disputes(ann, rule)} == {"text", "archived"}
    teams.switch(ann, "main")
    assert disputes(ann, rule) == []


def test_your_edit_holds_on_every_branch_and_outlasts_a_revert(clones, rule):
    ann, _ = clones
    teams.switch(ann, "-b", "trial")
    ann.update(rule, content="Never push at weekends.")
    publish(ann)
    teams.switch(ann, "main")
    assert (teams.current(ann), disputes(ann, rule)) == ({"Never push at weekends."}, [])
    teams.do(ann, "merge", "trial")
    teams.do(ann, "revert", "--no-edit", "HEAD")
    assert teams.current(ann) == {"Never push at weekends."}
    assert conflicts.text_of(*conflicts.rivals(ann.get(rule))) == RULE


def test_a_teammates_rule_follows_the_files_until_you_reword_it(clones, rule):
    ann, bob = clones
    ann.update(rule, content="Never push at weekends.")
    exchange(ann, bob)
    assert (teams.current(bob), disputes(bob, rule)) == ({"Never push at weekends."}, [])
    bob.update(rule, content=OTHER)
    ann.update(rule, when="file:nowhere/*")
    exchange(ann, bob)
    assert OTHER in under(context.RULES, briefing(caller(bob)))
    assert [field for field, _ in disputes(bob, rule)] == ["details/when"]


@pytest.fixture
def cli(monkeypatch):
    """Run a command in a person's checkout, and return what it prints."""

    def run(memory, *arguments):
        monkeypatch.chdir(root(memory))
        given = [*arguments, "--db", str(memory.settings.db)]
        done = CliRunner().invoke(commands, given, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return run


@pytest.mark.parametrize("edit", [("--when", "finish"), ("--project",), ("--part", ".trinitas"), (RULE,)])
def test_a_teammates_rule_stays_theirs_while_it_has_their_words(clones, rule, cli, edit):
    ann, bob = clones
    cli(bob, "lessons", "edit", rule, *edit)
    assert bob.get(rule).author == "repository"
    with pytest.raises(InvalidInput, match="somebody else's words"):
        cli(bob, "lessons", "enforce", rule)
    ann.update(rule, content=OTHER)
    exchange(ann, bob)
    assert (teams.current(bob), disputes(bob, rule)) == ({OTHER}, [])


@pytest.mark.parametrize("type", ["rule", "note"])
@pytest.mark.parametrize("has_a_draft", [False, True])
def test_a_supersession_waits_for_its_replacement(clones, rule, cli, type, has_a_draft):
    ann, bob = clones
    old = rule if type == "rule" else ann.capture("Use Redis.", "decision").id
    exchange(ann, bob)
    last = bob.capture("A private draft.", "rule", supersedes=old).id if has_a_draft else old
    new = bob.capture(OTHER, type, supersedes=last).id
    before = files(bob)
    assert publish(bob).left_out["unshared_replacements"] == 1
    assert files(bob) == before
    assert bob.get(old).superseded_by

    if type == "rule":
        cli(bob, "lessons", "share", new)
    assert publish(bob, "note").updated == 1
    exchange(ann, bob)
    assert "private" not in str(files(ann))
    assert OTHER in teams.current(ann)
    if type == "rule":
        assert ("do not have this replacement" if has_a_draft else OTHER) in cli(ann, "sync", "conflicts")
    else:
        assert "Use Redis." not in teams.current(ann)


def test_a_rule_that_the_team_has_lost_says_so_and_how_to_share_it_again(clones, rule, cli):
    ann, bob = clones
    bob.forget(rule, confirm=True)
    exchange(ann, bob)
    shown = cli(ann, "lessons")
    assert ("no longer has it" in shown, "shared" in shown) == (True, False)
    (item,) = lesson_list(ann, ann.ns)["items"]
    assert (item["shared"], item["forgotten_by_team"], "share" in item["can"]) == (False, True, False)
    with pytest.raises(InvalidInput, match=f"remember --type rule --supersedes {rule}"):
        cli(ann, "lessons", "share", rule)

    cli(ann, "lessons", "share", ann.capture("No pushes on Fridays.", "rule", supersedes=rule).id)
    exchange(ann, bob)
    assert teams.current(ann) == teams.current(bob) == {"No pushes on Fridays."}


def test_a_rule_in_conflict_is_marked_for_you_and_your_agent(clones, rule, cli):
    ann, bob = clones
    assert "conflict" not in cli(ann, "lessons")
    bob.update(rule, content=OTHER)
    exchange(ann, bob)
    assert "in conflict" in cli(ann, "lessons")
    assert f"memory_get {rule} has both" in briefing(caller(ann))
