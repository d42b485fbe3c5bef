"""Input past each limit, in processes that are capped at 1 GB; and what ten times the input costs below
them."""

import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from tests.clients import TRINITAS, StdioClient, request, tool_call
from tests.exchange.samples import code_line, lines
from trinitas import Memory, Minds, Reviews
from trinitas.exchange.importing import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.reasoning import answers
from trinitas.reasoning.answers import BadAnswer
from trinitas.search import words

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
            assert ("error" in reply or reply["result"]["isError"]) and limit in str(reply), (name, reply)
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
        assert done.returncode == 1 and limit in done.stderr.splitlines()[-1], (name, done.stderr[-500:])
        yield name, time.perf_counter() - started


def prose(size):
    return "".join(f"The refund {os.urandom(3).hex()} was sent on 3 May. " for _ in range(size // 37))


def importing(memory, name, text):
    Path(name).write_text(text, encoding="utf-8")
    return lambda: Importer(memory.store).run(InputFiles(Path(name)).items())


def indexing(memory, text):
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "a.md").write_text(text, encoding="utf-8")
    Minds.over(memory).add("vault", folder)
    return lambda: Minds.over(memory).sync("vault")


def finding_json(text):
    try:
        return answers.object_in(text, ["findings"], "")
    except BadAnswer:
        return None


def doing(function, *arguments):
    return lambda: function(*arguments)


# Each takes a store and a size in characters, and gives the work.
GROWING = {
    "capture of prose": lambda memory, size: doing(memory.capture, prose(size)),
    "capture of one word": lambda memory, size: doing(memory.capture, "aB1" * (size // 3)),
    "capture of Chinese": lambda memory, size: doing(memory.capture, "用户身份验证" * (size // 6)),
    "search": lambda memory, size: doing(memory.search, prose(size)),
    "a summary": lambda memory, size: doing(memory.summarize, memory.create(prose(size)).id),
    "a review": lambda memory, size: doing(Reviews.over(memory).begin, prose(size), "A patch"),
    "a broken answer": lambda memory, size: doing(finding_json, '{"a":' * (size // 10)),
    "a vault's file of headings and links": lambda memory, size: indexing(
        memory, "\n## a [[b #c `\n" * (size // 15)
    ),
    "import of a JSON document": lambda memory, size: importing(
        memory, "a.json", json.dumps([{"trinitas": 1, "content": prose(200)} for _ in range(size // 200)])
    ),
    "import of a transcript": lambda memory, size: importing(
        memory,
        "a.jsonl",
        lines(*(code_line(str(number), "user", prose(200)) for number in range(size // 200))),
    ),
    "a turn of unclosed tags": lambda memory, size: importing(
        memory, "a.jsonl", lines(code_line("1", "user", "<skill> " * (size // 8)))
    ),
}


def seconds(work, size):
    def once():
        with tempfile.TemporaryDirectory() as folder, Memory(Path(folder, "m.db"), use="brief") as memory:
            memory.search("warm up")
            action = work(memory, size)
            words._cached_token.cache_clear()  # only the small input would fit
            started = time.perf_counter()
            action()
            return time.perf_counter() - started

    return min(once() for _ in range(3))


def main():
    for name, taken in (*refuse_messages(MESSAGES), *refuse_files(FILES)):
        print(f"{name:<40} refused in {taken:.2f} s")
    ratios = {name: seconds(work, 900_000) / seconds(work, 90_000) for name, work in GROWING.items()}
    for name, ratio in ratios.items():
        print(f"{name:<40} {ratio:.1f} times the time for ten times the input")
    return max(ratios.values()) > 15


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(TRINITAS_HOME=scratch, TRINITAS_NS="stress", TRINITAS_EMBEDDINGS="off")
        os.chdir(scratch)
        sys.exit(main())
