"""Work that is in another worktree, or was, is never told as if it were in this checkout."""

import subprocess

import pytest

from tests.code.shop import TAX
from tests.hooks.test_briefing import states, work
from tests.remote.test_audience import Team, join
from tests.repositories import git
from trinitas import Memory
from trinitas.memory import staleness

pytestmark = pytest.mark.slow

RENAME = ("Rename compute_vat everywhere in the shop", "It is called vat_of now, in src/tax.py.")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(staleness, "HOOK_TIMEOUT_SECONDS", 60)


def worktree(shop, *options):
    folder = shop.folder.parent / "second"
    shop.git("worktree", "add", *options, str(folder))
    return folder


def rename_in(folder):
    (folder / "src/tax.py").write_text(TAX.replace("compute_vat", "vat_of"), encoding="utf-8")


def commit_in(folder):
    git(folder, "commit", "-am", "Rename")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True)[:7]
    return {"type": "commit", "content": "Rename to vat_of", "details": {"commit": commit}}


def marks(memory, name="unmerged", query="vat_of"):
    return {getattr(hit, name) for hit in memory.search(query, mode="keyword")}


def test_uncommitted_work_is_marked_until_it_is_here(shop, memory):
    second = worktree(shop, "-b", "rename")
    rename_in(second)
    work(memory, "rename", RENAME)
    assert marks(memory) == {"from uncommitted work in another worktree, second"}
    assert "(from uncommitted work in another worktree, second)" in states(shop.folder)[0]
    commit_in(second)
    assert marks(memory) == {"from branch rename, which has not reached this checkout"}
    shop.git("merge", "--no-ff", "--no-edit", "rename")
    assert marks(memory) == {None}
    assert "(merged)" in states(shop.folder)[0]


def test_mains_work_is_marked_in_a_worktree_that_lacks_it(shop, memory, monkeypatch):
    second = worktree(shop, "-b", "gifts")
    rename_in(shop.folder)
    work(memory, "main", RENAME)
    rule = memory.capture("Never push on a Friday.", "rule")
    assert marks(memory) == {None}
    monkeypatch.chdir(second)
    with Memory() as there:
        assert marks(there) == {"from uncommitted work in another worktree, shop"}
        assert there.check(rule.id).unmerged is None
        commit_in(shop.folder)
        assert marks(there) == {"the later commits of main have not reached this checkout"}
        git(second, "merge", "main")
        assert marks(there) == {None}


def test_a_detached_worktrees_edits_and_commits_are_marked(shop, memory):
    second = worktree(shop, "--detach")
    rename_in(second)
    work(memory, None, RENAME)
    assert marks(memory, query="Changed tax.py") >= {"from uncommitted work in another worktree, second"}
    commit = commit_in(second)
    work(memory, None, commit)
    assert f"commit {commit['details']['commit']} has not reached this checkout" in marks(memory)


@pytest.mark.parametrize("way", ["squash", "abandon", "never commit"])
def test_a_branch_that_was_deleted_with_its_worktree(shop, memory, way):
    second = worktree(shop, "-b", "rename")
    rename_in(second)
    work(memory, "rename", RENAME, *([] if way == "never commit" else [commit_in(second)]))
    if way == "squash":
        shop.git("merge", "--squash", "rename")
    shop.commit({"README.md": "A shop"})
    shop.git("worktree", "remove", "--force", str(second))
    shop.git("branch", "-D", "rename")
    expected = {
        "squash": "(merged)",
        "abandon": "(not merged into",
        "never commit": "may not have been merged",
    }
    (line,) = states(shop.folder)
    assert [one for one in expected if expected[one] in line] == [way]
    assert (marks(memory) != {None}) == (way == "abandon")


def test_a_joined_project_checks_its_worktrees_on_this_machine(shop, tmp_path, listen, endpoint):
    team = Team(tmp_path / "team", listen, endpoint)
    join(team.url, shop.folder)
    rename_in(worktree(shop, "-b", "rename"))
    with Memory(tmp_path / "team/team.db", embeddings="off") as there:
        work(there.scoped(home=there.scope.project.shared_name), "rename", RENAME)
    assert any("uncommitted work" in states(shop.folder)[0] for _ in range(30))  # git may be slow at first
