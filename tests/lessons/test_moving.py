"""Lessons in exports, backups, merges and a team's files."""

import json
from pathlib import Path

import pytest

from tests.lessons.talk import learnt, talk
from tests.lessons.test_commands import DRAFTS, TWICE, cli, listed
from tests.repositories import git
from trinitas import Memory
from trinitas.errors import InvalidInput
from trinitas.reasoning.distilling import Distiller

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def lesson(shop):
    id = learnt(shop, DRAFTS, *TWICE, when="finish")
    cli("lessons", "enforce", id)
    return id


def team_files():
    return [file for file in Path(".trinitas").rglob("*.*") if file.is_file()]


def team_text():
    return "".join(file.read_text() for file in team_files())


def test_an_export_gives_no_lesson_of_the_users_until_they_say_that_it_is_theirs(shop, lesson, monkeypatch):
    shop.capture("Push to main.", "rule")
    talk(shop, "unread", "never write any tests", "Done.")
    before = listed()
    cli("export", "all.json")
    assert "--mine" in cli("import", "all.json", "--db", "other.db")
    found = listed("--db", "other.db")
    assert [(one["by"], one["enforced"], one["quotations"]) for one in found] == [("agent", False, [])] * 2
    with Memory("other.db") as other:
        assert Distiller(other).calls_left() == 0
        with monkeypatch.context() as patch, pytest.raises(InvalidInput, match="Only you"):
            patch.setenv("CLAUDECODE", "1")
            cli("import", "all.json", "--db", "other.db", "--mine")
        for db in ("other.db", "fresh.db"):
            assert "--mine" not in cli("import", "all.json", "--db", db, "--mine")
            assert listed("--db", db) == before
        assert Distiller(other).calls_left() == 1


def test_an_agents_import_cannot_enforce_a_lesson_or_give_it_evidence(lesson):
    cli("export", "all.ndjson")
    cli("call", "export_import", json.dumps({"ndjson": Path("all.ndjson").read_text()}), "--db", "other.db")
    [one] = listed("--db", "other.db")
    assert (one["by"], one["enforced"], one["sessions"]) == ("agent", False, 0)


def test_a_backup_and_a_merge_keep_the_evidence(shop, lesson, tmp_path):
    [before] = listed()
    cli("backup", str(tmp_path / "kept"))
    cli("restore", str(next((tmp_path / "kept").iterdir())), "--db", "other.db")
    assert listed("--db", "other.db") == [before]
    cli("ns", "merge", shop.ns, "renamed")
    assert listed("--ns", "renamed") == [before | {"ns": "renamed"}]


def test_git_gets_only_shared_lessons_and_no_quotation(shop, lesson):
    everything = ("sync-export", "--type", "rule", "--type", "quotation")
    cli("lessons", "edit", lesson, "Open drafts, please.")
    cli(*everything)
    assert "drafts" not in team_text()
    cli("lessons", "share", lesson)
    cli("sync-export")
    cli(*everything)
    assert "Open drafts, please." in team_text()
    assert not any(word in team_text() for word in (*TWICE, "enforced"))
    cli("lessons", "share", lesson, "--off")
    cli("lessons", "edit", lesson, "Hide it from Bob.")
    cli(*everything)
    assert "Bob" not in team_text()


def test_a_teammate_gets_a_shared_lesson_as_data(lesson):
    git(".", "config", "user.name", "Ann")
    cli("lessons", "share", lesson)
    cli("sync-export")
    cli("sync-import", "--db", "other.db")
    [one] = listed("--db", "other.db")
    assert (one["when"], one["by"], one["enforced"]) == (
        "finish",
        "repository, which says it is Ann's",
        False,
    )
    with pytest.raises(InvalidInput, match="Only your own"):
        cli("lessons", "enforce", lesson, "--db", "other.db")
