"""Team sync follows the checkout, and orders versions by what their authors had seen."""

import json
import shutil
from datetime import timedelta

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.network import eventually
from tests.repositories import git
from tests.sync.team.teams import exchange, files, publish, root
from trinitas import NotFound, times
from trinitas.sync.team.sync import Team

ON_MAIN = {"Use Redis.", "Ship weekly.", "Keep the walrus."}
ON_BRANCH = {"Use Valkey.", "Ship daily."}


def current(memory):
    return {one.content for one in memory.page()}


def switch(memory, *arguments):
    git(root(memory), "checkout", *arguments)
    assert Team(memory).import_().failures == []


@pytest.fixture
def team(clones):
    """Three shared decisions. On a branch, a teammate has edited one, superseded one and forgotten one."""
    me, teammate = clones
    ids = [me.capture(text, "decision").id for text in ("Use Redis.", "Ship weekly.", "Keep the walrus.")]
    exchange(me, teammate)
    git(root(teammate), "checkout", "-b", "idea")
    teammate.update(ids[0], content="Use Valkey.")
    teammate.capture("Ship daily.", "decision", supersedes=ids[1])
    teammate.forget(ids[2], confirm=True)
    publish(teammate)
    git(root(me), "fetch", root(teammate), "idea:idea")
    return me, teammate, ids


def test_a_branch_holds_only_while_it_is_checked_out_until_it_is_merged(team):
    me, _, ids = team
    me.pin(ids[2])
    before = files(me)
    for _ in range(2):
        switch(me, "idea")
        assert current(me) == ON_BRANCH
        switch(me, "main")
        assert current(me) == ON_MAIN
        assert me.get(ids[2]).pinned
        assert me.links(ids[1]) == []
        assert Team(me).export().held_back == 1
        assert files(me) == before

    me.add_tags(ids[1], ["release"])  # which must not undo the supersession that the branch brings
    publish(me)
    git(root(me), "merge", "--squash", "idea")
    Team(me).import_()
    assert current(me) == ON_BRANCH
    with pytest.raises(NotFound):
        me.get(ids[2])


def test_the_author_of_a_branch_gets_mains_decisions_back_too(team):
    _, teammate, _ = team
    switch(teammate, "main")
    assert current(teammate) == {"Use Redis.", "Ship weekly."}  # their own forgetting holds everywhere
    before = files(teammate)
    assert Team(teammate).export().held_back == 2
    assert files(teammate) == before
    switch(teammate, "idea")
    assert current(teammate) == ON_BRANCH

    switch(teammate, "main")
    git(root(teammate), "branch", "-D", "idea")
    assert Team(teammate).export().removed == 1
    assert "walrus" not in str(files(teammate))


def test_a_repository_whose_main_branch_is_called_develop_keeps_its_decisions(team):
    me, _, _ = team
    git(root(me), "branch", "-m", "main", "develop")
    git(root(me), "remote", "remove", "origin")
    switch(me, "idea")
    switch(me, "develop")
    assert current(me) == ON_MAIN


def test_a_revert_holds_for_the_author_too(team):
    me, _, ids = team
    me.update(ids[0], content="Use files.")
    me.capture("Never ship.", "decision")
    publish(me)
    git(root(me), "revert", "--no-edit", "HEAD")
    before = files(me)
    Team(me).export()
    assert current(me) == ON_MAIN
    assert files(me) == before


def test_a_commit_that_deletes_every_file_leaves_the_author_their_memories(team):
    me, _, _ = team
    git(root(me), "rm", "-r", ".trinitas")
    git(root(me), "commit", "-m", "stop sharing")
    Team(me).import_()
    assert current(me) == ON_MAIN


def test_a_memory_that_expired_on_a_branch_comes_back_after_a_cleanup(team):
    me, _, ids = team
    switch(me, "-b", "brief")
    me.update(ids[0], expires_at="2001-01-01")
    publish(me)
    assert me.cleanup().removed == 1
    assert Team(me).import_().added == 0
    switch(me, "main")
    assert current(me) == ON_MAIN


def test_a_server_and_a_hook_follow_the_checkout(team, start):
    me, _, _ = team
    git(root(me), "checkout", "idea")
    server = start("--db", me.settings.db, cwd=root(me))
    eventually(lambda: current(me) == ON_BRANCH)
    git(root(me), "checkout", "main")
    eventually(lambda: current(me) == ON_MAIN)
    server.close()

    git(root(me), "checkout", "idea")
    briefing = Session(root(me), "s", env={"TRINITAS_DB": me.settings.db}).send("SessionStart")
    assert "Valkey" in briefing
    assert "Redis" not in briefing


def test_an_edit_on_top_of_a_branchs_text_does_not_reach_main(team):
    me, _, ids = team
    switch(me, "idea")
    me.update(ids[0], content="Use Valkey 9.", tags=["cache"])
    switch(me, "main")
    Team(me).export()
    assert (me.get(ids[0]).content, me.get(ids[0]).tags) == ("Use Redis.", ["cache"])
    assert "Valkey" not in str(files(me))
    assert "Use Valkey 9." in [old.content for old in me.history(ids[0])]


def test_what_was_captured_on_an_unmerged_branch_waits_for_it(team):
    me, _, ids = team
    git(root(me), "checkout", "-b", "mine")
    git(root(me), "commit", "--allow-empty", "-m", "work")
    me.capture("Use SQLite.", "decision", supersedes=ids[0])
    git(root(me), "checkout", "main")
    before = files(me)
    assert "2 belong to other branches" in run("sync-export", "--db", me.settings.db, cwd=root(me)).stdout
    assert files(me) == before
    git(root(me), "merge", "mine")
    assert Team(me).export().held_back == 0
    assert "SQLite" in str(files(me))


def test_an_older_branch_keeps_what_main_has_said_since(clones):
    me, teammate = clones
    git(root(me), "branch", "before-sharing")
    id = teammate.capture("Use Redis.", "decision").id
    exchange(me, teammate)
    git(root(me), "branch", "before-the-edit")
    teammate.update(id, content="Use Valkey.")
    exchange(me, teammate)
    for branch in ("before-sharing", "before-the-edit"):
        switch(me, branch)
        before = files(me)
        Team(me).export()
        assert current(me) == {"Use Valkey."}
        assert files(me) == before


def test_deleting_files_that_were_never_committed_loses_nothing(clones):
    me, _ = clones
    me.capture("Use Redis.", "decision")
    Team(me).export()
    shutil.rmtree(root(me) / ".trinitas")
    assert Team(me).export().added == 1
    assert current(me) == {"Use Redis."}


def test_a_merge_that_is_undone_takes_its_edits_away(clones):
    me, teammate = clones
    id = me.capture("Use Redis.", "decision").id
    exchange(me, teammate)
    git(root(me), "tag", "before")
    teammate.update(id, content="Use Valkey.")
    teammate.capture("Ship daily.", "decision")
    exchange(me, teammate)
    git(root(me), "reset", "--hard", "before")
    Team(me).export()
    assert current(me) == {"Use Redis."}
    assert len(files(me)) == 1


@pytest.mark.parametrize("days", [3, 400, -400])
@pytest.mark.parametrize("reads_before_editing", [True, False])
def test_the_later_edit_wins_whatever_a_teammates_clock_says(clones, monkeypatch, days, reads_before_editing):
    me, teammate = clones
    id = me.capture("Use Redis.", "decision").id
    exchange(me, teammate)
    with monkeypatch.context() as wrong_clock:
        then = times.now() + timedelta(days)
        wrong_clock.setattr(times, "now", lambda: then)
        teammate.update(id, content="Use Valkey.")
        publish(teammate)
    git(root(me), "pull", "--no-rebase", "--no-edit", root(teammate), "main")
    if reads_before_editing:
        assert Team(me).import_().failures == []
        assert current(me) == {"Use Valkey."}
    me.update(id, content="Use Memcached.")
    exchange(me, teammate)
    assert current(me) == current(teammate) == {"Use Memcached."}
    assert max(len(json.loads(text).get("follows", ())) for text in files(me).values()) == 1
