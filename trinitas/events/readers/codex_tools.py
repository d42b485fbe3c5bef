"""Read what Codex's tools did. Newer rollouts have an item for each, and older ones a call and its output."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from trinitas.events import commands, tool_calls
from trinitas.events.readers import codex_scripts
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import Entry, text_of
from trinitas.files.json_fields import decoded, exit_code_in, object_in, objects_in, string_in
from trinitas.redaction import private_sections
from trinitas.results.budget import Json

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_PROCESS_TOOLS = (*_SHELL_TOOLS, "write_stdin")
_SCRIPT_TOOLS = ("exec", "wait")
_SHELL = r"(sh|shell|cmd)(\.exe)?$"
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")
_EXIT_CODE = r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$"
_STILL_RUNNING = r"(?m)^(?:Process|Script) running with (?:session|cell) ID (\S+)$"


class CodexTools:
    """Adds the commands, files and answers in one rollout to its reader."""

    def __init__(self, reader: ActivityReader) -> None:
        self._reader = reader
        self.open_calls: dict[str, tuple[str, Any]] = {}
        """The name and arguments of each call since the last prompt that has no result yet."""
        self.has_items = False
        """Whether the rollout has an item for each command and change, also for those of scripts."""
        self._running: dict[str, tuple[str, Json, str]] = {}
        """By process, the key, arguments and output so far of each command that outlasted its call."""
        self._ended_in_scripts: set[str] = set()

    def start_turn(self) -> None:
        """Stop waiting for the last turn's calls. A hook that reads on from here knows none of them."""
        self.open_calls.clear()
        self._running.clear()
        self._ended_in_scripts.clear()

    def parse_end(self, at: Entry, end: Json) -> None:
        """Add a command whose end some versions log, if it outlasted its call or a script ran it."""
        key, call, _ = self._running.pop(str(end.get("process_id")), ("", end, ""))
        if not key and any(tool in _SCRIPT_TOOLS for tool, _ in self.open_calls.values()):
            key = f"{at.session_id}/{end.get('call_id')}"
            self._ended_in_scripts.add(_command_line(end.get("command")))
        if key:
            output = string_in(end, "aggregated_output")
            self._add_command(at.keyed(key), call, output, exit_code_in(end, "exit_code"))

    def parse_item(self, at: Entry, item: Json) -> None:
        """Add a completed item."""
        at.key = f"{at.session_id}/{item.get('id')}"
        if item.get("type") not in ("CommandExecution", "FileChange"):
            return
        self.has_items = True
        self.open_calls.pop(string_in(item, "id"), None)  # its output will only repeat this
        if item["type"] == "CommandExecution":
            self._running.pop(str(item.get("process_id")), None)
            output = string_in(item, "aggregated_output")
            if (exit_code := exit_code_in(item, "exit_code")) is not None:
                self._add_command(at, item, output, exit_code)
        elif item.get("status", "completed") == "completed":
            self._reader.add_files(at, object_in(item, "changes"), changed=True)

    def parse_response_item(self, at: Entry, item: Json) -> None:
        """Note a call, or add what came of it."""
        kind, call_id = item.get("type"), string_in(item, "call_id")
        if string_in(item, "namespace").startswith("mcp"):  # it may have the name of one of Codex's own
            return
        if kind == "function_call":
            self.open_calls[call_id] = (string_in(item, "name"), decoded(item.get("arguments")))
        elif kind == "custom_tool_call":
            self.open_calls[call_id] = (string_in(item, "name"), item.get("input"))
        elif kind in ("function_call_output", "custom_tool_call_output") and call_id in self.open_calls:
            at.key = f"{at.session_id}/{call_id}"
            self._add_result(at, *self.open_calls.pop(call_id), text_of(item.get("output")))

    def _add_result(self, at: Entry, tool: str, arguments: Any, result: str) -> None:
        output, exit_code = _outcome(result)
        fields = object_in(arguments)
        running = re.search(_STILL_RUNNING, result.partition("\nOutput:")[0])
        if tool in _PROCESS_TOOLS:
            if running or exit_code is not None:
                self._follow_command(at, fields, output, exit_code, running and running[1])
        elif tool in _SCRIPT_TOOLS and not self.has_items:
            script = arguments if isinstance(arguments, str) else ""
            start = self._running.pop(f"cell {fields.get('cell_id')}", (at.key, {"script": script}, ""))
            key, call, printed = start[0], start[1], f"{start[2]}\n{output}"
            if running:
                self._running[f"cell {running[1]}"] = key, call, printed
            else:
                self._add_script(
                    at.keyed(key), call["script"], printed, result.startswith("Script completed")
                )
        elif tool == "wait_agent":
            for agent, status in object_in(decoded(result), "status").items():
                self.add_report(at, agent, status)
        elif tool == "apply_patch" and (exit_code == 0 or output.startswith("Success")):
            self._reader.add_files(at, tool_calls.files_in(arguments), changed=True)
        elif tool == "request_user_input":
            self._reader.add_answers(at, _questions_and_answers(fields, decoded(result)))

    def add_report(self, at: Entry, agent: str, status: Any) -> None:
        """Add what a subagent found. Its parent may hear that twice, so the key is made of its start."""
        report = string_in(status, "completed")
        key = f"{at.session_id}/{agent} {private_sections.for_naming(report)[:300]}"
        self._reader.add_report(at.keyed(key), "Subagent", report)

    def _add_script(self, at: Entry, script: str, output: str, has_completed: bool) -> None:
        """Add a script's commands and changes. A command has an exit code only if the script printed that."""
        calls, results = codex_scripts.calls_in(script), codex_scripts.results_in(output)
        commands_run = sum(tool in _PROCESS_TOOLS for tool, _ in calls)
        if len(results) != commands_run:  # nothing shows which is whose
            results = (
                [{"output": output if commands_run == 1 else ""}] * commands_run if has_completed else []
            )
        for number, (tool, call) in enumerate(calls):
            here = at.keyed(f"{at.key}/{number}")
            if tool == "apply_patch" and has_completed:
                self._reader.add_files(here, call["files"], changed=True)
            elif tool in _PROCESS_TOOLS and results:
                result = results.pop(0)
                printed, exit_code = string_in(result, "output"), exit_code_in(result, "exit_code")
                if call.get("cmd") not in self._ended_in_scripts:
                    self._follow_command(here, call, printed, exit_code, result.get("session_id"))

    def _follow_command(
        self, at: Entry, call: Json, output: str, exit_code: int | None, process: Any
    ) -> None:
        """Add a command, unless its `process` still runs. The call may be one that asks after that."""
        key, call, earlier = self._running.pop(str(call.get("session_id")), (at.key, call, ""))
        if process and exit_code is None:
            self._running[str(process)] = key, call, earlier + output
        else:
            self._add_command(at.keyed(key), call, earlier + output, exit_code)

    def _add_command(self, at: Entry, call: Json, output: str, exit_code: int | None) -> None:
        """Add a command. Codex reads files with commands, and once patched them so too."""
        command = _command_line(call.get("cmd") or call.get("command"))
        failed = None if exit_code is None else exit_code != 0
        patched = tool_calls.files_in(command)
        shown = tool_calls.files_shown_by(command)
        if not failed:
            self._reader.add_files(at, patched or shown, changed=bool(patched))
        only_reads = shown and not failed and not commands.steps(command)
        if not (patched or only_reads):
            self._reader.add_command(at, command, "", output, failed=failed, call=call)


def _command_line(words: Any) -> str:
    """Return a command as it would be typed, without the shell that was started for it."""
    if not isinstance(words, list):
        return words if isinstance(words, str) else ""
    command = list(map(str, words))
    if len(command) >= 3 and re.search(_SHELL, command[0]) and command[-2] in _SCRIPT_FLAGS:
        return command[-1]
    return shlex.join(command)


def _questions_and_answers(arguments: Json, result: Any) -> Iterator[tuple[str, str]]:
    for question in objects_in(arguments.get("questions")):
        chosen = object_in(result, "answers", string_in(question, "id")).get("answers")
        yield string_in(question, "question"), text_of(chosen)


def _outcome(result: str) -> tuple[str, int | None]:
    """Return the output and the exit code in a call's result, which is JSON or has a heading."""
    fields = object_in(decoded(result))
    if "metadata" in fields:
        return string_in(fields, "output"), exit_code_in(fields["metadata"], "exit_code")
    heading, separator, output = result.partition("\nOutput:")
    code = re.search(_EXIT_CODE, heading) if separator else None
    return output if separator else result, int(code[1][:9]) if code else None
