import json
import os
import re
import shutil
import socket
import subprocess
import time

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from protocol import limits
from tests.clients import PROGRAMS, STATELESS, request, run, tool_call
from tests.network import eventually

PING = b'{"jsonrpc":"2.0","id":1,"method":"ping"}'


@pytest.fixture
def site(listen):
    return listen()


def head(site, *lines):
    return "\r\n".join(
        ["POST /mcp HTTP/1.1", "Host: localhost", f"Authorization: Bearer {site.token}", *lines, "", ""]
    ).encode()


@pytest.mark.skipif(os.name != "posix" or not shutil.which("curl"), reason="needs a shell and curl")
def test_the_printed_curl_line_works_and_the_log_holds_no_token(site):
    line = re.search(r"curl .*", site.log())[0]
    path = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    assert b'"ok":true' in subprocess.check_output(
        line + " -sS -H Accept:", shell=True, env=os.environ | path
    )
    with connect(f"{site.url('ws')}?token={site.token}", subprotocols=["other", "mcp"]) as websocket:
        assert websocket.subprotocol == "mcp"
    assert site.token not in site.log()


def test_routes(site):
    web = site.web()
    for path in ("/mcp", "/mcp/", "/rpc", "/", "/anything?x=1"):
        assert web.post(path, content=PING).json()["result"] == {}
    assert web.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    assert web.post("/mcp", content=b"").status_code == 400
    assert (refused := web.post("/sse", content=PING)).status_code == 405
    assert "/mcp" in refused.text
    assert [web.request(method, "/mcp").status_code for method in ("GET", "DELETE", "PUT")] == [405] * 3
    assert (web.get("/ws").status_code, web.post("/messages?session_id=x", content=PING).status_code) == (
        426,
        404,
    )
    assert "data: {" in web.post("/mcp", content=PING, headers={"Accept": "text/event-stream"}).text


@pytest.mark.parametrize(
    ("method", "params", "headers", "status", "code"),
    [
        ("nope", {}, {}, 404, -32601),
        ("tools/list", {}, {"Mcp-Method": "other"}, 400, -32020),
        ("tools/list", {"_meta": {}}, {}, 400, -32602),
        ("tools/call", {"name": "nope"}, {"Mcp-Name": "=?base64?bm9wZQ==?="}, 200, -32602),
    ],
)
def test_stateless_errors_have_their_statuses(site, method, params, headers, status, code):
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method} | headers
    response = site.web().post("/mcp", json=request(method, {"_meta": STATELESS} | params), headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_sessions_end_when_deleted_or_idle(listen):
    web = listen(env={"TRINITAS_SESSION_TIMEOUT": "1"}).web()
    deleted, idle = (
        {"Mcp-Session-Id": web.post("/", json=request("initialize")).headers["mcp-session-id"]} for _ in "ab"
    )
    assert web.delete("/mcp", headers=deleted).status_code == 200
    assert [web.post("/mcp", content=PING, headers=session).status_code for session in (deleted, idle)] == [
        404,
        200,
    ]
    time.sleep(1.1)
    assert web.post("/mcp", content=PING, headers=idle).status_code == 404


def test_one_connection_takes_continue_chunks_and_pipelining(site):
    connection = site.socket()
    connection.sendall(head(site, "Expect: 100-continue", "Transfer-Encoding: chunked"))
    assert connection.recv(1000).startswith(b"HTTP/1.1 100")
    connection.sendall(b"8\r\n%b\r\n20\r\n%b\r\n0\r\n\r\n" % (PING[:8], PING[8:]))
    connection.sendall(
        head(site, "Content-Length: 40") + PING + head(site, "Content-Length: 40", "Connection: close") + PING
    )
    assert connection.makefile("rb").read().count(b'"result":{}') == 3


def test_limits_are_named(site):
    def answer(data):
        (connection := site.socket()).sendall(data)
        return connection.makefile("rb").read()

    assert re.match(rb"HTTP/1.1 413.*16 MiB", answer(head(site, f"Content-Length: {2**24 + 1}")), re.DOTALL)
    for size in (66_000, 500_000):
        assert re.match(rb"HTTP/1.1 431.*64 KiB", answer(head(site, "X: " + "x" * size)), re.DOTALL)
    assert answer(b"\x16\x03 nonsense\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert site.web().post("/mcp", content=(b" " * 2**20 for _ in range(17))).status_code == 413

    websocket = site.connect("ws")
    with pytest.raises(ConnectionClosed, match=f"1009.*{limits.MESSAGE_BYTES}"):
        websocket.socket.send(" " * (limits.MESSAGE_BYTES + 1))
        eventually(lambda: websocket.socket.close_code)
        websocket.socket.send("")
    assert "Unexpected" not in site.log()


def test_origin_and_host_are_checked_on_every_route(listen):
    site = listen("--allow-origin", "https://app.example", "--allow-host", "memory.example")
    foreign = [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost.evil.example"},
    ]
    for headers in [*foreign, {"Host": "evil.example"}]:
        web = site.web(**headers)
        responses = [web.post("/mcp", content=PING), web.get("/sse"), web.options("/mcp"), web.get("/ws")]
        assert {response.status_code for response in responses} == {403}
        assert not any("access-control-allow-origin" in response.headers for response in responses)
    for transport in ("ws", "ws-port"):
        with pytest.raises(InvalidStatus, match="403"):
            site.connect(transport, Origin="https://evil.example")

    local = site.web(Origin="http://localhost:3000", Host="memory.example:8787").post("/mcp", content=PING)
    assert local.status_code == 200
    assert "access-control-allow-origin" not in local.headers
    asking = {"Origin": "https://app.example", "Access-Control-Request-Headers": "authorization"}
    preflight = site.web("", **asking).options("/mcp").headers
    assert preflight["access-control-allow-origin"] == "https://app.example"
    assert preflight["access-control-allow-headers"] == "authorization"


@pytest.mark.sqlite_only
def test_ready_checks_the_database(listen, home):
    web = listen(env={"TRINITAS_READY_PATH": "readyz"}).web("")
    assert web.get("/health").json() == web.get("/readyz").json() == {"status": "ok"}
    if os.name == "posix":  # Windows does not let an open file be moved
        (home / "memory.db").rename(home / "moved.db")
        assert (web.get("/health").status_code, web.get("/readyz").status_code) == (200, 503)


def test_addresses(listen):
    first, second = listen("--http"), listen("--transport", "streamable-http", "--host", "localhost")
    ports = [httpx.URL(site.url("http")).port for site in (first, second)]
    assert 8787 <= ports[0] < ports[1]
    assert second.connect().call("ping_mcp")["ok"]
    for spelling in (ports[0], f"127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[0]}/mcp"):
        taken = run("serve", "--http", spelling)
        assert taken.returncode == 1
        assert f"Cannot listen on 127.0.0.1:{ports[0]}" in taken.stderr
    assert run("serve", "--tcp", "nowhere").returncode == run("serve", "--ws", "99999").returncode == 2


def test_stdio_and_the_network_from_one_process(listen):
    site = listen("--mcp", "--port", "0", "--transport", "sse")
    site.call("capture", content="over stdio")
    assert site.connect("sse").found("stdio") == ["over stdio"]


def test_an_http_request_to_the_tcp_port_is_dropped_unread(listen):
    site = listen("--no-auth")
    body = json.dumps(tool_call("capture", content="x")).encode()
    (connection := site.socket("tcp")).sendall(head(site, f"Content-Length: {len(body)}") + body)
    connection.shutdown(socket.SHUT_WR)
    assert connection.recv(1000) == b""
    assert site.connect("tcp").found("x") == []
