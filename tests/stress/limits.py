"""Input past each limit, in processes that are capped at 1 GB. Then it runs `growth.py`."""

import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import apsw

from tests.clients import TRINITAS, StdioClient, request, tool_call
from tests.exchange import exports
from tests.exchange.samples import code_line, lines
from tests.hosts import histories
from tests.repositories import repository
from tests.stress import growth, kills
from trinitas import Memory
from trinitas.files.compressed import zstd

CAPPED = ("prlimit", f"--as={2**30}", TRINITAS)
MIB = 2**20


def nested(depth):
    return b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":%b%b}}' % (b"[" * depth, b"]" * depth)


def call(name, **arguments):
    return json.dumps(tool_call(name, **arguments)).encode()


MESSAGES = {
    "a message of 17 MiB": (lambda: call("capture", content="x" * 17 * MIB), "16 MiB"),
    "a memory of 1,000,001 characters": (lambda: call("capture", content="x" * 1_000_001), "1,000,000"),
    "nesting of 101": (lambda: nested(101), "limit of 100"),
    "nesting of 900,000": (lambda: nested(900_000), "limit of 100"),
    "a batch of 101": (lambda: json.dumps([request("ping", id=id) for id in range(101)]).encode(), "100"),
    "a batch of 5,000,000": (lambda: b"[" + b"{}," * 5_000_000 + b"{}]", "limit"),
    "900,000 tags": (lambda: call("capture", content="x", tags=list(map(str, range(900_000)))), "limit"),
    "metadata of 4,000,000 objects": (
        lambda: call("capture", content="x", metadata={"a": [{}] * 4_000_000}),
        "limit",
    ),
    "a problem of 15 MiB": (lambda: call("reason_start", problem="x " * 7 * MIB), "20,000"),
    "an answer of 15 MiB": (
        lambda: call("store_review_result", review_id="x", perspective="x", output="{" * 15 * MIB),
        "limit",
    ),
}


def write_archive(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.json", "[]")
        archive.infolist()[0].file_size = 5 * 2**30  # it is refused by what it claims


def write_compressed(path):
    """Blank lines, which no other limit stops."""
    frame = zstd.compress((b" " * (MIB - 1) + b"\n") * 64)
    path.write_bytes(zstd.compress(lines(histories.codex_line("session_meta"), {}).encode()) + frame * 65)


def write_long_artifact(path):
    call = exports.claude_calls("artifacts", id="a", content="x " * 600_000)
    path.write_text(json.dumps([exports.claude_chat(exports.claude_says("a", None, "assistant", call))]))


FILES = {
    "an archive of 5 GiB": ("a.zip", write_archive, "4 GiB"),
    "a note of 9 MiB": ("a.md", lambda path: path.write_bytes(b"x" * 9 * MIB), "8 MiB"),
    "a line of 300 MiB": (
        "a.ndjson",
        lambda path: path.write_bytes(b'{"trinitas":1,"content":"' + b"x" * 300 * MIB),
        "limit",
    ),
    "a record of 300 MiB": (
        "a.json",
        lambda path: path.write_bytes(b'[{"trinitas":1,"content":"' + b"x" * 300 * MIB),
        "limit",
    ),
    "a transcript that unpacks to over 4 GiB": ("a.jsonl.zst", write_compressed, "4 GiB"),
    "an artifact of 1,200,000 characters": ("a.json", write_long_artifact, "1,000,000"),
}


def write_long_transcript(path, project):
    """A line of 600 MiB between two turns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        print(lines(code_line("1", "user", "before", cwd=str(project))), file=file)
        file.writelines(["x" * MIB] * 600)
        print("\n" + lines(code_line("2", "user", "after")), file=file)


def write_long_row(home, project):
    histories.write_opencode_database(path := home / ".local/share/opencode/opencode.db", project)
    database = apsw.Connection(str(path))
    database.execute("UPDATE part SET data = printf('%.*c', ?, 'x') WHERE message_id = 1", (300 * MIB,))
    database.close()


# Each writes into a home folder or a project, for `learn` to find.
HISTORIES = {
    "a transcript's line of 600 MiB": (
        lambda home, project: write_long_transcript(home / ".claude/projects/shop/a.jsonl", project),
        "64 million",
    ),
    "a row of 300 MiB in OpenCode's database": (write_long_row, "64 MiB"),
    "an instruction file of 300 MiB": (
        lambda home, project: (project / "AGENTS.md").write_bytes(b"x" * 300 * MIB),
        "500 kB",
    ),
}


def refuse_messages(names):
    """Gives each one's seconds."""
    server = StdioClient(command=(*CAPPED, "serve"))
    try:
        for name in names:
            make, limit = MESSAGES[name]
            server.call("ping_mcp")
            message, started = make(), time.perf_counter()
            server.send_bytes(message)
            reply = server.receive()
            assert "error" in reply or reply["result"]["isError"], (name, reply)
            assert limit in str(reply), (name, reply)
            yield name, time.perf_counter() - started
        assert server.call("ping_mcp")["ok"]
    finally:
        server.close()


def refuse_files(names):
    for name in names:
        file, write, limit = FILES[name]
        write(Path(file))
        started = time.perf_counter()
        done = subprocess.run([*CAPPED, "import", file], capture_output=True, text=True)
        assert done.returncode == 1, (name, done.stderr[-500:])
        assert limit in done.stderr.splitlines()[-1], (name, done.stderr[-500:])
        yield name, time.perf_counter() - started


def refuse_histories():
    for name, (write, limit) in HISTORIES.items():
        with tempfile.TemporaryDirectory() as home:
            write(Path(home), project := repository(Path(home, "shop")))
            started, env = time.perf_counter(), histories.environment_with_home(home)
            done = subprocess.run([*CAPPED, "learn"], cwd=project, env=env, capture_output=True, text=True)
            assert done.returncode == 0, (name, done.stderr[-500:])
            assert limit in done.stderr, (name, done.stderr[-500:])
            yield name, time.perf_counter() - started


def refuse_in_a_hook():
    """A hook says nothing. It passes over the line, and stores what follows."""
    write_long_transcript(path := Path("hooked.jsonl").absolute(), Path.cwd())
    event = {"hook_event_name": "Stop", "session_id": "s1", "transcript_path": str(path)}
    started = time.perf_counter()
    for _ in range(kills.MOST_HOOKS):
        subprocess.run([*CAPPED, "hook", "--db", "hooked.db"], input=json.dumps(event).encode(), check=True)
        with Memory("hooked.db") as memory:
            stored = {turn.content for turn in memory.page(types=["turn"])}
        if "after" in stored:
            break
    assert stored == {"before", "after"}, stored
    taken = time.perf_counter() - started
    yield "a line of 600 MiB, in a hook", taken


def refuse_all():
    for refusals in (refuse_messages(MESSAGES), refuse_files(FILES), refuse_histories(), refuse_in_a_hook()):
        for name, taken in refusals:
            print(f"{name:<40} refused in {taken:.2f} s")


def main(words):
    """With words, only measure the growth of the kinds of work that have one of them in their name."""
    if not words:
        refuse_all()
    names = [name for name in growth.WORK if not words or any(word in name for word in words)]
    print("For ten times the input:")
    out_of_step = [name for name in names if not growth.grows_in_step(name)]
    return f"Out of step: {', '.join(out_of_step)}" if out_of_step else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(TRINITAS_HOME=scratch, TRINITAS_NS="stress", TRINITAS_EMBEDDINGS="off")
        os.chdir(scratch)
        sys.exit(main(sys.argv[1:]))
