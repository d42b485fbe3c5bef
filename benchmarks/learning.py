"""What a new user gets from real coding sessions: the time that `learn` takes, and a replay of the hooks.

Usage: scripts/bench learning [FOLDER]. A FOLDER gets a sample of the replay's injections to read.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import datasets
from benchmarks.coding import context_of
from benchmarks.harness import TRINITAS, report, scratch_home
from benchmarks.projects import CODING
from trinitas import Memory
from trinitas.events.readers.base import text_of
from trinitas.events.readers.claude_code import typed_text
from trinitas.hooks import handler
from trinitas.hosts.claude_code import EDITING_TOOLS, READING_TOOLS
from trinitas.results.budget import count_tokens
from trinitas.sessions.prompt import Prompt
from trinitas.sessions.reminding import Sessions

SAMPLE = 100


def learn() -> None:
    started = time.perf_counter()
    subprocess.run([TRINITAS[0], "learn"], check=True, capture_output=True)
    report("learn, in seconds", time.perf_counter() - started, at_most=15)


def events_of(entry: dict) -> Iterator[tuple[dict, str]]:
    """The hook events that Claude Code sent for an entry of its transcript, each with what set it off."""
    content = entry["message"]["content"]
    if entry.get("isCompactSummary"):
        yield {"hook_event_name": "SessionStart", "source": "compact"}, ""
    elif entry["type"] == "user" and not entry.get("isMeta") and (prompt := typed_text(text_of(content))):
        yield {"hook_event_name": "UserPromptSubmit", "prompt": prompt}, prompt
    for block in content if isinstance(content, list) else ():
        if block.get("name") in READING_TOOLS + EDITING_TOOLS:
            yield {"hook_event_name": "PreToolUse", "tool_input": block["input"]}, str(block["input"])
        elif block.get("is_error") and str(block["content"]).startswith("Exit code"):
            yield {"hook_event_name": "PostToolUseFailure", "error": block["content"]}, block["content"]


def send(event: dict) -> str:
    """Handle an event in this process, and return what the agent is told."""
    call = {"input": json.dumps(event).encode(), "variables": dict(os.environ), "id": os.urandom(8).hex()}
    outputs: list[str] = []
    handler.answer(call | {"options": {}}, outputs.append)
    return context_of("".join(outputs))


def replay(transcripts: list[Path], folder: Path) -> None:
    """Send each session's events to the hooks, oldest session first, starting from an empty store."""
    sessions = {path: list(map(json.loads, path.read_bytes().splitlines())) for path in transcripts}
    tokens, injections = [], []
    for path, entries in sorted(sessions.items(), key=lambda pair: pair[1][0]["timestamp"]):
        common = {"session_id": entries[0]["sessionId"], "transcript_path": str(path)}
        Path(".git/HEAD").write_text(f"ref: refs/heads/{entries[0]['gitBranch']}", encoding="utf-8")
        said, task = [send(common | {"hook_event_name": "SessionStart"})], ""
        for event, cause in (event for entry in entries for event in events_of(entry)):
            said.append(send(common | event))
            if cause and "\n- [" in said[-1]:
                injections.append(
                    {"task": task, "event": event["hook_event_name"], "cause": cause, "said": said[-1]}
                )
            task = event["prompt"] if len(event.get("prompt", "")) > 40 else task
        send(common | {"hook_event_name": "SessionEnd"})
        tokens.append(sum(map(count_tokens, said)))
    report("replay: tokens injected in the median session", statistics.median(tokens), at_most=3000)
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
        paths = sorted(CODING.unpack(scratch).glob("*.jsonl"))
        learn()
        os.environ["TRINITAS_HOME"] = str(scratch / "empty")
        replay(paths, kept)
