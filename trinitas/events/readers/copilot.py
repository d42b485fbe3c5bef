"""Read Copilot CLI's `events.jsonl`."""

from trinitas.events import tool_calls
from trinitas.events.event import Event
from trinitas.events.readers import prompts
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import FROM_THE_HOST, OF_SUBAGENTS, Entry
from trinitas.files.json_fields import exit_code_in, object_in, string_in
from trinitas.results.budget import Json

READING_TOOL = "view"
EDITING_TOOLS = ("edit", "create", "apply_patch")
SHELL_TOOLS = ("bash", "powershell")
_HEADLESS = "You are running in non-interactive mode"
"""In the first paragraph of the system message, if the run began with `-p`. Nothing else shows that."""


class CopilotTranscript(ActivityReader):
    """Reads a session's events. Each has a `type` and its `data`, and a subagent's has an `agentId`."""

    origin = "copilot"
    name = "Copilot CLI"

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._calls: dict[str, Json] = {}
        """The calls since the last prompt that have no result yet."""
        self._prompt: Event | None = None

    def recognises(self, entry: Json) -> bool:
        return entry.get("type") == "session.start" and "sessionId" in object_in(entry, "data")

    def parse(self, entry: Json, location: str) -> None:
        kind, data = entry.get("type"), object_in(entry, "data")
        if entry.get("agentId") or data.get("parentToolCallId"):
            self.left_out[OF_SUBAGENTS] += 1
            return
        if kind == "session.start":
            self.entry_times = set()
            self.session_id = string_in(data, "sessionId") or self.session_id
            self.folder = string_in(data.get("context"), "cwd") or self.folder
            self.branch = string_in(data.get("context"), "branch") or None
        at = self.place(string_in(entry, "id") or location, location, entry.get("timestamp"))
        if kind == "user.message" and _is_typed(data):
            self._calls.clear()
            self._prompt = self.add_turn(at, "user", string_in(data, "content"))
        elif kind in ("system.message", "session.resume"):
            self._note_mode(string_in(data, "content"))
        elif kind == "user.message":
            self.left_out[FROM_THE_HOST] += 1
        elif kind == "assistant.message":
            self.add_turn(at, "assistant", string_in(data, "content"))
        elif kind == "tool.execution_start":
            self._calls[string_in(data, "toolCallId")] = data
        elif kind == "tool.execution_complete":
            self._add_call(at, self._calls.pop(string_in(data, "toolCallId"), {}), data)
        elif kind == "session.compaction_complete":
            self.add_summary(at, string_in(data, "summaryContent"))

    def awaits_results(self) -> bool:
        return bool(self._calls)

    def _note_mode(self, system_message: str) -> None:
        """Note whether a script has begun this run. The system message comes after its first prompt."""
        self.is_scripted = _HEADLESS in system_message.partition("\n")[0]
        if self.is_scripted and self._prompt:
            self._prompt.mark_as_scripted()
        self._prompt = None

    def _add_call(self, at: Entry, call: Json, outcome: Json) -> None:
        tool, arguments = call.get("toolName"), call.get("arguments")
        output = string_in(outcome.get("result"), "content")
        if not outcome.get("success"):  # a command that ran has succeeded, whatever its exit code
            return
        if tool in SHELL_TOOLS and "exitCode" in object_in(outcome, "shellExecution"):
            command, purpose = string_in(arguments, "command"), string_in(arguments, "description")
            failed = exit_code_in(outcome["shellExecution"], "exitCode") != 0
            output = output.partition("<shellId: ")[0]
            self.add_command(at, command, purpose, output, failed=failed, call=arguments)
        elif tool == READING_TOOL or tool in EDITING_TOOLS:
            self.add_files(at, tool_calls.files_in(arguments), changed=tool != READING_TOOL)
        elif tool == "task" and string_in(arguments, "mode") != "background":
            self.add_report(at, string_in(arguments, "description"), output)


def _is_typed(message: Json) -> bool:
    """Return whether the user sent a message, and not the host, a hook or a skill."""
    if message.get("source", "user") != "user" or message.get("isAutopilotContinuation"):
        return False
    return not prompts.is_from_the_host(string_in(message, "content").lstrip())
