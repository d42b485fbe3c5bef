"""Writes from one connection take effect in order, whatever is cancelled."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.clients import request, tool_call
from tests.network import eventually
from tests.transports.helpers import cancellation

# A real server in which a turn that says "slow" is stored only once the file `go` is there.
GATED = """
import pathlib, time
import protocol.features, trinitas.cli

def call_tool(registry, call, params):
    if params["arguments"].get("content") == "slow":
        pathlib.Path("begun").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.01)
    return protocol.features.call_tool(registry, call, params)

protocol.features.HANDLERS["tools/call"] = call_tool
trinitas.cli.serve_main()
"""
COMMAND = (sys.executable, "-c", GATED)


def turn(id, content):
    return tool_call("store_dialog_turn", id, session_id="s", role="user", content=content)


def turns(client):
    reply = client.call("retrieve_recent_context", session_id="s")
    return [turn["content"] for turn in reply["turns"]]


@pytest.mark.parametrize("transport", ["stdio", "tcp", "ws", "sse"])
def test_a_cancelled_write_lets_no_later_one_overtake(start, listen, transport):
    client = start(command=COMMAND) if transport == "stdio" else listen(command=COMMAND).connect(transport)
    client.send(turn(1, "slow"))
    eventually(Path("begun").exists)
    for message in (turn(2, "never begun"), cancellation(2), cancellation(1), turn(3, "last")):
        client.send(message)
    assert turns(client) == []  # a read waits only briefly
    Path("go").touch()
    assert client.receive()["id"] == 3
    assert turns(client) == ["slow", "last"]


def test_a_write_does_not_overtake_the_batch_before_it(server):
    messages = [[turn(1, "one"), turn(2, "two")], turn(3, "three"), [turn(4, "four")], turn(5, "five")]
    server.send_bytes("\n".join(map(json.dumps, messages)).encode())
    for _ in messages:
        server.receive()
    assert turns(server) == ["one", "two", "three", "four", "five"]


@pytest.mark.parametrize("shares", ["session", "connection"])
def test_on_http_the_order_holds_in_a_session_and_on_a_connection(listen, shares):
    site = listen(command=COMMAND)
    first, second, reader = site.web(), site.web(), site.connect("tcp")
    session = {"mcp-session-id": first.post("/mcp", json=request("initialize")).headers["mcp-session-id"]}
    with ThreadPoolExecutor() as pool:
        try:
            slow = pool.submit(first.post, "/mcp", json=turn(1, "slow"), headers=session)
            eventually(Path("begun").exists)
            second.post("/mcp", json=cancellation(1), headers=session)
            assert slow.result().status_code == 202
            web, headers = (second, session) if shares == "session" else (first, {})
            last = pool.submit(web.post, "/mcp", json=turn(2, "last"), headers=headers)
            with pytest.raises(TimeoutError):
                last.result(0.5)
        finally:
            Path("go").touch()
    assert turns(reader) == ["slow", "last"]
