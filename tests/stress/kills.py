"""`kill -9` at random moments among servers that write, and a job that runs beside them.

After each round every acknowledged write must be there, and SQLite's and FTS5's integrity checks must pass.
The leader, which does the hook's work, is among the victims in every other round, and another must lead.
"""

import contextlib
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import apsw

from tests.clients import tool_call
from tests.exchange.samples import code_line
from tests.hosts import histories
from tests.leader.windows import leader_among
from tests.repositories import git, repository
from trinitas.store import migrations

JOBS = {
    "import": 0.35,
    "embedding": 1.5,
    "backup": 0.15,
    "migration": 0.15,
    "erasure": 0.15,
    "learn": 0.3,
    "hook": 0.2,
}
"""Each with about as many seconds as it takes, within which the kill falls."""
IMPORTED = 600
SAID = 300
"""The turns in a transcript that `learn` or a hook reads."""
MOST_HOOKS = 10
"""A hook that runs out of time, or finds the store busy, leaves the rest to the next."""
ROUNDS_A_STORE = 21


def launch(steps, *arguments, **options):
    command = [sys.executable, Path(__file__).with_name("process.py"), *map(str, (steps, *arguments))]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
    )


class Writer(threading.Thread):
    def __init__(self, steps, acknowledged):
        super().__init__(daemon=True)
        self.steps, self.acknowledged, self.errors = steps, acknowledged, []
        self.process, self.has_begun = launch(steps, "serve"), threading.Event()
        self.start()

    def run(self):
        with contextlib.suppress(OSError, ValueError):  # it was killed
            while True:
                text = f"written {os.urandom(4).hex()} about the refunds of the shop"
                self.process.stdin.write(
                    json.dumps(tool_call("memory_create", content=text)).encode() + b"\n"
                )
                self.process.stdin.flush()
                result = json.loads(self.process.stdout.readline())["result"]
                if result.get("isError"):
                    self.errors.append(result["content"][0]["text"])
                else:
                    self.acknowledged[result["structuredContent"]["id"]] = text
                self.has_begun.set()
                time.sleep(0.005)
        self.has_begun.set()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.join()
        assert all("newer Trinitas" in error for error in self.errors), self.errors


def ask(path, statement):
    with contextlib.closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as connection:
        connection.set_busy_timeout(30_000)
        return connection.execute(statement).fetchall()


def check_integrity(path):
    """SQLite's check includes FTS5's."""
    assert ask(path, "PRAGMA integrity_check") == [("ok",)]
    assert ask(path, "PRAGMA foreign_key_check") == []
    assert ask(path, "SELECT key FROM memories EXCEPT SELECT rowid FROM words") == []
    unembedded = "SELECT key, number FROM memories, models EXCEPT SELECT key, model FROM vectors"
    assert ask(path, f"{unembedded} EXCEPT SELECT key, model FROM backlog") == []


def prepare_job(kind, folder, number):
    """Write what a job reads. Each round has a home folder of its own."""
    if kind == "import":
        lines = (
            json.dumps(
                {"trinitas": 1, "id": f"{number}-{line}", "ns": "imported", "content": f"imported {line}"}
            )
            for line in range(IMPORTED)
        )
        (folder / "import.ndjson").write_text("\n".join(lines))
    if kind in ("learn", "hook"):
        project = repository(folder / f"home{number}" / "shop")
        (project / "AGENTS.md").write_text(f"# Rules\nKeep rule {number}.")
        git(project, "commit", "--allow-empty", "-m", f"Commit {number}")
        said = (
            code_line(
                f"{number}-{line}",
                "user",
                f"Explain why the refund of order {line} was late.",
                sessionId=f"s{number}",
                cwd=str(project),
            )
            for line in range(SAID)
        )
        histories.write_lines(transcript_of(folder, number), said)


def transcript_of(folder, number):
    return folder / f"home{number}" / ".claude/projects/shop/session.jsonl"


def start_job(kind, steps, folder, number):
    arguments = {
        "import": ("import", folder / "import.ndjson"),
        "embedding": ("reindex",),
        "backup": ("backup", folder / "backups"),
        "migration": ("ns", "list"),
        "erasure": ("forget", "--ns", "imported", "--yes"),
        "learn": ("learn",),
        "hook": ("hook",),
    }
    env = {
        name: value
        for name, value in os.environ.items()
        if (name, kind) != ("TRINITAS_EMBEDDINGS", "embedding")
    }
    home, cwd = folder / f"home{number}", None
    if home.exists():
        env, cwd = histories.environment_with_home(home), home / "shop"
    job = launch(steps + (kind == "migration"), *arguments[kind], env=env, cwd=cwd)
    if kind == "hook":
        event = {"hook_event_name": "Stop", "session_id": f"s{number}", "cwd": str(cwd)}
        job.stdin.write(json.dumps(event | {"transcript_path": str(transcript_of(folder, number))}).encode())
        job.stdin.close()
    job.stdout.readline()
    return job


def check_job(kind, steps, folder, number):
    if kind == "import":  # run again, it completes what was cut off
        assert start_job(kind, steps, folder, number).wait() == 0
        assert ask(folder / "memory.db", f"SELECT count(*) FROM memories WHERE id GLOB '{number}-*'") == [
            (IMPORTED,)
        ]
    if kind in ("learn", "hook"):
        check_session(kind, steps, folder, number)
    for backup in folder.glob("backups/[!.]*") if kind == "backup" else ():
        digest = hashlib.sha256((backup / "memory.db.zst").read_bytes()).hexdigest()
        assert digest == json.loads((backup / "manifest.json").read_bytes())["sha256"]["memory.db.zst"]
    for backup in folder.glob("*.bak") if kind == "migration" else ():
        check_integrity(backup)
        backup.unlink()


def check_session(kind, steps, folder, number):
    """Run again, `learn` or a hook leaves each turn there once, and one digest."""
    counted = "SELECT type, count(*), count(DISTINCT content) FROM memories WHERE {} GROUP BY 1 ORDER BY 1"
    whole = [("session", 1, 1), ("turn", SAID, SAID)]
    for _ in range(MOST_HOOKS if kind == "hook" else 1):
        assert start_job(kind, steps, folder, number).wait() == 0
        found = ask(folder / "memory.db", counted.format(f"session_id = 's{number}'"))
        if found == whole:
            break
    assert found == whole, (kind, found)
    if kind == "learn":
        of_project = f"content IN ('Commit {number}', 'Keep rule {number}.')"
        assert ask(folder / "memory.db", counted.format(of_project)) == [
            ("commit", 1, 1),
            ("instruction", 1, 1),
        ]


def wait_for_work(kind, path, job, number):
    """Until the job has stored something, so that the kill falls in its work and not before it."""
    progress = "SELECT max(seq) FROM vectors"
    if kind != "embedding":
        progress = f"SELECT count(*) FROM memories WHERE session_id = 's{number}'"
    before = ask(path, progress)
    while job.poll() is None and ask(path, progress) == before:
        time.sleep(0.01)


def trial(folder, rounds, writers=4, seed=0):
    chance, counts, acknowledged, steps = random.Random(seed), Counter(), {}, 0
    path, running = folder / "memory.db", []
    with contextlib.ExitStack() as stack:
        stack.callback(os.environ.pop, "TRINITAS_DB")
        stack.callback(lambda: [writer.process.kill() for writer in running])
        os.environ["TRINITAS_DB"] = str(path)
        for number in range(rounds):
            running += [Writer(steps, acknowledged) for _ in range(writers - len(running))]
            assert all(writer.has_begun.wait(60) for writer in running)
            assert all(writer.is_alive() for writer in running)
            leader = leader_among(os.environ["TRINITAS_HOME"], running)
            kind = list(JOBS)[number % len(JOBS)]
            prepare_job(kind, folder, number)
            job = start_job(kind, steps, folder, number)
            if kind in ("embedding", "learn", "hook"):
                wait_for_work(kind, path, job, number)
            time.sleep(chance.uniform(0, JOBS[kind]))
            assert job.poll() in (None, 0)
            counts[f"jobs killed during {kind}"] += job.poll() is None
            victims = set(chance.sample(running, chance.randint(1, writers)))
            if number % 2 == 0:
                victims.add(leader)
            for process in (job, *(writer.process for writer in victims)):
                process.kill()
            job.wait()
            counts["servers killed"] += len(victims)
            counts["leaders killed"] += leader in victims

            steps = ask(path, "PRAGMA user_version")[0][0] - 1 - len(migrations.STEPS)
            for writer in [writer for writer in running if writer in victims or writer.steps != steps]:
                writer.kill()
                running.remove(writer)
            promised = dict(acknowledged)
            assert promised.items() <= dict(ask(path, "SELECT id, content FROM memories")).items()
            check_integrity(path)
            check_job(kind, steps, folder, number)
    return counts + Counter(
        {"rounds": rounds, "acknowledged writes": len(promised), "migrations done": steps}
    )


if __name__ == "__main__":
    total, wanted = Counter(), int(sys.argv[1]) if sys.argv[1:] else 200
    for first in range(0, wanted, ROUNDS_A_STORE):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(TRINITAS_HOME=scratch, TRINITAS_NS="stress", TRINITAS_EMBEDDINGS="off")
            total += trial(Path(scratch), min(ROUNDS_A_STORE, wanted - first), seed=first)
        print(dict(total), flush=True)
    print("Nothing was lost, and every check passed.")
