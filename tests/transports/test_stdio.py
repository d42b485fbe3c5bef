import json
import os
import select
import signal
import subprocess
import sys

import pytest

from protocol.framing import Framer, Framing
from tests.clients import PATIENCE, PROGRAMS, TRINITAS, request, run, tool_call

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and processes")


def lines(*messages):
    return b"".join(json.dumps(message).encode() + b"\n" for message in messages)


def test_each_message_is_answered_in_its_own_framing():
    framed = Framing.CONTENT_LENGTH.wrap(json.dumps(request("ping", id="é"), ensure_ascii=False).encode())
    done = run("serve", "--mcp", stdin=framed + lines(request("ping", id=2)))
    frames = {json.loads(frame.payload)["id"]: frame.framing for frame in Framer().feed(done.stdout.encode())}
    assert frames == {"é": Framing.CONTENT_LENGTH, 2: Framing.LINE}


@pytest.mark.parametrize(
    ("bad", "code", "id"),
    [
        (b"hello", -32700, None),
        (b'{"jsonrpc":"2.0","id":4,"method":"\xff"}', -32700, 4),
        (b'{"id":5,"params":' + b"[" * 500 + b"]" * 500 + b"}", -32600, 5),
        (b'{"id":6,"params":"' + b"x" * 2**24 + b'"}', -32600, 6),
    ],
    ids=["text", "encoding", "nesting", "size"],
)
def test_the_message_after_a_bad_one_is_served(server, bad, code, id):
    server.send_bytes(bad)
    reply = server.receive()
    assert (reply["error"]["code"], reply.get("id")) == (code, id)
    assert server.ask("ping")["result"] == {}


def test_piped_requests_take_effect_in_order_and_are_answered_before_exit(model):
    turns = [
        tool_call("store_dialog_turn", n, session_id="s", role="user", content=f"turn {n}")
        for n in range(150)
    ]
    done = run(
        "serve", stdin=lines(*turns, tool_call("retrieve_recent_context", "last", session_id="s", limit=150))
    )
    replies = {reply["id"]: reply["result"] for reply in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, done.stderr, len(replies)) == (0, "", 151)
    stored = json.loads(run("call", "retrieve_recent_context", '{"session_id":"s","limit":150}').stdout)
    assert [turn["content"] for turn in stored["turns"]] == [f"turn {n}" for n in range(150)]


def test_requests_can_come_from_a_file(tmp_path):
    (tmp_path / "requests").write_bytes(lines(request("ping")))
    with (tmp_path / "requests").open("rb") as requests:
        assert json.loads(subprocess.check_output([TRINITAS, "serve"], stdin=requests))["result"] == {}


def test_closing_stdin_in_mid_embedding_ends_the_process(model, server):
    server.call("capture", content="A sentence about nothing much. " * 30_000)
    assert server.call("search", query="sentence")["results"]
    server.send(request("ping"))
    assert (server.close(), server.receive()["id"]) == (0, 1)


def test_writes_to_descriptor_1_stay_out_of_the_protocol(start):
    noisy = """
import os, trinitas.cli, trinitas.memory
trinitas.memory.Memory.pending_embeddings = lambda self: print("noise") or os.write(1, b"native noise")
trinitas.cli.serve_main()
"""
    server = start(command=(sys.executable, "-c", noisy))
    assert server.call("ping_mcp")["ok"]
    assert server.close() == 0
    assert "native noise" in server.log()
    assert server.inbox.empty()


def test_the_tool_list_needs_no_heavy_import(start):
    server = start(command=(str(PROGRAMS / "trinitas-mcp"),), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert server.ask("tools/list")["result"]["tools"]
    imported = {line.rpartition("|")[2].strip() for line in server.log().splitlines()}
    assert "apsw" in imported
    assert not imported & {"onnxruntime", "httpx", "huggingface_hub", "websockets", "h11"}
    if sys.platform != "win32":
        assert "numpy" not in imported


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_ends_it_cleanly(server, name):
    server.ask("ping")
    server.process.send_signal(getattr(signal, name))
    assert (server.process.wait(PATIENCE), server.log()) == (0, "")


@posix_only
def test_it_exits_when_its_parent_dies_though_the_pipe_stays_open():
    wrapper = f"import subprocess; subprocess.run([{TRINITAS!r}, 'serve'])"
    with subprocess.Popen(
        [sys.executable, "-c", wrapper], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        os.write(parent.stdin.fileno(), lines(request("ping")))
        parent.stdout.readline()
        parent.kill()
        assert select.select([parent.stdout], [], [], PATIENCE)[0]
        assert parent.stdout.read() == b""


def test_it_exits_when_nobody_reads_its_answers():
    with subprocess.Popen([TRINITAS, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        os.write(process.stdin.fileno(), lines(request("ping")))
        assert process.wait(PATIENCE) == 0
