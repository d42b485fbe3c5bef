"""A bare stdio client, timers and the report, so that every server is measured in the same way."""

import compileall
import contextlib
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

TRINITAS = [str(Path(sysconfig.get_path("scripts")) / "trinitas"), "serve"]
EMPTY_SDK_SERVER = [sys.executable, str(Path(__file__).with_name("empty_sdk_server.py"))]
ROUND = 20
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


@contextlib.contextmanager
def scratch_home() -> Iterator[Path]:
    """Default settings and an empty store, for this process and its children."""
    for package in ("protocol", "transports", "trinitas"):  # as pip has done for the baseline
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("TRINITAS_")]:
            del os.environ[name]
        os.environ.update(TRINITAS_HOME=folder, TRINITAS_NS="bench")
        yield Path(folder)


class Server(contextlib.AbstractContextManager):
    def __init__(self, command: list[str], **env: str) -> None:
        started = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | env
        )
        self.ask("initialize", HELLO)
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.ask("tools/list", {})
        self.start_ms = (time.perf_counter() - started) * 1000

    def __exit__(self, *exception: object) -> None:
        self.process.communicate()

    def ask(self, method: str, params: dict) -> dict:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, name: str, arguments: dict) -> dict:
        result = self.ask("tools/call", {"name": name, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(result)
        return result.get("structuredContent", {})

    def wait_for_vectors(self) -> None:
        while self.call("search", {"query": "ready", "limit": 1})["mode"] != "hybrid":
            time.sleep(0.2)
        while self.call("ping_mcp", {})["pending_embeddings"]:
            time.sleep(0.2)


def resident_mb(pid: int, field: str = "VmRSS", file: str = "status") -> float:
    """Linux only. `VmHWM` is the peak."""
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"{field}:")[1].split()[0]) / 1024


def median_ms(action: Callable, inputs: Iterable) -> float:
    durations = []
    for value in inputs:
        started = time.perf_counter()
        action(value)
        durations.append(time.perf_counter() - started)
    return statistics.median(durations) * 1000


def medians(rounds: list[tuple[float, ...]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def search_beside(server: Server, baseline: Callable, queries: list[str], arguments: dict) -> list[float]:
    """Our median search and the baseline's, measured in turns."""
    rounds = []
    for start in range(0, len(queries), ROUND):
        some = queries[start : start + ROUND]
        theirs = median_ms(baseline, some)
        time.sleep(0.3)  # BLAS threads spin for a while after a scan
        rounds.append(
            (median_ms(lambda query: server.call("search", {"query": query} | arguments), some), theirs)
        )
    return medians(rounds)


def searches_in_turn(servers: list[Server], queries: list[str], arguments: dict) -> list[float]:
    """Each server's median search, measured in turns."""
    rounds = []
    for start in range(0, len(queries), ROUND):
        calls = [{"query": query} | arguments for query in queries[start : start + ROUND]]
        rounds.append(tuple(_after_a_pause(partial(server.call, "search"), calls) for server in servers))
    return medians(rounds)


def _after_a_pause(action: Callable, inputs: Iterable) -> float:
    time.sleep(0.1)  # the threads of the other server's model spin for a while
    return median_ms(action, inputs)


def report(
    name: str, value: float, *, at_most: float | None = None, at_least: float | None = None, of: str = ""
) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{name:<52} {value:>9.3f}  {verdict:<24} {of}", flush=True)


def report_ratio(name: str, ours: float, baseline: float, unit: str = "ms", **target: float) -> None:
    report(name, ours / baseline, of=f"{ours:.2f} / {baseline:.2f} {unit}", **target)


def report_beside(name: str, now: float, then: float, of: str = "") -> None:
    """Report a share that should be no lower than the last release's."""
    report(name, round(now, 3), at_least=round(then, 3), of=of)
