"""The time that `learn` takes on real sessions, and what the prompt hook makes of some sample notes.

Usage: scripts/bench learning
"""

import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import TRINITAS, report, scratch_home
from benchmarks.projects import CODING
from trinitas import Memory
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions


def learn() -> None:
    started = time.perf_counter()
    subprocess.run([TRINITAS[0], "learn"], check=True, capture_output=True)
    report("learn, in seconds", time.perf_counter() - started, at_most=15)


def sample_notes(home: Path) -> None:
    """Prompt with the sample notes' own questions, and then with questions on other matters."""
    topics = datasets.sample_notes()
    others = [
        one["question"] for name in ("stackfaq", "locomo-dev") for one in datasets.load(name)[0]["questions"]
    ]
    with Memory(home / "notes.db", embeddings="off") as memory:

        def told(prompt: str) -> list[str]:
            return [item["id"] for item in Sessions(memory).reminders(Prompt(prompt), [])]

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
        CODING.unpack(scratch)
        learn()
