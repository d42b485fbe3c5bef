import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients import run

pytestmark = pytest.mark.slow


def entries(home):
    return [
        json.loads(line)
        for file in sorted(home.glob("audit.jsonl*"))
        for line in file.read_bytes().splitlines()
    ]


def test_each_call_is_logged_without_its_content(listen, home):
    site = listen()
    client = site.connect("ws", run("token", "create", "ci", "--ns", "shop").stdout.strip())
    client.ask("initialize", {"clientInfo": {"name": "editor"}})
    for secret in ("hunter2", "hunter3"):
        client.call("capture", content=f"private password={secret}")
    client.refusal("capture", content="private", ns="other")
    client.refusal("memory.get", private=1)
    logged = entries(home)
    assert [(one["tool"], one["outcome"]) for one in logged] == [
        ("capture", "ok"),
        ("capture", "ok"),
        ("capture", "refused"),
        ("memory_get", "error"),
    ]
    assert logged[0]["caller"] == {"transport": "websocket", "client": "editor", "token": "ci"}
    assert logged[0]["digest"] == logged[1]["digest"] != logged[2]["digest"]
    assert "private" not in json.dumps(logged)


def test_several_processes_lose_no_line_while_it_rotates(start, home):
    program = "from trinitas import cli; import trinitas.access.audit as audit"
    program += "; audit.ROTATE_BYTES = 20_000; cli.serve_main()"
    servers = [start(command=(sys.executable, "-c", program)) for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda server: [server.call("ping_mcp") for _ in range(100)], servers))
    assert len(entries(home)) == 400
    assert (home / "audit.jsonl.2").exists()


def test_it_can_be_off_and_never_fails_a_call(start, home, tmp_path):
    assert start(env={"TRINITAS_AUDIT_LOG": "off"}).call("ping_mcp")["ok"]
    assert entries(home) == []
    server = start(env={"TRINITAS_AUDIT_LOG": str(tmp_path)})
    assert server.call("ping_mcp")["ok"]
    assert server.call("ping_mcp")["ok"]
    assert server.log().count("cannot be written") == 1
