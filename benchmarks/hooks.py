"""Hooks and five windows on real coding sessions, beside the last release and a bare `python -c pass`.

Usage: scripts/bench hooks [FOLDER]. Embedding takes a few minutes; a FOLDER keeps the stores.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import report, report_ratio, resident_mb, scratch_home
from benchmarks.last_release import Version
from benchmarks.projects import CODING

ROUNDS = 40
WINDOWS = 5
TARGETS_WITH_A_LEADER = {"start": 2, "prompt": 2.5, "file, nothing to say": 1.5, "Codex's command": 1.5}


def events_of_a_session(folder: Path, question: str) -> dict[str, tuple[str, dict]]:
    """Each kind of event by name, with the host that sends it."""
    id = os.urandom(8).hex()
    transcript, rollout = folder / "transcript.jsonl", folder / "rollout.jsonl"
    turns = {"user": f"Tidy up part {id}", "assistant": f"Part {id} is tidied, and its tests pass."}
    lines = [{"type": role, "uuid": role + id, "message": {"content": text}} for role, text in turns.items()]
    transcript.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")
    item = {"type": "CommandExecution", "id": id, "command": "make check", "exit_code": 0}
    line = {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
    rollout.write_text(json.dumps(line, separators=(",", ":")) + "\n", encoding="utf-8")

    def event(name: str, **fields: object) -> dict:
        common = {"session_id": id, "cwd": str(Path.cwd()), "transcript_path": str(transcript)}
        return {"hook_event_name": name} | common | fields

    command = {"tool_name": "Bash", "tool_input": {"command": "make check"}}
    codex = command | {"turn_id": "t", "transcript_path": str(rollout), "tool_use_id": id}
    read = {"tool_name": "Read", "tool_input": {"file_path": f"src/{id}.go"}}
    return {
        "start": ("claude-code", event("SessionStart", source="startup")),
        "prompt": ("claude-code", event("UserPromptSubmit", prompt=question)),
        "file, nothing to say": ("claude-code", event("PreToolUse", **read)),
        "failure": ("claude-code", event("PostToolUseFailure", **command, error=f"undefined: x{id}")),
        "Codex's command": ("codex", event("PostToolUse", **codex)),
        "stop, two new turns": ("claude-code", event("Stop", last_assistant_message=turns["assistant"])),
    }


def milliseconds(command: list[str], event: dict | None = None) -> float:
    time.sleep(0.05)  # the model's threads spin for a while after a query
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, check=True)
    if done.stderr:
        raise RuntimeError(done.stderr)
    return (time.perf_counter() - started) * 1000


def time_hooks(versions: list[Version], folder: Path, questions: list[str]) -> tuple[dict, float]:
    """Return each event's median for each version, and the median of a bare Python."""
    durations, bare = defaultdict(list), []
    for question in questions:
        for name, (host, event) in events_of_a_session(folder, question).items():
            durations[name].append([milliseconds(version.hook(host), event) for version in versions])
            bare.append(milliseconds([sys.executable, "-c", "pass"]))
    medians = {
        name: list(map(statistics.median, zip(*rows, strict=True))) for name, rows in durations.items()
    }
    return medians, statistics.median(bare)


def ram_of_windows(version: Version, questions: list[str]) -> tuple[float, float]:
    """Return the sum of their resident sizes, and the same with each shared library counted once."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(version.server()) for _ in range(WINDOWS)]
        for server in servers:
            server.wait_for_vectors()
            for question in questions[:10]:
                server.call("search", {"query": question})
        pids = [server.process.pid for server in servers]
        return sum(map(resident_mb, pids)), sum(resident_mb(pid, "Pss", "smaps_rollup") for pid in pids)


def measure(folder: Path) -> None:
    versions = CODING.versions(folder)
    labelled = json.loads(datasets.path_of("coding/questions.json").read_bytes())
    questions = [one["question"] for one in labelled][:: len(labelled) // ROUNDS][:ROUNDS]

    with versions[0].server() as ours, versions[1].server() as theirs:
        for server in (ours, theirs):
            server.wait_for_vectors()
        medians, bare = time_hooks(versions, folder, questions)
    for name, (now, then) in medians.items():
        report_ratio(f"{name}, with a leader / python", now, bare, at_most=TARGETS_WITH_A_LEADER.get(name))
        report_ratio("  the last release, with a server / python", then, bare)

    medians, _ = time_hooks(versions, folder, questions)
    for name, (now, then) in medians.items():
        report_ratio(f"{name}, with no leader / the last release", now, then, at_most=1.5)

    (now, shared), (then, their_shared) = (ram_of_windows(version, questions) for version in versions)
    report("MB of five windows that have each searched", now, at_most=400, of=f"the last release: {then:.0f}")
    report("  with shared pages counted once", shared, of=f"the last release: {their_shared:.0f}")


if __name__ == "__main__":
    with scratch_home() as scratch:
        measure(Path(sys.argv[1]).resolve() if sys.argv[1:] else scratch)
