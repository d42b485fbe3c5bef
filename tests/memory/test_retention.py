"""Old talk and commands expire, and what was made from them stays."""

import json
import os
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.clients import run
from tests.hosts.events import Session
from tests.lessons.talk import talk
from tests.stores import traces
from tests.sync.machines.driver import Machine, settle
from trinitas import Memory, times
from trinitas.events.event import Event
from trinitas.memory.digesting import digests
from trinitas.memory.forgetting import erasing
from trinitas.sessions import recording
from trinitas.store import distilled
from trinitas.sync.machines import recording as sync_recording
from trinitas.viewer.views.files import file
from trinitas.viewer.views.sessions import session

LONG_AGO = times.now() - timedelta(days=400)
ASKED = "Lower the tax rate for books to seven percent"
LATER = "Now give electronic books their own rate"
KEPT = {"session": 1, "fix": 1, "edit": 1, "commit": 1}


def ran(status, **details):
    return {"status": status, "details": {"folders": [""]} | details}


def work(id="s", sources="a"):
    """The events of an old session that changed a file, mended a failure and made a commit."""
    steps = [
        ("user", ASKED, {}),
        ("", "Read src/tax.py", {"type": "read", "refs": ["src/tax.py"]}),
        ("", "$ make check\nFailed: no such table", ran("failed", proven=[], errors=["e1"])),
        ("", "Changed src/tax.py", {"type": "edit", "refs": ["src/tax.py"]}),
        ("", "$ make check", ran("passed", proven=[0])),
        ("", "Tax books less", {"type": "commit"}),
        ("assistant", "Books are now taxed at the reduced rate, and the checks pass again.", {}),
        ("user", "thanks, walrusq", {}),
    ]
    return [
        Event(
            f"{sources}{number}" * 16,
            role,
            text,
            times.iso(LONG_AGO + timedelta(minutes=number)),
            **{"session_id": id, "origin": "claude-code", "type": "turn" if role else "command"} | fields,
        )
        for number, (role, text, fields) in enumerate(steps)
    ]


@pytest.fixture
def memory(home):
    with Memory(use="brief", embeddings="off", turn_retention_days=90) as opened:
        yield opened


@pytest.fixture
def expired(memory):
    assert not recording.record(memory.store, work()).failures
    before = memory.page(types=["session", "fix"])
    assert memory.cleanup().removed == 6
    assert [one.content for one in memory.page(types=["session", "fix"])] == [one.content for one in before]
    return memory


def its_digests(memory):
    return [one.content for one in reversed(memory.page(types=["session"]))]


def test_what_goes_is_shown_first_and_the_work_stays(memory):
    recording.record(memory.store, work())
    due = erasing.preview_cleanup(memory.store, None)
    assert (due.types, due.sessions, due.unread_messages) == ({"turn": 3, "command": 2, "read": 1}, 1, 2)
    assert memory.cleanup().removed == sum(due.types.values())
    assert memory.stats().types == KEPT


def test_what_the_user_has_touched_stays(memory):
    texts = ["pinned", "edited", "tagged", "silenced", "linked", "plain"]
    pinned, edited, tagged, silenced, linked, _ = talk(memory, "s", *texts, at=LONG_AGO)
    memory.pin(pinned.id)
    memory.update(edited.id, content="edited again")
    memory.update(tagged.id, tags=["keep"])
    memory.archive(silenced.id)
    memory.link(memory.capture("See this.").id, linked.id, "related")
    assert memory.cleanup().removed == 1
    assert all(memory.get(one.id) for one in (pinned, edited, tagged, silenced, linked))


def test_a_session_whose_learning_was_cut_off_gets_its_digest_first(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(digests, "refresh", lambda *arguments: None)
        recording.record(memory.store, work())
    memory.cleanup()
    assert memory.stats().types == KEPT


def test_expired_events_do_not_come_back_under_any_name_unless_they_are_revived(expired):
    talk_only = [one for one in work(sources="b") if one.role]
    for events in (work(), talk_only, work("fork")):
        report = recording.record(expired.store, events)
        assert (report.added, report.forgotten) == (0, 0)
    assert expired.stats().types == KEPT
    assert recording.record(expired.store, work(), revive=True).added == 6


def test_expiry_bars_no_words_and_no_later_summary(expired):
    (said,) = talk(expired, "s", "thanks, walrusq")
    summary = replace(work(sources="c")[1], type="compaction", created_at=times.iso(times.now()))
    assert recording.record(expired.store, [summary]).added == 1
    assert expired.search("walrusq")[0].id == said.id


def test_a_resumed_session_keeps_its_earlier_digest_whatever_happens_to_the_rest(expired):
    (earlier,) = its_digests(expired)
    recording.record(expired.store, work())
    prompt, _ = talk(expired, "s", LATER, "They now have a rate of their own.")
    assert its_digests(expired) == [earlier, f"Asked: {LATER}\nOutcome: They now have a rate of their own."]
    card = session(expired, "s")
    assert card["title"] == ASKED
    assert ASKED in card["digest"]["content"]
    assert LATER in card["digest"]["content"]

    then, now = LONG_AGO + timedelta(days=1), times.now()
    assert [one.content for one in expired.timeline(until=then)] == [earlier]
    assert [one.content for one in expired.timeline(since=then, until=now)] == its_digests(expired)[1:]
    digests.rewrite(expired.store, expired.forget(prompt.id, confirm=True))
    assert its_digests(expired) == [earlier]


def test_a_long_session_gets_no_further_digest_each_time_that_some_of_it_expires(home):
    with Memory(use="brief") as memory:
        for days in (50, 40, 30):
            talk(memory, "s", f"{ASKED} by day {days}", "Done.", at=times.now() - timedelta(days))
        for days in (45, 35, 25):
            with Memory(use="brief", turn_retention_days=days) as keeping_less:
                assert keeping_less.cleanup().removed == 2
            talk(memory, "s", f"{LATER} by day {days}", "Done.")
        assert ["day 50" in one for one in its_digests(memory)] == [True, False]


def test_the_past_of_a_file_and_of_a_session_can_still_be_read(memory):
    earlier = replace(
        work(sources="d")[0], content="Explain the billing module first", created_at="2020-01-01"
    )
    recording.record(memory.store, [earlier, *work()])
    memory.pin(memory.recent_turns("s")[0].id)
    memory.cleanup()
    assert [one.type for one in memory.timeline(file="src/tax.py")] == ["edit", "fix", "session"]
    assert ASKED in memory.timeline(session_id="s")[-1].content
    past = file(memory, "src/tax.py")["items"]
    assert [one["request"] for one in past if one["type"] == "edit"] == [None]


def test_a_forgotten_note_is_erased_from_a_digest_that_has_outlived_its_turns(memory):
    id = memory.capture("The staging host is narwhalq.").id
    memory.update(id, created_at=LONG_AGO - timedelta(days=1))
    talk(memory, "s", "Deploy the shop to staging", "It now runs on narwhalq.", at=LONG_AGO, draws_on=[id])
    memory.cleanup()
    assert "narwhalq" in its_digests(memory)[0]
    memory.forget(id, confirm=True)
    assert memory.stats().total == 0


def test_forgetting_an_expired_session_takes_all_that_is_left(expired):
    expired.forget(session_id="s", confirm=True)
    recording.record(expired.store, work())
    assert expired.stats().total == 0


@pytest.mark.slow
def test_an_export_neither_brings_talk_back_nor_loses_the_seal(memory, tmp_path):
    memory.store_turn("chat", "user", "No transcript has this.", created_at=LONG_AGO)
    recording.record(memory.store, work())
    run("export", tmp_path / "before.json")
    memory.cleanup()
    run("import", tmp_path / "before.json")
    assert memory.stats().types == KEPT

    run("export", tmp_path / "after.json")
    run("import", tmp_path / "after.json", "--db", tmp_path / "other.db")
    with Memory(tmp_path / "other.db", use="brief") as other:
        talk(other, "s", LATER, "Done.")
        assert its_digests(other)[0] == its_digests(memory)[0]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_another_machine_keeps_its_talk_with_its_links_and_sends_none_back(home, tmp_path, monkeypatch):
    desktop = Machine(tmp_path / "desktop", tmp_path / "shared")
    laptop = Machine(tmp_path / "laptop", tmp_path / "shared", desktop.setup.key, turn_retention_days=90)
    with desktop.memory, laptop.memory:
        for count in (2, None):  # so that the digest is stored before most of what it quotes
            recording.record(laptop.memory.store, work()[:count])
        settle(laptop, desktop)
        before = {id: links for id, (_, links, _) in desktop.state().items()}
        monkeypatch.setattr(sync_recording, "BATCH", 1)
        laptop.memory.cleanup()
        with desktop.memory.store.write() as tx:
            distilled.mark(tx, [one.key for one in desktop.records()])
        for one in (laptop, desktop, laptop, desktop):
            one.sync()
        assert {id: links for id, (_, links, _) in desktop.state().items()} == before
        assert laptop.memory.stats().types == KEPT

        desktop.memory.pin(desktop.memory.search("walrusq")[0].id)
        desktop.sync(), laptop.sync()
        assert laptop.memory.stats().types == KEPT | {"turn": 1}


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_the_command_removes_only_when_told_to_and_the_file_shrinks(home):
    with Memory(use="brief") as memory:
        for id in "abcdefghij":
            texts = (" ".join(os.urandom(4).hex() for _ in range(1000)) for _ in range(10))
            talk(memory, id, ASKED, *texts, "walrusq", at=LONG_AGO)
            talk(memory, id, "ok", "narwhalq", "ok", "Fine.", at=LONG_AGO + timedelta(hours=1))
    size = (home / "memory.db").stat().st_size
    assert "kept for ever" in run("cleanup").stdout
    assert "160  turn" in run("cleanup", "--days", "90").stdout
    assert json.loads(run("cleanup", "--days", "90", "--json").stdout)["types"] == {"turn": 160}
    assert "Removed 160." in run("cleanup", "--days", "90", "--yes").stdout
    assert (home / "memory.db").stat().st_size < size / 3
    assert traces(home, "narwhalq") == []


@pytest.mark.slow
def test_a_briefing_clears_out_the_caches_of_checkouts_that_have_long_been_idle(project, home):
    (home / "checkouts").mkdir(parents=True)
    idle, used = home / "checkouts/idle.msgpack", home / "checkouts/used.msgpack"
    idle.touch(), used.touch()
    os.utime(idle, (LONG_AGO.timestamp(),) * 2)
    Session(project, "s").send("SessionStart", source="startup")
    assert (idle.exists(), used.exists()) == (False, True)


@pytest.mark.parametrize(
    ("type", "change", "back"),
    [
        ("commit", {"archived": True}, {"archived": False}),
        ("turn", {"archived": True}, {"archived": False}),
        ("turn", {"content": "Lower the tax rate for maps"}, {"content": ASKED}),
    ],
)
def test_a_digest_that_has_outlived_its_turns_loses_only_what_is_taken_back(memory, type, change, back):
    recording.record(memory.store, work())
    source = memory.pin(memory.page(types=[type])[-1].id)
    memory.cleanup()
    (whole,) = its_digests(memory)
    memory.update(source.id, **change)
    assert its_digests(memory) == ["\n".join(one for one in whole.splitlines() if source.content not in one)]
    memory.update(source.id, **back)
    assert its_digests(memory) == [whole]


def test_such_a_digest_gets_back_only_the_lines_of_what_is_restored(expired):
    commit, edit = (expired.archive(expired.page(types=[type])[0].id) for type in ("commit", "edit"))
    assert expired.page(types=["session"])[0].refs == []
    expired.unarchive(edit.id)
    (digest,) = expired.page(types=["session"])
    assert (commit.content in digest.content, digest.refs) == (False, edit.refs)


@pytest.mark.parametrize("change", [{"archived": True}, {"content": "It made a commit, Tax books less."}])
def test_such_a_digest_is_not_brought_back_over_the_users_own_change(expired, change):
    digest = expired.update(expired.page(types=["session"])[0].id, **change)
    expired.archive(expired.page(types=["commit"])[0].id)
    assert (its_digests(expired), expired.get(digest.id).content) == ([], digest.content)
