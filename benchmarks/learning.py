"""What a new user gets from real coding sessions: the time that `learn` takes, and a replay of the hooks.

Usage: scripts/bench learning [FOLDER]. A FOLDER gets a sample of the replay's injections to read.
"""

import collections
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import datasets, replay
from benchmarks.harness import TRINITAS, report, scratch_home
from benchmarks.projects import CODING
from trinitas import Memory
from trinitas.results.budget import count_tokens
from trinitas.sessions.prompt import Prompt
from trinitas.sessions.reminding import Sessions

SAMPLE = 100


def learn() -> None:
    started = time.perf_counter()
    subprocess.run([TRINITAS[0], "learn"], check=True, capture_output=True)
    report("learn, in seconds", time.perf_counter() - started, at_most=15)


def play(history: Path, memory: Memory, folder: Path) -> None:
    """Send the sessions' events to the hooks, starting from an empty store."""
    tokens, tasks, injections = collections.Counter(), {}, []
    for step in replay.steps(history, memory):
        tokens[step.session_id] += count_tokens(step.told)
        if step.event["hook_event_name"] != "SessionStart" and "\n- [" in step.told:
            injections.append({"task": tasks.get(step.session_id), "event": step.event, "said": step.told})
        if len(step.event.get("prompt", "")) > 40:
            tasks[step.session_id] = step.event["prompt"]
    report("replay: tokens injected in the median session", statistics.median(tokens.values()), at_most=3000)
    report("replay: injections at prompts, files and failures", len(injections))
    sample = random.Random(0).sample(injections, SAMPLE)
    (folder / "injections.json").write_text(json.dumps(sample, indent=1), encoding="utf-8")


def sample_notes(home: Path) -> None:
    """Prompt with the sample notes' own questions, and then with questions on other matters."""
    topics = datasets.sample_notes()
    others = [
        one["question"] for name in ("stackfaq", "locomo-dev") for one in datasets.load(name)[0]["questions"]
    ]
    with Memory(home / "notes.db", embeddings="off") as memory:

        def told(prompt: str) -> list[str]:
            return [item["id"] for item in Sessions(memory).reminders(Prompt(prompt), []).items]

        ids = [memory.capture(one["current"], one["type"], title=one["title"]).id for one in topics]
        found = [
            id in told(text) for id, topic in zip(ids, topics, strict=True) for text in topic["questions"]
        ]
        report("sample notes: prompts that get their answer", statistics.mean(found))
        report(
            "sample notes: unrelated prompts that get anything", statistics.mean(map(bool, map(told, others)))
        )


if __name__ == "__main__":
    with scratch_home() as scratch:
        sample_notes(scratch)
        kept = Path(sys.argv[1]).absolute() if sys.argv[1:] else scratch
        kept.mkdir(exist_ok=True)
        history = CODING.unpack(scratch)
        learn()
        os.environ["TRINITAS_HOME"] = str(scratch / "empty")
        with Memory() as leader:
            play(history, leader, kept)
