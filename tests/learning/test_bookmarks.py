"""`learn` passes over what it has whole, and ends as if it had read everything."""

import pytest

from tests.learning.test_learn import past_session
from tests.remote.test_commands import cli, data
from tests.repositories import repository
from trinitas import Memory
from trinitas.learning import bookmarks, history
from trinitas.privacy.markers import MARKER
from trinitas.sessions import recording

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "shop"))
    return folder


@pytest.fixture
def one(tmp_path, shop):
    session = past_session(tmp_path, shop, "one", "Port the refunds")
    session.use("Edit", "Saved.", file_path=str(shop / "refunds.py"))
    session.say("assistant", "They are ported.", cwd=str(shop))
    return session


@pytest.fixture
def read(monkeypatch):
    """The sessions whose transcripts are read whole."""
    names, items = [], history.items
    monkeypatch.setattr(history, "items", lambda one: names.append(one.source.path.stem) or items(one))
    return names


def test_only_what_has_changed_is_read_and_the_report_is_the_same(tmp_path, shop, one, read, monkeypatch):
    two = past_session(tmp_path, shop, "two", "Tidy the cart")
    data("learn")
    read.clear()
    passed_over = data("learn")
    assert read == []
    monkeypatch.setattr(bookmarks, "__version__", "99")
    assert data("learn") == passed_over
    assert read == ["one", "two"]
    two.say("assistant", "It is tidy.", cwd=str(shop))
    assert data("learn")["added"] == {"turn": 1}
    assert read == ["one", "two", "two"]


@pytest.mark.parametrize("option", ["--db", "--ns"])
def test_another_store_or_namespace_gets_it_too(tmp_path, one, option):
    data("learn")
    assert data("learn", option, tmp_path / "other.db" if option == "--db" else "other")["added"]["turn"] == 2


def test_a_restored_store_gets_it_again(tmp_path, one):
    cli("remember", "From before")
    cli("backup", tmp_path / "backup")
    data("learn")
    cli("restore", *(tmp_path / "backup").iterdir())
    assert data("learn")["added"]["turn"] == 2


def test_what_is_forgotten_is_reported_until_it_is_revived(one):
    data("learn")
    cli("forget", "--session", "one", "--yes")
    assert [data("learn")["left_out"] for _ in range(2)] == [3, 3]
    cli("import", one.transcript, "--revive")
    assert data("learn")["left_out"] == 0


def test_what_a_setting_left_out_comes_once_it_is_changed(one, monkeypatch):
    monkeypatch.setenv("TRINITAS_CAPTURE", "talk")
    data("learn")
    monkeypatch.setenv("TRINITAS_CAPTURE", "all")
    assert data("learn")["added"] == {"edit": 1}


def test_what_a_marker_left_out_comes_once_it_is_gone(shop, one):
    (shop / "vault").mkdir()
    (shop / "vault" / MARKER).touch()
    one.say("user", "Open the safe", cwd=str(shop / "vault"))
    assert data("learn")["left_out"] == 1
    (shop / "vault" / MARKER).unlink()
    assert data("learn")["added"] == {"turn": 1}


def test_a_new_summary_stays_out_if_a_marker_has_come_over_what_it_may_quote(tmp_path, shop, one):
    (shop / "vault").mkdir()
    one.say("user", "Open the safe", cwd=str(shop / "vault"))
    data("learn")
    (shop / "vault" / MARKER).touch()
    fork = past_session(tmp_path, shop, "fork", "")
    fork.say("user", "So far we have opened the safe.", cwd=str(shop), isCompactSummary=True)
    assert data("learn")["added"] == {}
    (shop / "vault" / MARKER).unlink()
    assert data("learn")["added"] == {"compaction": 1}


def test_a_secret_is_masked_in_a_second_file_of_its_session(tmp_path, shop, one):
    one.say("user", "Use password=hunter2-blue", cwd=str(shop))
    data("learn")
    second = past_session(tmp_path, shop, "resumed", "")
    second.say("assistant", "I typed hunter2-blue there.", cwd=str(shop), sessionId="one")
    assert data("learn")["added"] == {"turn": 1}
    with Memory() as memory:
        assert "hunter2" not in str([found.content for found in memory.page()])


def test_an_unreadable_line_is_reported_each_time(one):
    with one.transcript.open("a") as file:
        file.write("{broken\n")
    assert [len(data("learn")["failures"]) for _ in range(2)] == [1, 1]


def test_a_dry_or_interrupted_run_leaves_no_bookmark(one, read, monkeypatch):
    data("learn", "--dry-run")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(recording.digests, "refresh", lambda *_: 1 / 0)
        data("learn")
    data("learn")
    assert read == ["one"] * 3
