import contextlib
import random

import apsw
import pytest

from tests.network import eventually
from tests.races import before_next_write
from tests.stores import traces
from trinitas import Memory, NotFound


@pytest.fixture(autouse=True)
def no_daily_backup(home, monkeypatch):
    monkeypatch.setenv("TRINITAS_BACKUPS", "0")


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_nothing_of_a_forgotten_memory_is_left_in_any_byte(model, server, home):
    words = ["zanzibq", "quokkz", "xylophq", "wombatz", "narwhq"]
    keep = server.call("capture", content="An unrelated fact.")["id"]
    id = server.call(
        "capture", content=f"First {words[0]}.", title=words[1], tags=[words[2]], metadata={"a": words[3]}
    )["id"]
    server.call("memory_update", id=id, content=f"Second {words[4]}. " * 500)
    server.call("memory_summarize", id=server.call("memory_merge", source_ids=[id, keep])["id"])
    assert server.found(words[4])
    assert traces(home, *words) == words

    preview = server.call("forget", id=id)
    assert (preview["removed"], preview["matched"]) == (0, 3)
    assert server.found(words[4])
    assert server.call("forget", id=id, confirm=True) == {"removed": 3, "erased": True}
    assert traces(home, *words) == []
    assert server.found(words[4]) == []
    assert server.found("unrelated fact") == ["An unrelated fact."]
    assert not server.call("capture", content=f"First {words[0]}.")["duplicate"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_nothing_is_left_after_pages_have_split_and_moved(memory, home):
    chance = random.Random(0)
    ids = {}
    for _ in range(1200):
        word = "".join(chance.choices("bcdfghjkmnpqvwxz", k=12))
        ids[word] = memory.create(
            f"{word} " + "filler " * chance.randrange(60), tags=[word], agent_id=word
        ).id
        if chance.random() < 0.5:
            edited = chance.choice(list(ids))
            memory.update(ids[edited], content=f"{edited} " + "more " * chance.randrange(200))
    doomed = chance.sample(sorted(ids), 500)
    for word in doomed:
        memory.update(ids[word], type="doomed")
    assert memory.forget(type="doomed", confirm=True).erased
    assert traces(home, *(word[2:] for word in doomed)) == []


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_reader_delays_the_last_step_but_no_writer(server, home):
    id = server.call("capture", content="zanzibq")["id"]
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM memories").fetchall()
        outcome = server.call("forget", id=id, confirm=True)
        assert "is reading" in outcome.pop("obstacle")
        assert outcome == {"removed": 1, "erased": False}
        assert server.call("capture", content="writes go on")["id"]
        assert traces(home, "zanzibq")
    eventually(lambda: not traces(home, "zanzibq"))


@pytest.mark.slow
def test_filters_keep_to_the_project_and_to_local_days(start):
    server = start("--ns", "shop", env={"TZ": "JST-9"})
    for ns in ("shop", "global", "blog"):
        server.call("capture", content="tagged", tags=["old"], ns=ns)
    server.call(
        "store_dialog_turn", session_id="s", role="user", content="late", created_at="2026-03-14T00:30"
    )

    def matched(**filter):
        return server.call("forget", filter=filter)["matched"]

    assert (
        matched(tags=["old"]),
        matched(tags=["old"], ns="*"),
        matched(ns="blog"),
        matched(session_id="s"),
    ) == (1, 3, 1, 1)
    assert (matched(date_before="2026-03-14"), matched(date_before="2026-03-15")) == (0, 1)


@pytest.mark.parametrize(
    "filter", [None, {}, {"ns": "*"}, {"type": "", "tags": [], "date_before": None}, {"tags": [" "]}]
)
@pytest.mark.slow
def test_an_empty_filter_is_refused(server, filter):
    server.call("capture", content="precious")
    assert "Give either id" in server.refusal("forget", filter=filter, confirm=True)
    assert server.found("precious")


def test_old_turns_go_when_a_retention_is_set(memory):
    old, pinned = (
        memory.store_turn("s", "user", text, created_at="2020-01-01") for text in ("old", "pinned")
    )
    memory.pin(pinned.id)
    memory.store_turn("s", "user", "new")
    assert memory.cleanup().removed == 0
    assert memory.get(old.id).content == old.content
    with Memory(turn_retention_days=30):
        eventually(lambda: [turn.content for turn in memory.recent_turns("s")] == ["pinned", "new"])


@pytest.mark.slow
def test_a_handoff_s_earlier_states_go_with_it_and_superseded_facts_are_named(start, home):
    server = start("--ns", "clientblorp")
    for progress in ("zanzibq", "zanzibq again"):
        handoff = server.call("handoff", task="T", status="blocked", progress=progress)["id"]
    assert server.call("forget", id=handoff, confirm=True)["removed"] == 2
    assert traces(home, "zanzibq", "clientblorp") == []

    old = server.call("capture", content="old")["id"]
    outcome = server.call(
        "forget", id=server.call("capture", content="new", supersedes=old)["id"], confirm=True
    )
    assert (outcome["removed"], [one["id"] for one in outcome["earlier"]]) == (1, [old])
    assert 'ns "*"' in server.call("forget", filter={"tags": ["none"]})["hint"]


@pytest.mark.parametrize("erase", [Memory.cleanup, lambda memory: memory.forget(tags=["old"], confirm=True)])
def test_a_memory_that_is_rescued_after_it_was_selected_stays(home, erase):
    with Memory(use="brief") as memory, Memory(use="brief") as other:
        rescued, _ = (memory.create(text, tags=["old"], expires_at="2001-01-01").id for text in "ab")
        before_next_write(memory.store, lambda: other.update(rescued, tags=[], expires_at=None, pinned=True))
        assert erase(memory).removed == 1
        assert memory.get(rescued).pinned


def test_a_summary_does_not_outlive_a_source_that_is_forgotten_at_the_same_time(home):
    with Memory(use="brief") as memory, Memory(use="brief") as other:
        first, second = (memory.capture(f"The walrusq is {state}.").id for state in ("ill", "well"))
        before_next_write(memory.store, lambda: other.summarize(first))
        assert memory.forget(first, confirm=True).removed == 2

        before_next_write(other.store, lambda: memory.forget(second, confirm=True))
        with pytest.raises(NotFound):
            other.summarize(second)
        assert traces(home, "walrusq") == []
