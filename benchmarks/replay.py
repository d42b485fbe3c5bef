"""Play Claude Code's transcripts to the hooks as they happened, with parallel sessions interleaved."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from trinitas import Memory, times
from trinitas.events.readers.base import text_of
from trinitas.events.readers.claude_code import typed_text
from trinitas.hooks import handler
from trinitas.hosts.claude_code import EDITING_TOOLS, READING_TOOLS

_HOOKED_TOOLS = (*READING_TOOLS, *EDITING_TOOLS, "Bash")


class Step(NamedTuple):
    """One event, and what the hook answered."""

    time: datetime
    session_id: str
    branch: str
    event: dict
    output: dict

    @property
    def told(self) -> str:
        return self.output.get("hookSpecificOutput", {}).get("additionalContext", "")


class _Line(NamedTuple):
    """An entry of a transcript, with the events that come before and after it is written."""

    time: datetime
    path: Path
    entry: dict
    before: list[dict]
    after: list[dict]


def steps(history: Path, memory: Memory) -> Iterator[Step]:
    """Empty a folder of transcripts, and write it again line by line, with the clock at each line's time.

    `memory` stands for the leading server.
    """
    lines = [line for path in sorted(history.glob("*.jsonl")) for line in _lines_of(path)]
    for path in history.glob("*.jsonl"):
        path.unlink()
    now = times.now_ms()
    with mock.patch.object(times, "now_ms", lambda: now):
        for line in sorted(lines, key=lambda line: line.time):
            now = times.to_ms(line.time)
            Path(".git/HEAD").write_text(f"ref: refs/heads/{line.entry['gitBranch']}", encoding="utf-8")
            yield from (_send(line, event, memory) for event in line.before)
            with line.path.open("a", encoding="utf-8") as transcript:
                transcript.write(json.dumps(line.entry) + "\n")
            yield from (_send(line, event, memory) for event in line.after)


def _lines_of(path: Path) -> list[_Line]:
    lines: list[_Line] = []
    commands: dict[str, dict] = {}
    for entry in map(json.loads, path.read_bytes().splitlines()):
        time = datetime.fromisoformat(entry["timestamp"])
        line = _Line(max(time, lines[-1].time) if lines else time, path, entry, [], [])
        content = entry["message"]["content"]
        if entry.get("isCompactSummary"):
            line.after.append({"hook_event_name": "SessionStart", "source": "compact"})
        elif entry["type"] == "user" and not entry.get("isMeta") and (prompt := typed_text(text_of(content))):
            line.before.append({"hook_event_name": "UserPromptSubmit", "prompt": prompt})
            _stop_after(lines)
        line.after.extend(_tool_events(content if isinstance(content, list) else [], commands))
        lines.append(line)
    _stop_after(lines)
    lines[0].before.insert(0, {"hook_event_name": "SessionStart", "source": "startup"})
    lines[-1].after.append({"hook_event_name": "SessionEnd"})
    return lines


def _stop_after(lines: list[_Line]) -> None:
    """End the agent's turn, if it had replied and was not interrupted."""
    is_reply = lines and lines[-1].entry["type"] == "assistant"
    if is_reply and (reply := text_of(lines[-1].entry["message"]["content"])):
        lines[-1].after.append({"hook_event_name": "Stop", "last_assistant_message": reply})


def _tool_events(blocks: list[dict], commands: dict[str, dict]) -> Iterator[dict]:
    """Yield the events for some calls and results. `commands` keeps the shell's calls until their results."""
    for block in blocks:
        if block.get("name") in _HOOKED_TOOLS:
            call = {"tool_name": block["name"], "tool_input": block["input"], "tool_use_id": block["id"]}
            if block["name"] == "Bash":
                commands[block["id"]] = call
            yield {"hook_event_name": "PreToolUse"} | call
        elif block.get("is_error") and str(block["content"]).startswith("Exit code"):
            call = commands.get(block["tool_use_id"], {})
            yield {"hook_event_name": "PostToolUseFailure", "error": block["content"]} | call
        elif (call := commands.get(block.get("tool_use_id", ""), {})) and not block.get("is_error"):
            response = {"stdout": str(block["content"])}
            yield {"hook_event_name": "PostToolUse", "tool_response": response} | call


def _send(line: _Line, event: dict, memory: Memory) -> Step:
    """Handle an event in this process."""
    session = {"session_id": line.path.stem, "transcript_path": str(line.path), "cwd": str(Path.cwd())}
    call = {"input": json.dumps(event | session).encode(), "time": line.time.timestamp()}
    call["variables"] = os.environ | {"CLAUDE_CODE_ENTRYPOINT": "cli"}
    outputs: list[str] = []
    call |= {"id": os.urandom(8).hex(), "options": {"--host": "claude-code"}}
    handler.answer(call, outputs.append, handler.Leader(memory=memory))
    output = json.loads("".join(outputs) or "{}")
    return Step(line.time, line.path.stem, line.entry["gitBranch"], event, output)
