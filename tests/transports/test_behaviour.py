"""One suite, over every transport."""

import queue

import pytest

from tests.clients import STATELESS, request, tool_call
from tests.network import TRANSPORTS
from trinitas import Memory


@pytest.fixture(params=["stdio", *TRANSPORTS])
def client(request, start, listen):
    return start() if request.param == "stdio" else listen().connect(request.param)


def add_turn(session_id):
    with Memory() as elsewhere:
        elsewhere.store_turn(session_id, "user", "from another process")


def test_a_whole_conversation(client):
    assert client.call("ping_mcp")["ns"] == "default"
    assert client.ask("server/discover", {"_meta": STATELESS})["result"]["resultType"] == "complete"
    assert (
        client.ask("initialize", {"protocolVersion": "2025-03-26"})["result"]["protocolVersion"]
        == "2025-03-26"
    )
    client.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert client.ask("tools/list")["result"]["tools"]

    text = "Grüße \u2028 用户\r\ndata: x\n\n" + "long " * 100_000
    client.call("store_dialog_turn", session_id="a/b c", role="user", content=text)
    assert text.startswith(client.read("conversation://a%2Fb%20c")["turns"][0]["content"])
    assert client.found("用户")[0].startswith(text[:30])
    assert "content is empty" in client.refusal("capture", content="")
    assert client.ask("nope")["error"]["code"] == -32601

    client.send_bytes(b"{broken")
    assert client.receive()["error"]["code"] == -32700
    client.send([request("ping", id=0), request("ping", id="b")])
    assert [reply["id"] for reply in client.receive()] == [0, "b"]

    for number in range(100):  # more than may be in flight
        client.send(tool_call("store_dialog_turn", number, session_id="s", role="user", content=str(number)))
    assert {client.receive()["id"] for _ in range(100)} == set(range(100))
    turns = client.call("retrieve_recent_context", session_id="s", limit=100)["turns"]
    assert [turn["content"] for turn in turns] == [str(number) for number in range(100)]


def test_subscribers_of_both_eras_hear_of_another_process_s_turns(client):
    client.ask("initialize")
    assert client.ask("resources/subscribe", {"uri": "conversation://old"})["result"] == {}
    wanted = {"resourceSubscriptions": ["conversation://new", "no://such"], "toolsListChanged": True}
    client.send(request("subscriptions/listen", {"notifications": wanted, "_meta": STATELESS}, id="listener"))
    tag = {"_meta": {"io.modelcontextprotocol/subscriptionId": "listener"}}
    assert (
        client.receive()["params"]
        == {"notifications": {"resourceSubscriptions": ["conversation://new"]}} | tag
    )

    add_turn("old")
    assert client.receive()["params"] == {"uri": "conversation://old"}
    client.ask("resources/unsubscribe", {"uri": "conversation://old"})
    add_turn("old")
    add_turn("unwatched")
    add_turn("new")
    assert client.receive()["params"] == {"uri": "conversation://new"} | tag
    with pytest.raises(queue.Empty):
        client.receive(timeout=0.4)
