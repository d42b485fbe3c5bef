"""Two servers on one store, each with a data folder of its own, which take a client's requests in turn."""

import contextlib
import itertools
import json
import os

import apsw
import pytest

from tests.clients import request, run, tool_call
from tests.network import HttpClient, event_data, eventually
from trinitas import Memory, times
from trinitas.access import jobs, stored_audit
from trinitas.scheduler import Job
from trinitas.store import audit_lines, migrations

pytestmark = pytest.mark.slow


@pytest.fixture
def replicas(listen, provider, tmp_path, monkeypatch):
    if "TRINITAS_DB" not in os.environ:  # scripts/suite postgres has set it
        monkeypatch.setenv("TRINITAS_DB", str(tmp_path / "team.db"))
    monkeypatch.setenv("TRINITAS_REPLICA", "on")
    settings = provider.settings(metrics="public")
    return listen(env=settings), listen(env=settings | {"TRINITAS_HOME": str(tmp_path / "second")})


@contextlib.contextmanager
def database_away(path):
    """While its format is unknown, every transaction fails, as it would with no connection."""
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        connection.set_busy_timeout(30_000)
        connection.pragma("user_version", 99)
        yield
        connection.pragma("user_version", migrations.current_format())


def audit():
    return [json.loads(line) for line in run("audit").stdout.splitlines()]


def test_sessions_tokens_and_the_audit_log_are_shared(replicas, provider, tmp_path):
    first, second = replicas
    in_turn = itertools.cycle([site.web(provider.token()) for site in replicas])
    hello = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "editor"}}
    opened = next(in_turn).post("/mcp", json=request("initialize", hello))
    session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}

    def post(message):
        return next(in_turn).post("/mcp", json=message, headers=session)

    for _ in replicas:  # only the revision of the handshake reports bad arguments so
        assert post(tool_call("capture")).json()["error"]["code"] == -32602
    with next(in_turn).stream("GET", "/mcp", headers=session) as stream:
        uris = ("conversation://s", "nothing://", "conversation://" + "s" * 3000)
        replies = post(
            [request("resources/subscribe", {"uri": uri}, id) for id, uri in enumerate(uris)]
        ).json()
        assert ["result" in reply for reply in replies] == [True, False, False]
        listener = HttpClient(None, None)
        listener.listen_to(event_data(stream.iter_lines()))
        turn = tool_call("store_dialog_turn", session_id="s", role="user", content="hello")
        eventually(lambda: post(turn).is_success and not listener.inbox.empty())
        assert listener.receive()["params"] == {"uri": "conversation://s"}
        assert second.web(first.token).post("/mcp", json=request("ping"), headers=session).status_code == 404
        assert next(in_turn).delete("/mcp", headers=session).status_code == 200
        eventually(listener.ended.is_set)
    assert [post(request("ping")).status_code for _ in replicas] == [404, 404]

    assert "another replica" in run("token", env={"TRINITAS_HOME": str(tmp_path / "second")}).stderr
    rotated = run("token", "rotate").stdout.strip()
    assert second.web(first.token).post("/mcp", json=request("ping")).status_code == 401
    assert second.connect("ws", rotated).call("ping_mcp")["ok"]
    assert run("token", "list").stdout == ""
    assert run("token", "revoke", "owner").returncode == 1

    assert [site.close() for site in replicas] == [0, 0]
    lines = audit()
    assert lines[0]["caller"] == {"transport": "http", "client": "editor", "person": "ann", "subject": "ann"}
    assert [line["tool"] for line in lines[:2] + lines[-1:]] == ["capture", "capture", "ping_mcp"]
    assert list(tmp_path.glob("*/audit.jsonl")) == []


@pytest.mark.sqlite_only
def test_without_the_database_callers_get_503_and_service_resumes(replicas, provider, tmp_path):
    site = replicas[0]
    tokens = (site.token, run("token", "create", "ci").stdout.strip(), provider.token())
    connected = site.connect("ws", tokens[1])
    connected.ask("resources/subscribe", {"uri": "conversation://s"})

    def statuses():
        search = tool_call("search", query="x")
        return {one.web(token).post("/mcp", json=search).status_code for one in replicas for token in tokens}

    with database_away(tmp_path / "team.db"):
        assert statuses() == {503}
        refused = site.web(tokens[2]).post("/mcp", json=request("initialize"))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
        assert str(tmp_path) not in refused.text
        assert connected.ask("tools/call", {"name": "recall"})["error"]["code"] == 503
        assert site.connect("tcp", tokens[1]).receive()["error"]["code"] == 503
        assert [site.web("").get(path).status_code for path in ("/ready", "/health")] == [503, 200]
        assert "trinitas_database_up 0.0" in site.web("").get("/metrics").text
        eventually(lambda: "Audit lines are waiting" in site.log())
    assert statuses() == {200}
    assert site.web("").get("/ready").status_code == 200
    connected.call("store_dialog_turn", session_id="s", role="user", content="back again")
    notification = connected.notifications[0] if connected.notifications else connected.receive()
    assert notification["params"] == {"uri": "conversation://s"}
    eventually(lambda: ("recall", "error") in [(line["tool"], line["outcome"]) for line in audit()])
    assert "Unexpected" not in site.log()


def test_old_audit_lines_go_and_the_rest_come_back_in_order(monkeypatch):
    monkeypatch.setattr(audit_lines, "PAGE", 2)
    now = times.now_ms()
    with Memory() as memory, memory.store.write() as tx:
        audit_lines.add(tx, [(now + 1, "d"), (now, "a"), (now, "b"), (now, "c"), *[(1000, "old")] * 3])
    with Memory(replica=True) as memory:
        memory.store.run_in_background(Job(jobs.remove_old_sessions_and_lines, memory.store))
        eventually(lambda: list(stored_audit.lines_since(memory.store, 0)) == ["a", "b", "c", "d"])
