import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cli.calling import use_tool
from tests.clients import run
from trinitas import InvalidInput, Memory
from trinitas.search.gathering import Effort

FILLER = "The formatter was run over every package, and the imports were sorted again afterwards. " * 4
ANSWER = "Webhooks are retried five times, because the provider drops them under load. " + "It is so. " * 20
SECOND = "Failed webhooks end up in the dead letter queue, where they stay for a week. " + "Quite so. " * 20
LONG = "\n\n".join([FILLER, ANSWER, FILLER, SECOND, FILLER])


def shown(hits):
    return [hit.content[slice(*hit.passage)].strip() for hit in hits]


def test_a_brief_hit_is_a_passage_that_memory_get_reads_on_from(start):
    server = start("--detail", "brief")
    said = {"session_id": "s", "role": "assistant", "content": LONG, "created_at": "2026-03-14 12:00"}
    turn = server.call("store_dialog_turn", **said)["id"]
    (hit,) = server.call("search", query="why are webhooks retried")["results"]
    place = LONG.index(ANSWER)
    assert hit == {
        "id": turn,
        "content": f"{ANSWER.strip()} […] {SECOND.strip()}",
        "offset": place,
        "date": "2026-03-14",
        "by": "assistant",
    }
    assert server.call("memory_get", id=turn, offset=place)["item"]["content"] == LONG[place:]
    assert server.call("recall", query="why are webhooks retried")["results"] == [hit]

    (full,) = server.call("search", query="why are webhooks retried", detail="full")["results"]
    assert (full["offset"], full["length"], full["session_id"]) == (place, len(LONG), "s")


def test_full_is_the_default_unless_a_setting_says_otherwise(memory):
    saved = memory.capture("Use pnpm.", "decision", title="Packages").id
    assert "score" in use_tool(memory, "search", {"query": "pnpm"})["results"][0]
    with Memory(detail="brief") as brief:
        (hit,) = use_tool(brief, "search", {"query": "pnpm", "ns": "*"})["results"]
        (briefed,) = use_tool(brief, "recall", {})["results"]
    assert hit == briefed | {"ns": "default"}
    assert briefed.keys() == {"id", "content", "date", "type", "title"}
    assert briefed["id"] == saved
    assert "Use pnpm." in run("search", "pnpm", env={"TRINITAS_DETAIL": "brief"}).stdout
    with pytest.raises(InvalidInput, match="detail"):
        memory.search("pnpm", detail="tiny")


def test_a_brief_reply_is_bounded_and_a_higher_limit_raises_the_bound(memory):
    for number in range(40):
        memory.create(f"needle {number} " + "plain words here " * 25)
    usual, longer = (
        use_tool(memory, "search", {"query": "needle", "detail": "brief", "limit": n}) for n in (20, 40)
    )
    assert usual["truncated"]
    assert 5000 < len(json.dumps(usual, separators=(",", ":"))) <= 6000
    assert len(longer["results"]) > 20


def test_repeated_text_is_shown_once(memory):
    for session in "abcefghij":
        memory.store_turn(
            session, "user", "Never push to  main." if session == "a" else "never push to main."
        )
    memory.store_turn("d", "user", "Do push to main, and then tell the others about it.")
    assert len(memory.search("push main")) == 10
    assert (
        len(memory.search("push main", detail="brief", limit=2))
        == len(memory.search("push main", detail="brief"))
        == 2
    )


@pytest.mark.slow
def test_a_passage_is_found_by_a_phrase_a_word_form_and_its_meaning(model, memory):
    german = "Die Datenbanksicherung läuft jede Nacht, und sie wird nicht verschlüsselt. " * 4
    memory.capture(f"{LONG}\n\n{german}")
    assert shown(memory.search('"dead letter"', detail="brief"))[0] == SECOND.strip()
    assert shown(memory.search("Sicherung", mode="keyword"))[0] == german.strip()
    assert shown(memory.search("callback delivery attempts", mode="vector"))[0] == ANSWER.strip()


def test_the_conclusion_of_an_exchange_comes_before_its_progress_remarks(memory):
    conclusion = "The cause was a clock that ran ahead, so the cache entry had expired."
    memory.store_turn("a", "user", "Why is the login test flaky?")
    for remark in ("Let me look.", "Let me read the logs.", "Let me check the cache.", "Nearly there."):
        memory.store_turn("a", "assistant", remark)
    memory.store_turn("a", "assistant", conclusion)
    found = shown(memory.search("flaky login test cache", detail="brief"))
    assert found[:2] == ["Why is the login test flaky?", conclusion]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_installer_asks_for_brief_results_and_keeps_the_user_s_choice(tmp_path):
    config = tmp_path / ".claude.json"

    def arguments():
        assert run("install", "claude").returncode == 0
        return json.loads(config.read_bytes())["mcpServers"]["trinitas"]["args"]

    assert arguments() == ["--tools", "core", "--detail", "brief"]
    config.write_text(config.read_text().replace('"brief"', '"full"'))
    assert arguments() == ["--tools", "core", "--detail", "full"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["a_1 ", "| ", "\n\n", "слово ", "用户", "x" * 300, ". "]), max_size=200))
@pytest.mark.slow
def test_a_hit_is_the_passage_that_has_the_word(memory, pieces):
    needle = f"needle{memory.stats().total}x"
    memory.create("".join(pieces) + f"\n\n{needle}\n\n" + "".join(pieces))
    assert needle in shown(memory.search(needle, detail="brief"))[0]


@pytest.mark.parametrize("effort", [Effort(), Effort(whole_scope=0)])
def test_what_a_searcher_keeps_in_ram_follows_every_change(memory, monkeypatch, effort):
    memory.engine.searcher.effort = effort

    def found():
        return {hit.id for hit in memory.search("otter", ns="default")}

    assert found() == set()
    kept, archived, moved, forgotten = (memory.create(f"otter {number}").id for number in range(4))
    expiring = memory.create("otter", expires_at=datetime.now(UTC) + timedelta(hours=1)).id
    assert len(found()) == 5
    memory.update(archived, archived=True)
    memory.update(moved, ns="elsewhere")
    memory.forget(forgotten, confirm=True)
    assert found() == {kept, expiring}
    later = time.time_ns() + 2 * 3600 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert found() == {kept}
