import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients import PATIENCE, STATELESS, request, tool_call
from tests.network import eventually
from tests.transports.helpers import impatient, posix_only, write_lock


@posix_only
@pytest.mark.sqlite_only
def test_on_sigterm_work_in_flight_finishes_and_nothing_new_begins(listen, home):
    site = listen()
    probes, clients = site.web(""), [site.connect(transport) for transport in ("tcp", "ws", "sse")]
    listener = site.connect("http")
    listener.send(request("subscriptions/listen", {"notifications": {}, "_meta": STATELESS}))
    listener.receive()
    with ThreadPoolExecutor() as pool:
        with write_lock(home):
            over_http = pool.submit(site.connect("http").call, "capture", content="over http")
            for number, client in enumerate(clients):
                client.send(tool_call("capture", content=f"in flight {number}"))
                client.call("ping_mcp")  # so the capture has been read
            site.process.terminate()
            eventually(lambda: probes.get("/ready").status_code == 503)
            assert probes.get("/health").status_code == 200
            assert site.web().post("/mcp", json=request("ping")).status_code == 503
        assert over_http.result()["id"]
    assert all(client.receive()["result"]["structuredContent"]["id"] for client in clients)
    assert listener.receive()["result"]["resultType"] == "complete"
    assert site.process.wait(PATIENCE) == 0
    assert "in flight" not in site.log()
    assert "Unexpected" not in site.log()


@posix_only
def test_work_that_outlasts_the_timeout_is_given_up(listen, home):
    site = listen(env={"TRINITAS_SHUTDOWN_TIMEOUT": "0.2", "TRINITAS_LOCK_TIMEOUT": "600"})
    with write_lock(home):
        (client := site.connect("tcp")).send(tool_call("capture", content="stuck"))
        client.call("ping_mcp")
        site.process.terminate()
        assert site.process.wait(PATIENCE) == 0


def test_slow_stalled_and_vanished_clients_cost_the_others_nothing(listen):
    site = listen(command=impatient(network__GREETING_SECONDS=1, network__STALL_SECONDS=1))
    healthy = site.connect("ws")
    healthy.call("store_dialog_turn", session_id="s", role="user", content="word " * 10_000)
    silent, slow_head, slow_body, deaf = site.socket("tcp"), site.socket(), site.socket(), site.socket("tcp")
    slow_head.sendall(b"POST /mcp HTTP/1.1\r\nHost: loc")
    token = f"Authorization: Bearer {site.token}\r\n".encode()
    slow_body.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n%b\r\n{" % token)
    asking = (json.dumps(tool_call("retrieve_recent_context", session_id="s")) + "\n").encode()
    deaf.sendall(token + asking * 400)
    with site.socket("tcp") as vanishing:
        vanishing.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        vanishing.sendall(token + asking * 5)

    assert healthy.call("capture", content="still served")["id"]
    assert silent.recv(1) == b""
    assert slow_head.recv(12) == slow_body.recv(12) == b"HTTP/1.1 408"

    def deaf_was_dropped():
        with contextlib.suppress(ConnectionError):
            deaf.sendall(b"\n")
            return False
        return True

    eventually(deaf_was_dropped)
    assert healthy.found("served") == ["still served"]
    assert "Unexpected" not in site.log()


def test_connections_past_the_limit_are_told_so(listen):
    site = listen(command=impatient(network__MOST_CONNECTIONS=2))
    holders = [site.connect("ws"), site.connect("ws")]
    refused = site.web().post("/", json=request("ping"))
    assert refused.status_code == 503
    assert "connections" in refused.text
    assert "connections" in site.connect("tcp").receive()["error"]["message"]
    holders[0].socket.close()
    eventually(lambda: site.web().get("/health").status_code == 200)


def test_idle_streams_are_kept_alive(listen):
    with (
        listen(command=impatient(http__exchange__KEEP_ALIVE_SECONDS=0.1))
        .web()
        .stream("GET", "/sse") as stream
    ):
        assert any(line.startswith(":") for line in stream.iter_lines())
