"""Processor time, RAM and disk after a year of one project, 1,400 sessions, against its latest 140.

Usage: scripts/bench year [FOLDER]. It needs Linux. A FOLDER keeps the learnt stores for the next run.

Embedding a year would take an hour, so every passage gets the vector of one from a sample. That keeps the
sizes and the work of a search, and not its answers. One session in seven gets a lesson.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import year_of_sessions
from benchmarks.harness import TRINITAS, report_ratio, resident_mb, scratch_home
from benchmarks.hooks import events_of_a_session
from benchmarks.last_release import Version
from benchmarks.projects import CODING
from trinitas import Memory
from trinitas.embedding import embedders
from trinitas.memory.lessons import evidence
from trinitas.search import sketches
from trinitas.store import embedding_jobs, memories
from trinitas.store.database import NO_LIMIT
from trinitas.store.filters import Filter
from trinitas.text import passages

SIZES = (1400, 140)
ROUNDS = 15
SAMPLE = 300
SESSIONS_PER_LESSON = 7
HOOKS = {"briefing": "start", "prompt hook": "prompt", "Stop hook": "stop, two new turns"}

Figures = dict[tuple[str, str], list[float]]
"""The measurements of each name and unit."""
Steps = Iterator[None]
"""The two sizes take their steps in turn, so that both meet the same load."""


def run(figures: Figures, name: str, command: list[str], event: dict | None = None) -> None:
    """Run a program, and note its processor time and its peak RAM."""
    with tempfile.NamedTemporaryFile("r") as cost:
        # A child of this process would start with this one's peak.
        measured = [sys.executable, "-Sc", _MEASURE, cost.name, *command]
        subprocess.run(measured, input=json.dumps(event).encode(), stdout=subprocess.DEVNULL, check=True)
        seconds, peak_kib = map(float, cost.read().split())
    figures[name, "ms"].append(1000 * seconds)
    figures[f"{name}, peak RAM", "MB"].append(peak_kib / 1024)


_MEASURE = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=file)
sys.exit(bool(status))
"""


def processor_ms(pid: int) -> float:
    """How long the threads of a running process have worked. This is how Linux names its clock."""
    return 1000 * time.clock_gettime(~pid << 3 | 2)


def megabytes(folder: Path, pattern: str) -> float:
    return sum(file.stat().st_size for file in folder.glob(pattern)) / 10**6


def learn(figures: Figures, folder: Path, size: int) -> Steps:
    """Write the transcripts, and learn them into a new store with lessons and vectors."""
    year_of_sessions.write(size, folder / "claude/projects/cli", folder / "cli")
    for name in ("learn", "learn with nothing new"):
        yield run(figures, name, [TRINITAS[0], "learn"])
    with Memory(use="brief") as memory:
        add_lessons(memory, size // SESSIONS_PER_LESSON)
        add_vectors(memory)
    shutil.copytree(folder / "used", folder / "learnt")


def add_lessons(memory: Memory, count: int) -> None:
    with memory.store.read() as tx:
        said = [
            one for one in memories.newest(tx, Filter(turns=True, by_user=True)) if len(one.content) < 200
        ]
    for message in said[:: len(said) // count][:count]:
        wording = f"{message.content} ({message.id})"
        id = memory.scoped(author="agent").capture(wording, "rule", ns=message.ns).id
        with memory.store.write() as tx:
            evidence.add(memory.store, tx, memories.by_id(tx, id), message, message.content)
            evidence.mark_as_checked(memory.store, tx, memories.by_id(tx, id))


def add_vectors(memory: Memory) -> None:
    embedder, random = embedders.load(memory.settings, lambda: None), np.random.default_rng(0)
    sample = embedder.documents([passages.to_embed(one)[0][:300] for one in memory.page(limit=SAMPLE)])
    with memory.store.write(bulk=True) as tx:
        model = embedding_jobs.add_model(tx, memory.settings.embeddings, embedder.fingerprint)
        jobs = embedding_jobs.waiting(tx, model, NO_LIMIT, unclaimed=True)
        embedding_jobs.complete(tx, jobs)
        for job in jobs:
            count = len(passages.to_embed(memories.as_stored(tx, job.key)))
            tx.vectors.put(model, job.key, *sketches.quantise(random.choice(sample, count)))


def with_a_server(figures: Figures, version: Version, questions: list[str]) -> Steps:
    with version.server(TRINITAS_BACKUPS="off") as server:
        pid = server.process.pid
        figures["server start, to the handshake", "ms"].append(processor_ms(pid))
        server.wait_for_vectors()
        figures["server start, to the first search", "ms"].append(processor_ms(pid))
        for question in questions:
            yield
            for name, kind in HOOKS.items():
                host, event = events_of_a_session(version.home, question)[kind]
                before, hook = processor_ms(pid), defaultdict(list)
                run(hook, name, version.hook(host), event)
                figures[f"{name}, with the server's share", "ms"].append(
                    processor_ms(pid) - before + hook[name, "ms"][0]
                )
            time.sleep(0.5)  # it embeds the new turns
            before = processor_ms(pid)
            server.call("search", {"query": question})
            figures["search", "ms"].append(processor_ms(pid) - before)
        before = processor_ms(pid)
        time.sleep(10)
        figures["server, ten idle seconds", "ms"].append(processor_ms(pid) - before)
        figures["server, RAM", "MB"].append(resident_mb(pid))


def in_history(event: dict, folder: Path) -> dict:
    """Put a hook's transcript among the others, as its host would."""
    path = folder / "claude/projects/cli" / f"{event['session_id']}.new.jsonl"
    return {"transcript_path": str(shutil.copy(event["transcript_path"], path))}


def enter(folder: Path) -> None:
    """Work in one size's project, with its store and its transcripts."""
    subprocess.run(["git", "init", "-q", folder / "cli"], check=True)
    os.chdir(folder / "cli")
    homes = {"TRINITAS_HOME": "used", "CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex"}
    os.environ.update({name: str(folder / home) for name, home in homes.items()})


def measure(figures: Figures, folder: Path, size: int) -> Steps:
    version = Version(TRINITAS[0], folder / "used")
    shutil.rmtree(version.home, ignore_errors=True)
    if (folder / "learnt").exists():
        shutil.copytree(folder / "learnt", version.home)
    else:
        yield from learn(figures, folder, size)
    figures["database", "MB"].append(megabytes(version.home, "memory.db"))

    labelled = CODING.labels("questions")
    questions = [one["question"] for one in labelled][:: len(labelled) // ROUNDS][:ROUNDS]
    yield from with_a_server(figures, version, questions)
    for question in questions[:5]:
        for name, kind in HOOKS.items():
            host, event = events_of_a_session(version.home, question)[kind]
            yield run(figures, f"{name}, no server", version.hook(host), event)
    for name in ("timeline", "lessons") * 3 + ("stats", "backup"):
        yield run(figures, name, [version.program, name])
    figures["a backup", "MB"].append(megabytes(version.home, "backups/*/*"))
    # Each keeps a quarter of its days.
    yield run(figures, "expiry", [version.program, "cleanup", "--yes", "--days", str(size / 1400 * 90)])
    figures["database after expiry", "MB"].append(megabytes(version.home, "memory.db"))
    version.run("forget", "--yes", "--type", "rule")
    for question in questions[:5]:
        host, event = events_of_a_session(version.home, question)[HOOKS["Stop hook"]]
        yield run(
            figures,
            "Stop hook after expiry and forget",
            version.hook(host),
            event | in_history(event, folder),
        )
    for path in folder.glob("claude/projects/cli/*.new.jsonl"):
        path.unlink()


if __name__ == "__main__":
    with scratch_home() as scratch:
        del os.environ["TRINITAS_NS"]
        kept = Path(sys.argv[1]).resolve() if sys.argv[1:] else scratch
        large, small = defaultdict(list), defaultdict(list)
        runs = [
            (kept / str(size), measure(figures, kept / str(size), size))
            for figures, size in zip((large, small), SIZES, strict=True)
        ]
        while runs:
            folder, steps = runs.pop(0)
            enter(folder)
            runs += [(folder, steps) for _ in itertools.islice(steps, 1)]
        for (name, unit), values in large.items():
            report_ratio(name, statistics.median(values), statistics.median(small[name, unit]), unit)
