import time
from pathlib import Path

import pytest

from tests.clients import run
from tests.hooks.sessions import QuickSession
from tests.repositories import git, repository
from trinitas.hooks import parallel_edits
from trinitas.privacy.markers import MARKER

FILE = "refunds[1].py"


class Agent(QuickSession):
    def read(self, **fields):
        arguments = {"file_path": str(self.folder / FILE)}
        return self.send("PreToolUse", tool_name="Read", tool_input=arguments, **fields)

    def edit(self, **fields):
        arguments = {"file_path": str(self.folder / FILE)}
        told = self.send("PreToolUse", tool_name="Edit", tool_input=arguments, **fields)
        (self.folder / FILE).write_text(self.id)
        return told


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - 86_400} +0000")
    root = repository(tmp_path / "shop").resolve()
    (root / FILE).write_text("first")
    git(root, "add", ".")
    git(root, "commit", "-m", "Add refunds")
    git(root, "worktree", "add", "-b", "zanzibar", root.with_name("shop-tax"))
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    return root


@pytest.mark.slow
def test_an_edit_is_heard_of_at_once_and_only_once_and_is_logged(root):
    one, two = Agent(root, "one"), Agent(root, "two")
    one.minutes_ago = 12
    assert one.edit() == ""
    told = two.read()
    assert f"edited {FILE} 12 min ago, in this same checkout. The file has uncommitted changes." in told
    assert two.read() == two.edit() == ""
    assert "Another running session" in one.edit()
    assert f"Session one was changing {FILE} too." in run("injected", "two").stdout


def test_an_edit_is_heard_of_again_after_compaction(root):
    Agent(root, "one").edit()
    two = Agent(root, "two")
    assert "Another running session" in two.read()
    two.send("SessionStart", source="compact")
    assert "Another running session" in two.read()
    assert two.read() == ""


def test_another_hosts_edit_in_a_worktree_is_not_in_this_checkout(root, tmp_path):
    codex = Agent(root.with_name("shop-tax"), "one")
    codex.host = "codex"
    patch = {"command": f"*** Begin Patch\n*** Update File: {FILE}\n*** End Patch"}
    (codex.folder / FILE).write_text("patched")
    codex.send("PostToolUse", tool_name="apply_patch", tool_input=patch, tool_response="Success", turn_id="1")
    told = Agent(root, "two").edit()
    assert "in the worktree shop-tax on the branch zanzibar. The file has uncommitted changes there" in told
    assert Agent(repository(tmp_path / "blog"), "three").edit() == ""


@pytest.mark.parametrize("has_git", [True, False])
def test_a_new_file_counts_with_no_commit_and_with_no_git(tmp_path, has_git):
    folder = tmp_path / "new"
    folder.mkdir()
    if has_git:
        git(folder, "init")
    Agent(folder, "one").edit()
    told = Agent(folder, "two").read()
    assert "in this same checkout" in told
    assert ("uncommitted" in told) == has_git


def test_a_change_by_a_shell_command_is_not_said_to_be_the_other_sessions(root):
    Agent(root, "one").edit()
    git(root, "restore", ".")
    (root / FILE).write_text("as sed left it")
    assert "in this same checkout. The file has uncommitted changes. " in Agent(root, "two").read()


def commit_and_change_again(one):
    git(one.folder, "commit", "-am", "Done")
    (one.folder / FILE).write_text("the user's own change")


@pytest.mark.parametrize(
    "afterwards",
    [
        lambda one: one.send("SessionEnd"),
        lambda one: git(one.folder, "checkout", "."),
        lambda one: git(one.folder, "commit", "-am", "Done"),
        commit_and_change_again,
        lambda one: (one.folder / MARKER).touch(),
        lambda one: git(one.folder.with_name("shop"), "worktree", "remove", "--force", one.folder),
    ],
)
def test_an_edit_that_is_over_is_not_told(root, afterwards):
    one = Agent(root.with_name("shop-tax"), "one")
    one.minutes_ago = 1
    one.edit()
    assert Agent(root, "two").read()
    afterwards(one)
    assert Agent(root, "three").read() == ""


def test_a_session_that_crashed_long_ago_is_not_told_and_its_marks_go(root, home):
    one, two = Agent(root, "one"), Agent(root, "two")
    one.edit()
    two.send("SessionStart")
    assert list(home.glob("hooks/edits/*/*"))
    two.minutes_ago = -parallel_edits.RECENT_SECONDS / 60 - 1
    assert two.read() == ""
    two.send("SessionStart")
    assert not list(home.glob("hooks/edits/*"))


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_session_does_not_hear_of_its_subagents_and_forks(root, keeps_ids):
    one, stranger = Agent(root, "one"), Agent(root, "stranger")
    for agent in (one, stranger):
        agent.say("user", "Port the refunds")
        agent.say("assistant", "I will.")
    one.edit(agent_id="helper")
    one.fork("fork", keeps_ids)
    assert one.read() == one.read(agent_id="other") == Agent(root, "fork").edit() == one.edit() == ""
    assert stranger.read().count("Another running session") == 2


def test_nothing_private_is_told_or_kept(root, home):
    off = Agent(root, "off", env={"TRINITAS_HOOKS": "off"})
    off.edit()
    assert Agent(root, "two").read() == ""
    one = Agent(root.with_name("shop-tax"), "one")
    one.send("UserPromptSubmit", prompt="Prepare the refunds for <private>Zanzibar</private>")
    one.edit()
    told = Agent(root, "three").read()
    assert "in another worktree" in told
    assert "zanzibar" not in told
    assert not any(b"refunds" in mark.read_bytes() for mark in Path(home).glob("hooks/edits/*/*"))


def test_a_damaged_mark_is_passed_over(root, home):
    Agent(root, "one").edit()
    for mark in home.glob("hooks/edits/*/*"):
        mark.write_text("[")
    assert Agent(root, "two").edit() == ""
