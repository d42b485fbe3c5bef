"""Read what Codex's tools did. Newer rollouts have an item for each, and older ones a call and its output."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from trinitas.events import commands, tool_calls
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import (
    Entry,
    decoded,
    exit_code_in,
    object_in,
    objects_in,
    string_in,
    text_of,
)
from trinitas.results.budget import Json

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_SHELL = r"(sh|shell|cmd)(\.exe)?$"
_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")
_EXIT_CODE = r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)$"


class CodexTools:
    """Adds the commands, files and answers in one rollout to its reader."""

    def __init__(self, reader: ActivityReader) -> None:
        self._reader = reader
        self.open_calls: dict[str, tuple[str, Any]] = {}
        """The name and arguments of each call since the last prompt that has no result yet."""

    def parse_item(self, at: Entry, item: Json) -> None:
        """Add a completed item."""
        at.key = f"{at.session_id}/{item.get('id')}"
        if item.get("type") not in ("CommandExecution", "FileChange"):
            return
        self.open_calls.pop(string_in(item, "id"), None)  # its output will only repeat this
        if item["type"] == "CommandExecution":
            output = string_in(item, "aggregated_output")
            self._add_command(at, item, output, exit_code_in(item, "exit_code"))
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
        if tool in _SHELL_TOOLS:
            self._add_command(at, fields, output, exit_code)
        elif tool == "apply_patch" and (exit_code == 0 or output.startswith("Success")):
            self._reader.add_files(at, tool_calls.files_in(arguments), changed=True)
        elif tool == "request_user_input":
            self._reader.add_answers(at, _questions_and_answers(fields, decoded(result)))

    def _add_command(self, at: Entry, call: Json, output: str, exit_code: int | None) -> None:
        """Add a command that has ended. Codex reads files with commands, and once patched them so too."""
        command = _command_line(call.get("cmd") or call.get("command"))
        if exit_code is None:
            return
        patched = tool_calls.files_in(command)
        shown = tool_calls.files_shown_by(command)
        if exit_code == 0:
            self._reader.add_files(at, patched or shown, changed=bool(patched))
        only_reads = shown and exit_code == 0 and not commands.steps(command)
        if not (patched or only_reads):
            self._reader.add_command(at, command, "", output, failed=exit_code != 0, call=call)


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
    return (output, int(code[1][:9])) if code else (result, None)
