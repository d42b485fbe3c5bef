"""The log is read alike, however git is set up and however the project was cloned."""

import pytest

from tests.repositories import git
from trinitas import Memory
from trinitas.learning.learner import Learner


@pytest.fixture
def shop(tmp_path):
    git(tmp_path, "init", "-b", "main", "shop")
    for name, message in (("AGENTS.md", "Open the café"), ("tax.py", "Add the tax"), ("a.py", "Add more")):
        (tmp_path / "shop" / name).write_text("Tag every release with the sprint number.\n")
        git(tmp_path / "shop", "add", name)
        git(tmp_path / "shop", "commit", "-m", message)
    git(tmp_path / "shop", "config", "uploadpack.allowFilter", "true")
    return tmp_path / "shop"


def learnt(folder, monkeypatch):
    """The files of each commit, by its message. The instruction file must have been read too."""
    monkeypatch.chdir(folder)
    with Memory() as memory:
        assert not Learner(memory.store, dry_run=False, progress=lambda left: None).run(folder).failures
        assert memory.page(types=["instruction"])
        return {one.content: list(one.refs) for one in memory.page(types=["commit"])}


def test_settings_for_the_log_change_nothing(shop, monkeypatch):
    git(shop, "config", "i18n.logOutputEncoding", "ISO-8859-1")
    git(shop, "config", "log.showRoot", "false")
    assert learnt(shop, monkeypatch)["Open the café"] == ["AGENTS.md"]


def test_a_shallow_clones_first_commit_is_not_given_every_file(shop, monkeypatch):
    git(shop.parent, "clone", "--depth=2", shop.as_uri(), "clone")
    assert learnt(shop.parent / "clone", monkeypatch) == {"Add the tax": [], "Add more": ["a.py"]}


def test_a_clone_without_old_trees_gives_its_messages_and_files(shop, monkeypatch):
    git(shop.parent, "clone", "--filter=tree:0", shop.as_uri(), "clone")
    assert learnt(shop.parent / "clone", monkeypatch).keys() == {"Open the café", "Add the tax", "Add more"}
