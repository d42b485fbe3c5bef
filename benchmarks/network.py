"""Calls a second over HTTP beside the official SDK, then 200 clients at once. All traffic is on loopback."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import (
    EMPTY_SDK_SERVER,
    TRINITAS,
    medians,
    report,
    report_ratio,
    resident_mb,
    scratch_home,
)

EMPTY_SERVER = [sys.executable, str(Path(__file__).with_name("empty_server.py"))]
TOKEN = "benchmark"
RATE_CLIENTS = 16
ROUNDS = 5
ROUND_SECONDS = 2
CROWD = 200
CROWD_SECONDS = 30
WARM_UP_SECONDS = 20  # until the model is loaded and each thread has its buffers


@contextlib.contextmanager
def serving(command: list[str]) -> Iterator[tuple[int, int]]:
    """Starts the command with a free port as its last argument, and gives the port and the process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"TRINITAS_TOKEN": TOKEN}
    with subprocess.Popen([*command, str(port)], env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(3)
            yield port, process.pid
        finally:
            process.terminate()


@contextlib.asynccontextmanager
async def client(port: int) -> AsyncIterator:
    """As light as a client can be, since it shares the machine with the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
    ).encode()

    async def call(name: str, arguments: dict) -> dict:
        params = {"name": name, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        writer.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body))
        length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        result = json.loads(await reader.readexactly(int(length[1])))["result"]
        if result.get("isError"):
            raise RuntimeError(result)
        return result.get("structuredContent", {})

    with contextlib.closing(writer):
        yield call


async def calls_a_second(port: int, tool: str) -> float:
    deadline = time.monotonic() + ROUND_SECONDS

    async def one_client() -> int:
        async with client(port) as call:
            count = 0
            while time.monotonic() < deadline:
                await call(tool, {})
                count += 1
            return count

    return sum(await asyncio.gather(*(one_client() for _ in range(RATE_CLIENTS)))) / ROUND_SECONDS


async def crowd(port: int, pid: int) -> None:
    scopes = datasets.load("locomo-dev")
    texts = itertools.cycle(item["text"] for scope in scopes for item in scope["items"])
    questions = itertools.cycle(asked["question"] for scope in scopes for asked in scope["questions"])
    deadline = time.monotonic() + WARM_UP_SECONDS + CROWD_SECONDS

    async def one_client(session: str) -> tuple[int, int]:
        acknowledged = 0
        async with client(port) as call:
            while time.monotonic() < deadline:
                await call(
                    "store_dialog_turn", {"session_id": session, "role": "user", "content": next(texts)}
                )
                acknowledged += 1
                await call("search", {"query": next(questions), "limit": 10})
            return acknowledged, (await call("get_session_stats", {"session_id": session}))["turn_count"]

    clients = asyncio.gather(*(one_client(str(number)) for number in range(CROWD)), return_exceptions=True)
    resident = []
    for seconds in (WARM_UP_SECONDS, CROWD_SECONDS):
        await asyncio.sleep(seconds)
        resident.append(resident_mb(pid))
    outcomes = await clients
    counts = [outcome for outcome in outcomes if isinstance(outcome, tuple)]
    written = sum(acknowledged for acknowledged, _ in counts)
    report(
        f"{CROWD} clients: errors",
        CROWD - len(counts),
        at_most=0,
        of=f"{written} stores and as many searches",
    )
    report(f"{CROWD} clients: lost writes", sum(abs(told - kept) for told, kept in counts), at_most=0)
    report_ratio("memory after those 30 s / before", resident[-1], resident[0], "MB", at_most=1.15)


def main() -> None:
    with (
        serving(EMPTY_SERVER) as (empty, _),
        serving(EMPTY_SDK_SERVER) as (sdk, _),
        serving([*TRINITAS, "--http"]) as (product, pid),
    ):
        contenders = [(empty, "noop"), (product, "ping_mcp"), (sdk, "noop")]
        rounds = [tuple(asyncio.run(calls_a_second(*one)) for one in contenders) for _ in range(ROUNDS)]
        no_op, ping, baseline = medians(rounds)
        report_ratio("a no-op tool / the SDK's", no_op, baseline, "calls/s", at_least=2)
        report_ratio("ping_mcp, which reads the store / the SDK's no-op", ping, baseline, "calls/s")
        asyncio.run(crowd(product, pid))


if __name__ == "__main__":
    with scratch_home():
        main()
