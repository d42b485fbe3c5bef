"""Play sessions of Claude Code and Codex to the hooks as they happened, with parallel ones interleaved."""

import itertools
import json
import os
import re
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
_PROCESS_STATUS = re.compile(r"(?m)^Process (?:running with session ID (\d+)|exited with code -?\d+)$")


class Step(NamedTuple):
    """One event, and what the hook answered."""

    time: datetime
    session_id: str
    branch: str
    event: dict
    output: dict

    @property
    def told(self) -> str:
        request = self.output.get("reason", "")  # how Codex is asked to go on after its answer
        return request or self.output.get("hookSpecificOutput", {}).get("additionalContext", "")


class _Session(NamedTuple):
    host: str
    id: str
    path: Path


class _Line(NamedTuple):
    """An entry of a transcript, with the events that come before and after it is written."""

    time: datetime
    session: _Session
    branch: str
    entry: dict
    before: list[dict]
    after: list[dict]


def steps(history: Path, memory: Memory, rollouts: Path | None = None) -> Iterator[Step]:
    """Empty a folder of transcripts, and write it again line by line, with the clock at each line's time.

    `history` is Claude Code's folder, and `rollouts` is Codex's. `memory` stands for the leading server.
    """
    lines = [line for path in sorted(history.glob("*.jsonl")) for line in _claude_code_lines(path)]
    if rollouts:
        lines += [line for path in sorted(rollouts.glob("*.jsonl")) for line in _codex_lines(path)]
    for path in {line.session.path for line in lines}:
        path.unlink()
    now = times.now_ms()
    with mock.patch.object(times, "now_ms", lambda: now):
        for line in sorted(lines, key=lambda line: line.time):
            now = times.to_ms(line.time)
            Path(".git/HEAD").write_text(f"ref: refs/heads/{line.branch}", encoding="utf-8")
            yield from (_send(line, event, memory) for event in line.before)
            with line.session.path.open("a", encoding="utf-8") as transcript:
                transcript.write(json.dumps(line.entry) + "\n")
            yield from (_send(line, event, memory) for event in line.after)


def _claude_code_lines(path: Path) -> list[_Line]:
    session = _Session("claude-code", path.stem, path)
    lines: list[_Line] = []
    commands: dict[str, dict] = {}
    for entry in map(json.loads, path.read_bytes().splitlines()):
        time = datetime.fromisoformat(entry["timestamp"])
        time = max(time, lines[-1].time) if lines else time
        line = _Line(time, session, entry["gitBranch"], entry, [], [])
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


def _codex_lines(path: Path) -> list[_Line]:
    """Return a rollout's lines. A subagent's get no events: what it is told does not reach its parent."""
    entries = [json.loads(line) for line in path.read_bytes().splitlines()]
    meta = entries[0]["payload"]
    session = _Session("codex", meta["id"], path)
    written = itertools.accumulate((datetime.fromisoformat(entry["timestamp"]) for entry in entries), max)
    lines = [
        _Line(time, session, meta["git"]["branch"], entry, [], [])
        for time, entry in zip(written, entries, strict=True)
    ]
    if isinstance(meta["source"], dict) and "subagent" in meta["source"]:
        return lines
    calls: dict[str, dict] = {}
    for at, line in enumerate(lines):
        payload = line.entry["payload"]
        if line.entry["type"] == "compacted":
            line.before.append({"hook_event_name": "PreCompact", "trigger": "auto"})
            line.after.append({"hook_event_name": "SessionStart", "source": "compact"})
        elif payload.get("type") == "user_message":
            # A prompt is logged twice, and the hook runs before both. It gets the time of the second, or
            # its answer would seem to have come before the user spoke.
            is_second = lines[at - 1].entry["payload"].get("role") == "user"
            first = at - 1 if is_second else at
            lines[first] = lines[first]._replace(time=line.time)
            lines[first].before.append({"hook_event_name": "UserPromptSubmit", "prompt": payload["message"]})
        elif payload.get("type") == "task_complete":
            reply = payload.get("last_agent_message")
            line.before.append({"hook_event_name": "Stop", "last_assistant_message": reply})
        elif line.entry["type"] == "response_item":
            line.after.extend(_codex_tool_events(payload, calls))
    lines[0].after.append({"hook_event_name": "SessionStart", "source": "startup"})
    lines[-1].after.append({"hook_event_name": "SessionEnd"})
    return lines


def _codex_tool_events(item: dict, calls: dict[str, dict]) -> Iterator[dict]:
    """Yield the event for a call or a result. `calls` keeps the open ones, by their id or their process's.

    Codex has no event for a failure: a failed command gets the usual one, and a failed patch gets none.
    """
    name, id = item.get("name"), item.get("call_id", "")
    if name in ("exec_command", "apply_patch"):
        is_patch = name == "apply_patch"
        command = item["input"] if is_patch else json.loads(item["arguments"])["cmd"]
        tool = name if is_patch else "Bash"
        calls[id] = {"tool_name": tool, "tool_input": {"command": command}, "tool_use_id": id}
        yield {"hook_event_name": "PreToolUse"} | calls[id]
    elif name == "write_stdin":  # it waits for a command that is still running
        calls[id] = calls.pop(str(json.loads(item["arguments"])["session_id"]), {})
    elif "output" in item and (call := calls.pop(id, {})):
        output = item["output"]
        if call["tool_name"] == "apply_patch":
            if output.startswith('{"output":"Success'):
                yield {"hook_event_name": "PostToolUse", "tool_response": json.loads(output)["output"]} | call
        elif (status := _PROCESS_STATUS.search(output)) and status[1]:
            calls[status[1]] = call
        elif status:
            printed = output[status.end() :].partition("\nOutput:\n")[2]
            yield {"hook_event_name": "PostToolUse", "tool_response": printed} | call


def _send(line: _Line, event: dict, memory: Memory) -> Step:
    """Handle an event in this process."""
    host, id, path = line.session
    session = {"session_id": id, "transcript_path": str(path), "cwd": str(Path.cwd())}
    call = {"input": json.dumps(event | session).encode(), "time": line.time.timestamp()}
    call["variables"] = os.environ | ({"CLAUDE_CODE_ENTRYPOINT": "cli"} if host == "claude-code" else {})
    outputs: list[str] = []
    call |= {"id": os.urandom(8).hex(), "options": {"--host": host}}
    handler.answer(call, outputs.append, handler.Leader(memory=memory))
    output = json.loads("".join(outputs) or "{}")
    return Step(line.time, id, line.branch, event, output)
