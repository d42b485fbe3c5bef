import pytest

from trinitas.results.budget import json_tokens


def say(server, content, role="user", session_id="s", **more):
    return server.call("store_dialog_turn", session_id=session_id, role=role, content=content, **more)


def contents(result):
    assert result["count"] == len(result["turns"])
    return [turn["content"] for turn in result["turns"]]


def test_a_conversation_is_stored_read_and_counted(server):
    first = say(
        server, "again", speaker="Ada", metadata={"big": 2**70}, createdAt="2024-01-02T03:04:05+01:00"
    )
    assert first == {
        "id": first["id"],
        "ns": "default",
        "type": "turn",
        "content": "again",
        "metadata": {"big": 2**70},
        "created_at": "2024-01-02T02:04:05Z",
        "session_id": "s",
        "role": "user",
        "speaker": "Ada",
        "by": "agent as Ada",
    }
    assert say(server, "again")["id"] != first["id"]
    last = say(server, "reply", "assistant")
    say(server, "earliest", created_at=1_000_000_000)
    say(server, "elsewhere", session_id="other")

    assert contents(server.call("retrieve_recent_context", session_id="s")) == [
        "earliest",
        "again",
        "again",
        "reply",
    ]
    assert contents(server.call("retrieve_recent_context", sessionId="s", limit="2")) == ["again", "reply"]
    assert server.read("conversation://s")["turns"][1] == first
    assert server.call("get_session_stats", session_id="s") == {
        "session_id": "s",
        "turn_count": 4,
        "roles": {"user": 3, "assistant": 1},
        "first_at": "2001-09-09T01:46:40Z",
        "last_at": last["created_at"],
        "review_count": 0,
    }
    assert server.call("get_session_stats", session_id="none")["turn_count"] == 0
    ref = {"type": "ref/resource", "uri": "conversation://{session_id}"}
    reply = server.ask("completion/complete", {"ref": ref, "argument": {"name": "session_id", "value": "o"}})
    assert reply["result"]["completion"]["values"] == ["other"]


def test_search_memory_is_literal_by_default_and_ranked_on_request(server):
    say(server, "100% ÄRGER", metadata={"topic": "billing"})
    say(server, "ärgerlich", "assistant")
    say(server, "ärger", session_id="other")

    def find(query, **more):
        return server.call("search_memory", session_id="s", query=query, **more)

    assert contents(find("Ärger")) == ["ärgerlich", "100% ÄRGER"]
    assert contents(find("%")) == contents(find("billing", mode="keyword"))[:1] == ["100% ÄRGER"]
    assert contents(find("ASSIST")) == ["ärgerlich"]
    assert contents(find("billing")) == []
    assert "hybrid" in find("billing")["hint"]


def test_long_conversations_come_in_pages_that_fit_a_host(server):
    stored = [say(server, f"{number} " + "word " * 4000)["id"] for number in range(8)]
    seen = []
    while True:
        page = server.call("retrieve_recent_context", session_id="s", offset=len(seen))
        assert json_tokens(page) <= 20_000
        seen = [turn["id"] for turn in page["turns"]] + seen
        if not page.get("truncated"):
            break
        assert f"offset {len(seen)}" in page["hint"]
    assert seen == stored


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"role": "robot"}, "role must be one of assistant, system, tool, user"),
        ({"content": " "}, "content is empty"),
        ({"session_id": ""}, "session_id is empty"),
        ({"content": "x" * 1_000_001}, "the limit is 1,000,000"),
        ({"created_at": "last Tuesday"}, "created_at is not a time"),
    ],
)
def test_a_bad_turn_is_refused_and_nothing_is_stored(server, change, message):
    assert message in server.refusal(
        "store_dialog_turn", **{"session_id": "s", "role": "user", "content": "x"} | change
    )
    assert server.call("get_session_stats", session_id="s")["turn_count"] == 0
