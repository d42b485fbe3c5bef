"""Each checkout shows its own branch's shared memories, and no branch erases anything."""

import json
from datetime import timedelta

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.repositories import git
from tests.sync.team.teams import current, do, exchange, files, publish, pull, read, root, switch, worktree
from trinitas import Memory, NotFound, times
from trinitas.store import memories
from trinitas.store.filters import Filter
from trinitas.sync.machines import setup, sync
from trinitas.sync.team.sync import Team

pytestmark = pytest.mark.slow

ON_MAIN = {"Use Redis.", "Ship weekly.", "Keep the walrus."}
ON_BRANCH = {"Use Valkey.", "Ship daily."}


def rows(memory):
    """What an export, or another of the user's machines, gets."""
    with memory.store.as_stored().read() as tx:
        return {one.id: one for one in memories.newest(tx, Filter.in_any_state())}


def found(memory, query, **options):
    return [hit.content for hit in memory.search(query, mode="keyword", **options)]


@pytest.fixture
def team(clones):
    """Three shared decisions. On a branch, a teammate has edited one, superseded one and forgotten one."""
    me, teammate = clones
    ids = [me.capture(text, "decision").id for text in ("Use Redis.", "Ship weekly.", "Keep the walrus.")]
    publish(me)
    pull(teammate, me)
    git(root(teammate), "checkout", "-b", "idea")
    teammate.update(ids[0], content="Use Valkey.", tags=["trial"])
    teammate.capture("Ship daily.", "decision", supersedes=ids[1])
    teammate.forget(ids[2], confirm=True)
    publish(teammate)
    git(root(me), "fetch", root(teammate), "idea:idea")
    return me, teammate, ids


def test_a_branch_holds_only_while_it_is_checked_out_whatever_its_name(team):
    me, _, ids = team
    git(root(me), "branch", "-m", "main", "production")
    git(root(me), "branch", "-m", "idea", "master")
    me.pin(ids[2])
    before, own = files(me), rows(me)
    for trial in (["master"], ["--detach", "master"]):
        switch(me, *trial)
        assert current(me) == ON_BRANCH
        Team(me).export()
        switch(me, "production")
        Team(me).export()
        assert (current(me), files(me), rows(me)) == (ON_MAIN, before, own)

    me.add_tags(ids[1], ["release"])  # which must not undo the supersession that the branch brings
    publish(me)
    do(me, "merge", "--squash", "master")
    assert current(me) == ON_BRANCH
    with pytest.raises(NotFound, match="on this branch"):
        me.get(ids[2])
    assert me.forget(ids[2], confirm=True).removed == 1


def test_two_working_trees_each_see_their_own_branch(team):
    me, _, ids = team
    trial = worktree(me, "trial", "idea")
    assert (current(me), current(trial)) == (ON_MAIN, ON_BRANCH)
    assert (me.get(ids[0]).author, trial.get(ids[0]).author) == ("user", "repository")
    for query, on_main, on_trial in (
        ("valkey", [], ["Use Valkey."]),
        ("redis", ["Use Redis."], []),
        ("ship", ["Ship weekly."], ["Ship daily."]),
        ("walrus", ["Keep the walrus."], []),
    ):
        assert (found(me, query), found(trial, query)) == (on_main, on_trial)
    assert (len(me.page(tags=["trial"])), len(trial.page(tags=["trial"]))) == (0, 1)
    assert (len(me.links(ids[1])), len(trial.links(ids[1]))) == (0, 1)
    assert (me.stats().total, trial.stats().total, len(rows(me))) == (3, 3, 4)
    assert not trial.capture("Use Redis.", "decision").duplicate


def test_a_teammates_memories_differ_by_working_tree_too(team):
    _, teammate, _ = team
    main = worktree(teammate, "stable", "main")
    for _ in range(2):  # whichever was read last
        assert found(main, "use") + found(main, "weekly") == ["Use Redis.", "Ship weekly."]
        assert current(teammate) == ON_BRANCH
        read(teammate)


def test_servers_and_hooks_that_run_together_each_tell_their_own_branch(team, start):
    me, _, ids = team
    git(root(me), "worktree", "add", trial := root(me).with_name("trial"), "idea")
    servers = {folder: start("--db", me.settings.db, cwd=folder) for folder in (root(me), trial)}
    for folder, word, other in ((trial, "Valkey", "Redis"), (root(me), "Redis", "Valkey")):
        for told in (
            servers[folder].call("search", query=word),
            servers[folder].call("recall"),
            servers[folder].call("memory_get", id=ids[0]),
            Session(folder, word, env={"TRINITAS_DB": me.settings.db}).send("SessionStart"),
        ):
            assert word in str(told)
            assert other not in str(told)
    git(root(me), "checkout", "--detach", "idea")
    assert "Valkey" in run("show", ids[0], "--db", me.settings.db, cwd=root(me)).stdout


def test_an_edit_takes_none_of_a_branchs_wording_along(team):
    me, _, ids = team
    trial = worktree(me, "trial", "idea")
    trial.update(ids[0], tags=["cache"])
    assert (trial.get(ids[0]).content, trial.get(ids[0]).tags) == ("Use Valkey.", ["cache"])
    for one in (me.get(ids[0]), rows(me)[ids[0]]):
        assert (one.content, one.tags, one.author, one.origin) == ("Use Redis.", ["cache"], "user", None)
    assert found(me, "redis cache") == ["Use Redis."]

    trial.update(ids[0], content="Use Redis.")  # no change to the row, but one to the branch
    assert publish(me).left_out == {"other_branches": 1}
    assert publish(trial).updated == 1
    assert (trial.get(ids[0]).content, trial.get(ids[0]).tags) == ("Use Redis.", ["cache"])
    read(me)
    assert me.get(ids[0]).tags == []


def test_another_machine_gets_your_edits_and_no_branchs_wording(team, tmp_path, monkeypatch):
    me, _, ids = team
    git(tmp_path, "clone", root(me), "desktop")
    monkeypatch.chdir(tmp_path / "desktop")
    with Memory(tmp_path / "desktop.db", ns=me.ns) as desktop:
        key = setup.start(me.store, tmp_path / "folder", None, "laptop").key
        setup.start(desktop.store, tmp_path / "folder", key, "desktop")
        switch(me, "idea")
        for text in ("Ship weekly.", "Ship monthly."):
            me.update(ids[1], content=text)
            publish(me)
            sync.sync(me)
            sync.sync(desktop)
            do(desktop, "fetch")
        assert {one.content for one in rows(desktop).values()} == ON_MAIN - {"Ship weekly."} | {text}
        assert publish(desktop).left_out == {"other_branches": 1}
        do(desktop, "merge", "--no-edit", "origin/idea")
        assert (publish(desktop).updated, read(desktop).conflicts, current(desktop)) == (0, 0, ON_BRANCH)


def test_forgetting_leaves_no_variant(team):
    me, _, ids = team
    trial = worktree(me, "trial", "idea")
    trial.update(ids[0], title="Valkey")
    assert me.forget(ids[0], confirm=True).erased
    read(trial)
    assert current(trial) == {"Ship daily."}
    assert not any(b"Valkey" in path.read_bytes() for path in root(me).parent.glob("one.db*"))
    assert (publish(trial).removed, "Valkey" in str(files(trial))) == (1, False)


def test_a_forgotten_copy_leaves_with_the_last_checkout_that_shows_it(clones):
    me, teammate = clones
    secret, pinned = (teammate.capture(text, "decision").id for text in ("The door code is 7.", "Pin me."))
    exchange(me, teammate)
    me.pin(pinned)
    old = worktree(me, "old", "-b", "before")
    teammate.forget(type="decision", confirm=True)
    exchange(me, teammate)
    assert (len(current(me)), len(current(old))) == (0, 2)
    git(root(me), "worktree", "remove", root(old))
    read(me)
    assert rows(me).keys() == {pinned}
    assert not any(b"door code" in path.read_bytes() for path in root(me).parent.glob("one.db*"))
    switch(me, "before")
    assert me.get(secret).content == "The door code is 7."


def test_an_older_branch_has_your_own_memories_and_gets_no_files(clones):
    me, teammate = clones
    git(root(me), "branch", "older")
    mine = me.capture("Use Redis.", "decision").id
    teammate.capture("Ship daily.", "decision")
    exchange(me, teammate)
    switch(me, "older")
    me.add_tags(mine, ["cache"])
    assert Team(me).export().left_out == {"other_branches": 1}
    assert (current(me), files(me)) == ({"Use Redis."}, {})
    switch(me, "main")
    assert publish(me).updated == 1
    assert current(me) == {"Use Redis.", "Ship daily."}


def test_a_revert_undoes_an_edit_and_leaves_the_author_a_new_memory(team):
    me, _, ids = team
    me.update(ids[0], content="Use files.")
    new = me.capture("Never ship.", "decision").id
    publish(me)
    git(root(me), "revert", "--no-edit", "HEAD")
    before = files(me)
    assert Team(me).export().left_out == {"reverted": 1}
    assert (current(me), files(me)) == (ON_MAIN | {"Never ship."}, before)
    assert me.history(ids[0])[0].content == "Use files."
    me.update(new, content="Ship rarely.")
    assert publish(me).added == 1


@pytest.mark.parametrize("command", ["clean -fd", "stash -u"])
def test_files_that_go_before_they_are_committed_are_written_again(team, command):
    me, _, ids = team
    me.update(ids[0], content="Use files.")
    me.capture("Never ship.", "decision")
    Team(me).export()
    expected = current(me)
    do(me, *command.split())
    assert current(me) == expected
    outcome = Team(me).export()
    assert (outcome.added, outcome.updated, current(me)) == (1, 1, expected)


def test_an_exported_edit_goes_with_its_commit(team):
    me, _, ids = team
    me.update(ids[0], content="Use files.")
    Team(me).export()
    git(root(me), "checkout", "-b", "mine")
    publish(me)
    switch(me, "main")
    me.add_tags(ids[0], ["cache"])
    publish(me)
    assert current(me) == ON_MAIN
    do(me, "rebase", "main", "mine")
    assert (me.get(ids[0]).content, me.get(ids[0]).tags) == ("Use files.", ["cache"])


def test_a_commit_that_deletes_every_file_leaves_the_author_their_memories(team):
    me, _, _ = team
    git(root(me), "rm", "-r", ".trinitas")
    do(me, "commit", "-m", "stop sharing")
    assert current(me) == ON_MAIN


def test_a_branch_cannot_make_a_cleanup_erase_your_memory(team):
    me, teammate, ids = team
    teammate.update(ids[0], expires_at="2001-01-01")
    publish(teammate)
    assert teammate.cleanup().removed == 1
    assert read(teammate).added == 0
    switch(me, "idea")
    pull(me, teammate, "idea")
    assert (me.cleanup().removed, current(me)) == (0, {"Ship daily."})
    switch(teammate, "main")
    assert "Use Redis." in current(teammate)


def test_what_was_captured_on_an_unmerged_branch_waits_for_it(team):
    me, _, ids = team
    git(root(me), "checkout", "-b", "mine")
    git(root(me), "commit", "--allow-empty", "-m", "work")
    me.capture("Use SQLite.", "decision", supersedes=ids[0])
    git(root(me), "checkout", "main")
    before = files(me)
    assert Team(me).export().left_out == {"other_branches": 2}
    assert files(me) == before
    git(root(me), "merge", "mine")
    assert Team(me).export().left_out == {}
    assert "SQLite" in str(files(me))


@pytest.mark.parametrize("days", [400, -400])
def test_the_later_edit_wins_whatever_a_teammates_clock_says(clones, monkeypatch, days):
    me, teammate = clones
    id = me.capture("Use Redis.", "decision").id
    exchange(me, teammate)
    with monkeypatch.context() as wrong_clock:
        then = times.now() + timedelta(days)
        wrong_clock.setattr(times, "now", lambda: then)
        teammate.update(id, content="Use Valkey.")
        publish(teammate)
    pull(me, teammate)
    assert current(me) == {"Use Valkey."}
    me.update(id, content="Use Memcached.")
    exchange(me, teammate)
    assert current(me) == current(teammate) == {"Use Memcached."}
    assert max(len(json.loads(text).get("follows", ())) for text in files(me).values()) == 1


def test_my_words_stay_mine_where_my_later_edit_has_not_arrived(clones):
    mine = clones[0]
    id = mine.capture("Refunds over 500 need approval.", "decision").id
    publish(mine)
    before = mine.get(id)
    trial = worktree(mine, "trial", "-b", "trial")
    trial.update(id, content="Refunds over 900 need approval.")
    publish(trial)
    read(mine)
    here = mine.get(id)
    assert (here.content, here.author, here.origin) == (before.content, before.author, None)

    do(mine, "merge", "trial")
    do(mine, "revert", "--no-edit", "HEAD")  # anyone can commit that, so it does not speak for the user
    assert (mine.get(id).content, mine.get(id).author) == (before.content, "repository")
