"""What a learnt file makes private leaves the automatic backups, and no restore brings it back."""

from pathlib import Path

import pytest

from tests.clients import run
from tests.code.shop import Shop
from tests.hosts.events import Session
from tests.stores import everything, traces
from trinitas import Memory
from trinitas.backups import archive, jobs
from trinitas.learning.learner import Learner
from trinitas.settings import Settings

pytestmark = [pytest.mark.sqlite_only, pytest.mark.slow]
PRIVATE = "<private>zanzibar</private>"
NOTE = "../.claude/projects/shop/memory/host.md"


@pytest.fixture
def learn(home, tmp_path, monkeypatch):
    """A function that writes a file and learns it, as one run of the command does."""
    shop = Shop(tmp_path / "shop")
    monkeypatch.chdir(shop.folder)
    notes = (shop.folder / NOTE).resolve().parent
    notes.mkdir(parents=True)
    session = Session(shop.folder, "past")  # notes are found beside a transcript
    session.transcript = notes.with_name("past.jsonl")
    session.say("user", "Hello", cwd=str(shop.folder))

    def write_and_learn(text, file="AGENTS.md", **options):
        shop.write({file: text})
        with Memory(**options) as memory:
            Learner(memory.store, dry_run=False, progress=lambda left: None).run(shop.folder)

    return write_and_learn


@pytest.mark.parametrize(
    ("file", "public", "private"),
    [
        ("AGENTS.md", "## Hosts\n\nStaging is zanzibar.", f"## Hosts\n\nStaging is {PRIVATE}."),
        ("AGENTS.md", "## Hosts\n\nUse zanzibar.", "<private>\n## Hosts\n\nUse zanzibar.\n</private>"),
        (NOTE, *(f"---\ndescription: On {word}\n---\nStaging is slow." for word in ("zanzibar", PRIVATE))),
    ],
)
@pytest.mark.parametrize("revive", [False, True])
def test_it_leaves_the_automatic_backups_and_no_restore_returns_it(
    learn, home, tmp_path, file, public, private, revive
):
    learn(public, file)
    archive.keep_daily(Settings.load())
    learn(f"{public} Ask Ada.", file)
    own, _ = archive.back_up(Settings.load(), tmp_path / "disk")
    learn(private, file)
    assert traces(home, "zanzibar") == []
    assert traces(own, "zanzibar")
    archive.restore(Settings.load(), own, revive=revive)
    assert traces(home, "zanzibar") == []
    with Memory() as memory:
        assert memory.purge_backups().purged == [str(own)]
        assert bool(memory.search("staging")) == ("Staging" in private)  # the rest is read again
    assert traces(own, "zanzibar") == []


def test_the_command_learn_purges_before_it_ends(learn, home):
    learn("Staging is zanzibar.")
    archive.keep_daily(Settings.load())
    Path("AGENTS.md").write_text(f"Staging is {PRIVATE}.")
    assert run("learn").returncode == 0
    assert traces(home, "zanzibar") == []


def test_a_server_purges_what_a_hook_has_erased(learn, home):
    learn("Staging is zanzibar.")
    archive.keep_daily(Settings.load())
    learn(f"Staging is {PRIVATE}.", use="brief")
    with Memory(use="serving") as memory:
        pauses = jobs.purge_large_backups(memory)
        while not next(pauses):
            pass
    assert traces(home / "backups", "zanzibar") == []


def test_what_is_made_public_again_stays_in_later_backups(learn):
    for word in ("zanzibar", PRIVATE, "zanzibar"):
        learn(f"Staging is {word}.")
    folder, _ = archive.back_up(Settings.load())
    assert archive.restore(Settings.load(), folder).kept_out == 0
    assert "Staging is zanzibar." in everything()
