"""What a new user gets from real coding sessions after `install` and `learn`: asked, unasked and in a replay.

Usage: scripts/bench learning [FOLDER]. Embedding takes a few minutes; a FOLDER keeps the store, and gets a
sample of the replay's injections to read.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import datasets
from benchmarks.coding import answered, reply_to
from benchmarks.harness import TRINITAS, Server, report, scratch_home
from trinitas.events.readers.base import text_of
from trinitas.events.readers.claude_code import typed_text
from trinitas.hooks.handler import Hook
from trinitas.hosts.claude_code import EDITING_TOOLS, READING_TOOLS
from trinitas.results.budget import count_tokens

ORIGINAL_FOLDER = b"/home/dev/cli"
SAMPLE = 100


def set_up(folder: Path) -> list[Path]:
    """Put the transcripts where Claude Code keeps them, as if they were held in a new repository."""
    project, history = folder / "cli", folder / "claude" / "projects" / "cli"
    history.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    with tarfile.open(datasets.path_of("coding/sessions.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            text = archive.extractfile(member).read().replace(ORIGINAL_FOLDER, project.as_posix().encode())
            (history / Path(member.name).name).write_bytes(text)
    del os.environ["TRINITAS_NS"]
    os.environ.update(TRINITAS_HOME=str(folder / "home"), CLAUDE_CONFIG_DIR=str(folder / "claude"))
    os.environ["CODEX_HOME"] = str(folder / "codex")
    os.chdir(project)
    return sorted(history.glob("*.jsonl"))


def context_of(output: str | bytes) -> str:
    return json.loads(output)["hookSpecificOutput"]["additionalContext"] if output else ""


def first_prompt(prompt: str) -> str:
    """What the prompt hook gives a new session."""
    event = {"hook_event_name": "UserPromptSubmit", "session_id": os.urandom(8).hex(), "prompt": prompt}
    event["transcript_path"] = "none.jsonl"
    return context_of(subprocess.check_output([TRINITAS[0], "hook"], input=json.dumps(event).encode()))


def unasked(name: str, questions: list[dict], target: float) -> None:
    replies = [first_prompt(one["question"]) for one in questions]
    report(f"unasked, {name}: within 2,000", answered(questions, replies, 2000), at_least=target)
    unrelated = json.loads(datasets.path_of("coding/unrelated.json").read_bytes())
    report(
        f"unasked, {name}: noise",
        statistics.mean(bool(first_prompt(text)) for text in unrelated),
        at_most=0.1,
    )


def learn_and_ask() -> None:
    started = time.perf_counter()
    subprocess.run([TRINITAS[0], "learn"], check=True, capture_output=True)
    report("learn, in seconds", time.perf_counter() - started, at_most=15)
    questions = json.loads(datasets.path_of("coding/questions.json").read_bytes())
    unasked("no server", questions, 0.5)
    with Server([*TRINITAS, "--detail", "brief"]) as server:
        server.wait_for_vectors()
        replies = [reply_to(server, one["question"]) for one in questions]
        report("asked: within 2,000", answered(questions, replies, 2000), at_least=0.62)
        report("asked: within 6,000", answered(questions, replies, 6000), at_least=0.8)
        unasked("with a server", questions, 0.58)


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


def replay(transcripts: list[Path], folder: Path) -> None:
    """Send each session's events to the hooks, oldest session first, starting from an empty store."""
    sessions = {path: list(map(json.loads, path.read_bytes().splitlines())) for path in transcripts}
    tokens, injections = [], []
    for path, entries in sorted(sessions.items(), key=lambda pair: pair[1][0]["timestamp"]):
        common = {"session_id": entries[0]["sessionId"], "transcript_path": str(path)}
        Path(".git/HEAD").write_text(f"ref: refs/heads/{entries[0]['gitBranch']}", encoding="utf-8")
        said, task = [context_of(Hook(common | {"hook_event_name": "SessionStart"}, {}).answer())], ""
        for event, cause in (event for entry in entries for event in events_of(entry)):
            said.append(context_of(Hook(common | event, {}).answer()))
            if cause and "\n- [" in said[-1]:
                injections.append(
                    {"task": task, "event": event["hook_event_name"], "cause": cause, "said": said[-1]}
                )
            task = event["prompt"] if len(event.get("prompt", "")) > 40 else task
        Hook(common | {"hook_event_name": "SessionEnd"}, {}).answer()
        tokens.append(sum(map(count_tokens, said)))
    report("replay: tokens injected in the median session", statistics.median(tokens), at_most=3000)
    report("replay: injections at prompts, files and failures", len(injections))
    sample = random.Random(0).sample(injections, SAMPLE)
    (folder / "injections.json").write_text(json.dumps(sample, indent=1), encoding="utf-8")


if __name__ == "__main__":
    with scratch_home() as scratch:
        kept = Path(sys.argv[1]).absolute() if sys.argv[1:] else scratch
        paths = set_up(kept)
        learn_and_ask()
        os.environ["TRINITAS_HOME"] = str(scratch)
        replay(paths, kept)
