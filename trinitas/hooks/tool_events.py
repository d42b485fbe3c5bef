"""Read a tool event from any host: its files, its command, and whether that failed."""

import re
from typing import Any

from trinitas.events import checks, commands, outcomes, tool_calls
from trinitas.files import last_lines
from trinitas.files.json_fields import decoded, object_in, string_in

_BEFORE_A_TOOL = ("PreToolUse", "preToolUse", "BeforeTool")
_AFTER_A_FAILURE = ("PostToolUseFailure", "postToolUseFailure")
_SHELL_TOOLS = "bash powershell shell exec run_shell_command run_in_terminal runterminalcommand".split()
_EDITING_WORDS = ("edit", "write", "replace", "create_file", "createfile", "patch")
_RESULT_FIELDS = ("tool_response", "tool_result", "tool_output")
_OUTPUT_FIELDS = ("output", "stdout", "stderr", "error", "llmContent", "text_result_for_llm")
# Gemini CLI, Devin, Copilot CLI and VS Code give the exit code only in a line after the output.
_EXIT_LINE = r"(?im)^(?:exit code:|<.*exit code|command exited with code) (-?\d+)>?$"
_FRAME = r"(?m)^</?untrusted_context>$|^Output: |^Process Group PGID: \d+$"
_REFUSAL = (
    r"(?i)\W*(error|failed|could not|(string replacement|applying patch) failed|the user (chose|cancel))"
)
_LAST_CHARACTERS = 200


class ToolEvent:
    """One call of a tool, before or after it has run."""

    def __init__(self, payload: dict[str, Any]) -> None:
        name, tool = payload.get("hook_event_name"), str(payload.get("tool_name")).lower()
        arguments = payload.get("tool_input")
        self.command = _text(arguments, "command") if tool in _SHELL_TOOLS else ""
        """Empty until it has run."""
        self.is_before = name in _BEFORE_A_TOOL
        self.command_line = self.command
        """What a shell tool was asked to run, whether or not it has yet."""
        self.is_edit = not tool.startswith("mcp") and any(word in tool for word in _EDITING_WORDS)
        self.files = tool_calls.files_in(arguments) or tool_calls.files_shown_by(self.command)
        self.is_edit |= bool(self.files) and self.command.lstrip().startswith("apply_patch")
        self.payload = payload
        self.changes_files = False
        self.arguments = arguments
        self.failed: bool | None = None
        """What the exit status says, or None if the host gave none."""
        self.output = ""
        """Only a command's, or a failure's."""
        if _was_stopped(payload):
            self.command, self.command_line, self.files = "", "", []
        elif name in _AFTER_A_FAILURE:
            self.failed, self.files = True, []
            self.output = _text(payload, "error") or _text(payload, "error_message")
        elif self.is_before:
            self.command = ""
        elif self.command:
            self._read_result(payload)
        elif not any(_is_refusal(payload.get(one)) for one in _RESULT_FIELDS):
            self.changes_files = self.is_edit

    @property
    def folder(self) -> str:
        """Where its command ran, as a path from the agent's working folder."""
        return checks.folder_of(self.command_line, tool_calls.folder_in(self.arguments))

    def shows_failure(self) -> bool:
        """Return whether it failed, even if a pipe has kept that from the exit code."""
        if self.failed:
            return bool(self.output.strip())
        return outcomes.of_run(self.command, self.output, failed=self.failed).status == outcomes.FAILED

    def is_work(self) -> bool:
        """Return whether it changed a file, or ran a command that moves or does more than look around."""
        if not self.command:
            return self.changes_files and bool(self.files)
        return bool(commands.steps(self.command) or re.fullmatch(r"cd [^;&|\n]+", self.command))

    def _read_result(self, payload: dict[str, Any]) -> None:
        result = next((payload[field] for field in _RESULT_FIELDS if field in payload), "")
        if "tool_output" in payload:  # Cursor's is JSON in a string
            result = _decoded(result)
        self.output = result if isinstance(result, str) else "\n".join(_texts(result))
        if "turn_id" in payload:  # it is Codex
            self.failed = _failed_in_rollout(payload, len(self.output))
            return
        end = self.output[-_LAST_CHARACTERS:]
        codes = re.findall(_EXIT_LINE, end) if "code" in end.lower() else []
        if codes or _says_passed(result) or _says_failed(result):
            self.failed = _says_failed(result) or any(code != "0" for code in codes[-1:])
        if self.failed:
            self.output = re.sub(_FRAME, "", re.sub(_EXIT_LINE, "", self.output))


def _was_stopped(payload: dict[str, Any]) -> bool:
    """Return whether the user or the host stopped a tool. Gemini CLI would then drop what a hook says."""
    if payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied":
        return True
    is_gemini = payload.get("hook_event_name") == "AfterTool"
    return is_gemini and bool(object_in(payload, "tool_response").get("error"))


def _failed_in_rollout(payload: dict[str, Any], output_length: int) -> bool:
    """Return whether one of Codex's commands failed. Its event does not say, but its transcript does."""
    wanted = f'"id":"{_text(payload, "tool_use_id")}"'
    # The line holds the output more than once, with escapes.
    entry = last_lines.last_object_with(_text(payload, "transcript_path"), wanted, 8 * output_length)
    return _says_failed(object_in(entry, "payload", "item"))


def _says_failed(result: object) -> bool:
    if not isinstance(result, dict):
        return False
    return result.get("success") is False or bool(result.get("exit_code") or result.get("exitCode"))


def _says_passed(result: object) -> bool:
    if not isinstance(result, dict):
        return False
    return result.get("success") is True or 0 in (result.get("exit_code"), result.get("exitCode"))


def _is_refusal(result: object) -> bool:
    """Return whether a tool other than the shell says that it did not do its work."""
    result = _decoded(result)
    if isinstance(result, dict):
        has_error = any(map(result.get, ("error", "is_error", "isError")))
        return has_error or _says_failed(result) or result.get("result_type", "success") != "success"
    return isinstance(result, str) and re.match(_REFUSAL, result) is not None


def _texts(result: object) -> list[str]:
    return [text for field in _OUTPUT_FIELDS if (text := _text(result, field))]


def _text(value: object, key: str) -> str:
    return string_in(value, key).encode(errors="replace").decode()


def _decoded(result: object) -> object:
    """Return the object in a string of JSON, or else the result as it is."""
    found = decoded(result)
    return found if isinstance(found, dict) else result
