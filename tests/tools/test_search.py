import os

import pytest

from trinitas.results.budget import json_tokens


def test_capturing_the_same_text_gives_the_same_memory(server):
    first = server.call("capture", content="Use pnpm.")
    again = server.call("capture", content=" Use pnpm.\n")
    elsewhere = server.call("capture", content="Use pnpm.", session_key="other")
    assert (first["duplicate"], again["duplicate"], elsewhere["duplicate"]) == (False, True, False)
    assert first["id"] == again["id"] != elsewhere["id"]


def test_filters(server):
    server.call("capture", content="cache decision", type="Decision", tags="Perf,db")
    server.call("capture", content="cache note", tags=["perf"])
    server.call("capture", content="cache expired", expires_at="2020-01-01")
    server.call(
        "store_dialog_turn", session_id="s", role="user", content="cache turn", created_at="2020-06-01"
    )

    def found(**filters):
        return sorted(text.split()[1] for text in server.found("cache", filters=filters))

    assert found(type="", tags=None, date_from="") == ["decision", "note", "turn"]
    assert found(type="decision") == found(tags=["perf", "DB"]) == ["decision"]
    assert found(tags="perf") == found(dateFrom="2021-01-01") == ["decision", "note"]
    assert found(session_id="s") == found(date_to=1_600_000_000_000) == ["turn"]
    assert found(agent_id="nobody") == []


@pytest.mark.skipif(os.name != "posix", reason="needs TZ")
def test_days_are_local_and_date_to_includes_its_day(start):
    server = start(env={"TZ": "Asia/Tokyo"})
    turn = server.call(
        "store_dialog_turn", session_id="s", role="user", content="late", created_at="2026-03-14 00:30"
    )
    assert turn["created_at"] == "2026-03-13T15:30:00Z"
    assert server.found("late", filters={"date_from": "2026-03-14", "date_to": "2026-03-14"}) == ["late"]
    assert server.found("late", filters={"date_to": "2026-03-13"}) == []


def test_broken_characters_cost_only_themselves(start):
    server = start(env={"LC_ALL": "C"})
    server.call("capture", content="Привет \ud83d and\0after", tags=["a\ud83d", "b\0c"])
    (hit,) = server.call("search", query="after\0 \ud83d", filters={"tags": ["b\0c"]})["results"]
    assert (hit["content"], hit["tags"]) == ("Привет \ufffd and\0after", ["a\ufffd", "b\0c"])


@pytest.mark.parametrize("filler", ["plain words here ", "x[i]={0:1};", "用户身份验证"])
@pytest.mark.slow
def test_results_stay_within_their_budget(server, filler):
    for number in range(60):
        server.call(
            "capture", content=f"needle {number} " + filler * 60, metadata={"bulk": "z" * 9000 * (number % 2)}
        )
    found = server.call("search", query="needle", limit=100)
    assert found["truncated"]
    assert "did not fit" in found["hint"]
    assert 5000 < json_tokens(found) <= 8000
