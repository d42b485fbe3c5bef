"""Each hook event beside a bare `python -c pass` at 100,000 memories, and what a prompt gets injected."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import datasets
from benchmarks.harness import TRINITAS, report, report_ratio, scratch_home
from benchmarks.large_stores import made_up_texts
from trinitas import Memory
from trinitas.sessions.prompt import Prompt
from trinitas.sessions.reminding import Sessions

MEMORIES = 100_000
ROUNDS = 25


def milliseconds(command: list[str], event: dict | None = None) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, check=True)
    if done.stderr:
        raise RuntimeError(done.stderr)
    return (time.perf_counter() - started) * 1000


def fill(home: Path) -> None:
    """Four in five are turns."""
    with (home / "all.ndjson").open("w", encoding="utf-8") as file:
        for number, text in enumerate(made_up_texts(MEMORIES)):
            kind = {"type": "turn", "role": "user", "session_id": str(number // 25)} if number % 5 else {}
            print(
                json.dumps({"trinitas": 1, "id": str(number), "content": text, "type": "decision"} | kind),
                file=file,
            )
    subprocess.run([TRINITAS[0], "import", home / "all.ndjson"], capture_output=True, check=True)


def other_hosts_events(home: Path, number: int) -> dict[str, tuple[str, dict]]:
    """Codex calls the hook after every command, and Cursor's edits are stored one by one."""
    rollout = home / "rollout.jsonl"
    items = [
        {"type": "UserMessage", "content": f"Run check number {number}"},
        {"type": "CommandExecution", "id": f"c{number}", "command": "make check", "exit_code": 0},
    ]
    with rollout.open("a", encoding="utf-8") as file:
        for item in items:
            line = {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
            print(json.dumps(line, separators=(",", ":")), file=file)
    common = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": str(home)}
    codex = common | {"turn_id": "t", "transcript_path": str(rollout), "tool_use_id": f"c{number}"}
    command = {"tool_name": "Bash", "tool_input": {"command": f"cat src/new{number}.py | tail -5"}}
    edit = {
        "hook_event_name": "postToolUse",
        "tool_name": "Write",
        "tool_input": {"file_path": f"{number}.py"},
    }
    return {
        "Codex's command, with nothing to say": ("codex", codex | command),
        "Codex's Stop": ("codex", codex | {"hook_event_name": "Stop", "session_id": "codex"}),
        "Cursor's edit": ("cursor", common | edit | {"session_id": "cursor"}),
    }


def time_events(home: Path) -> None:
    """The installer gives a hook its folders, as TRINITAS_HOME does here."""
    transcript, times = home / "transcript.jsonl", {}
    questions = [one["question"] for one in datasets.load("stackfaq")[0]["questions"]]
    for number, text in enumerate(made_up_texts(ROUNDS)):
        with transcript.open("a", encoding="utf-8") as file:
            for role in ("user", "assistant"):
                line = {"type": role, "uuid": f"{role}{number}", "message": {"content": text * 3}}
                print(
                    json.dumps(line),
                    json.dumps({"type": "user", "message": {"content": []}, "toolUseResult": "x" * 50_000}),
                    sep="\n",
                    file=file,
                )
        common = {
            "session_id": "s",
            "cwd": str(home),
            "transcript_path": str(transcript),
            "prompt": f"{questions[number * 40]} {text}",
        }
        common |= {"tool_input": {"file_path": f"src/new{number}.py"}, "error": f"ValueError: {text}"}
        for name in ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUseFailure", "Stop"):
            times.setdefault(name, []).append(
                milliseconds([TRINITAS[0], "hook"], common | {"hook_event_name": name})
            )
            times.setdefault("bare", []).append(milliseconds([sys.executable, "-c", "pass"]))
        for name, (host, event) in other_hosts_events(home, number).items():
            times.setdefault(name, []).append(milliseconds([TRINITAS[0], "hook", "--host", host], event))
    bare = statistics.median(times.pop("bare"))
    for name, some in times.items():
        report_ratio(
            f"{name} / python -c pass",
            statistics.median(some),
            bare,
            at_most=3 if name == "PreToolUse" or "nothing to say" in name else 8,
        )


def judge_reminders(home: Path) -> None:
    """On the sample notes, asked their own questions and then questions on other matters."""
    topics = datasets.sample_notes()
    with Memory(home / "coding.db", embeddings="off") as memory:
        sessions, found = Sessions.over(memory), []
        ids = [memory.capture(one["current"], one["type"], title=one["title"]).id for one in topics]
        for id, topic in zip(ids, topics, strict=True):
            found += [
                id in [item["id"] for item in sessions.reminders(Prompt(text), []).items]
                for text in topic["questions"]
            ]
        others = [
            one["question"]
            for name in ("stackfaq", "locomo-dev")
            for one in datasets.load(name)[0]["questions"]
        ]
        report("prompts that get their answer injected", statistics.mean(found))
        report(
            "unrelated prompts that get anything",
            statistics.mean(bool(sessions.reminders(Prompt(text), []).items) for text in others),
        )


if __name__ == "__main__":
    with scratch_home() as folder:
        judge_reminders(folder)
        fill(folder)
        time_events(folder)
