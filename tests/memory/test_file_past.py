"""A file's past is what `git log --follow` shows, with the agents' edits, in the timeline and the viewer."""

import pytest

from tests.hooks.sessions import QuickSession
from tests.repositories import git, repository
from tests.viewer.shop import committed, record_session
from trinitas import Memory, times
from trinitas.git import runner
from trinitas.learning.learner import Learner
from trinitas.viewer.views.files import file as file_view
from trinitas.viewer.views.files import files as files_view

pytestmark = pytest.mark.slow

TEXT = "".join(f"Line {number} of the file.\n" for number in range(20))


class Shop:
    def __init__(self, folder, memory, monkeypatch):
        self.folder, self.memory, self._monkeypatch, self._day = folder, memory, monkeypatch, 0

    def commit(self, message, *paths):
        """Commit a line more in each of some files, a day after the last commit. Return the hash."""
        self._day += 1
        self._monkeypatch.setenv("GIT_AUTHOR_DATE", self.now)
        for path in paths:
            file = self.folder / path
            file.parent.mkdir(exist_ok=True)
            file.write_text((file.read_text() if file.exists() else TEXT) + message + "\n")
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-m", message)
        return runner.run(self.folder, "rev-parse", "--short=7", "HEAD").strip()

    @property
    def now(self):
        return f"2026-03-{self._day:02}T12:00:00Z"

    def learn(self, dry_run=False):
        assert not Learner(self.memory.store, dry_run=dry_run, progress=str).run(self.folder).failures

    def past(self, path):
        """The subjects of a file's commits, oldest first. Both doors must agree on them."""
        listed = [one.content for one in self.memory.timeline(file=str(path)) if one.type == "commit"]
        shown = file_view(self.memory, str(path), self.memory.scope.ns)["items"]
        assert [one["content"] for one in reversed(shown) if one["type"] == "commit"] == listed
        return listed


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "shop"))
    with Memory() as memory:
        yield Shop(folder, memory, monkeypatch)


@pytest.mark.parametrize("prints_its_hash", [True, False])
def test_an_agents_commit_is_in_the_past_of_its_files(shop, prints_its_hash):
    shop.commit("Add the tax", "tax.py")
    hash = shop.commit("Round once", "tax.py")
    session = QuickSession(shop.folder, "one")
    write, seconds = session.write, times.parse(shop.now, "time").timestamp()
    session.write = lambda **fields: write(**fields, timestamp=seconds)
    session.say("user", "Round the invoice tax only once", cwd=str(shop.folder))
    output = f"[main {hash}] Round once" if prints_its_hash else ""
    session.use("Bash", output, command='git commit -qam "Round once"')
    session.send("Stop")
    shop.commit("Round once", "cart.py")

    shop.learn(dry_run=True)
    assert shop.past("tax.py") == []
    shop.learn()
    assert shop.past("tax.py") == ["Add the tax", "Round once"]
    assert shop.memory.timeline(file="tax.py")[-1].is_activity


def test_shared_memories_do_not_crowd_out_a_commits_files(shop):
    (shop.folder / ".trinitas").mkdir()
    shared = [f".trinitas/memories/{number}.json" for number in range(60)]
    shop.commit("Round once", "tax.py", *shared)
    shop.learn()
    assert shop.past("tax.py") == ["Round once"]
    assert [path for one in shop.memory.page(types=["commit"]) for path in one.refs] == ["tax.py"]

    shop.memory.create("Stored with them", "commit", refs=shared[:2])
    assert [one["path"] for one in files_view(shop.memory)["items"]] == ["tax.py"]


def test_a_namesake_is_not_shown(shop):
    shop.commit("Write the docs", "docs/README.md", "docs/guide.md")
    shop.learn()
    (shop.folder / "README.md").touch()
    shop.memory.capture("The table in docs/README.md is generated.", "decision")
    assert shop.past("README.md") == []
    assert file_view(shop.memory, "README.md", shop.memory.scope.ns)["notes"] == []
    read = {"tool_name": "Read", "tool_response": {}}
    told = [
        QuickSession(shop.folder, "one").send("PostToolUse", **read, tool_input={"file_path": str(path)})
        for path in (shop.folder / "README.md", shop.folder / "docs/README.md")
    ]
    assert ["generated" in one for one in told] == [False, True]

    shop.commit("Introduce the shop", "README.md")
    shop.learn()
    (shop.folder / "README.md").unlink()
    assert shop.past("README.md") == ["Introduce the shop"]
    assert shop.past("docs/README.md") == shop.past("guide.md") == ["Write the docs"]


def test_an_absolute_path_finds_the_file_from_anywhere(shop):
    shop.commit("Add the tax", "src/tax.py")
    shop.learn()
    assert shop.past(shop.folder / "src/tax.py") == ["Add the tax"]
    assert shop.past(shop.folder / "tax.py") == []
    elsewhere = shop.memory.scoped(home=None, project=None)
    assert len(file_view(elsewhere, str(shop.folder / "src/tax.py"))["items"]) == 1


def test_the_past_goes_on_through_renames(shop):
    shop.commit("Add the tax", "tax.py")
    git(shop.folder, "mv", "tax.py", "vat.py")
    shop.commit("Call it VAT", "vat.py")
    (shop.folder / "src").mkdir()
    git(shop.folder, "mv", "vat.py", "src/vat.py")
    shop.commit("Move it")
    shop.commit("Add another tax", "tax.py")
    shop.learn()
    assert shop.past("src/vat.py") == ["Add the tax", "Call it VAT", "Move it"]


def test_a_file_is_followed_through_a_large_move_and_back(shop):
    shop.commit("Add the last", "old/z.py")
    for number in range(60):
        (shop.folder / f"old/{number}.py").write_text(str(number))
    shop.commit("Add the rest")
    for old, new in (("old", "new"), ("new", "old")):
        git(shop.folder, "mv", old, new)
        shop.commit(f"Move to {new}")
    shop.learn()
    assert shop.past("old/z.py") == ["Add the last", "Move to new", "Move to old"]


def test_a_rename_that_was_stored_without_its_files_is_followed_after_learn(shop):
    shop.commit("Add the tax", "tax.py")
    git(shop.folder, "mv", "tax.py", "vat.py")
    moved = committed(shop.commit("Call it VAT"), "Call it VAT")
    record_session(shop.memory, "one", [moved], times.parse(shop.now, "time"))
    shop.learn()
    assert shop.past("vat.py") == ["Add the tax", "Call it VAT"]
