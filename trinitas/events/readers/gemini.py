"""Read Gemini CLI's chats: one JSON object in older versions, and a line for each change in newer ones.

A chat does not say whether a person or a script gave its prompts. These signs do:

| Run | Its prompts are in `logs.json` | Hooks hear of its start | Prompts |
|---|---|---|---|
| A person at a terminal | Yes | Yes | Any number |
| A person in an editor | No | No | Any number |
| A script | No | Yes | One |
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trinitas.events import tool_calls
from trinitas.events.event import Event
from trinitas.events.readers import hook_requests
from trinitas.events.readers.activity_reader import ActivityReader
from trinitas.events.readers.base import OF_SUBAGENTS, REWOUND, Entry, text_of, without_blocks
from trinitas.files.json_fields import decoded, object_in, objects_in, string_in
from trinitas.results.budget import Json

READING_TOOL = "read_file"
EDITING_TOOLS = ("replace", "write_file")
SHELL_TOOL = "run_shell_command"
SUBAGENT_TOOL = "invoke_agent"
_ATTACHED_FILES = "--- Content from referenced files ---"
_HOST_MESSAGES = ("System: Please continue.", "System: Potential loop", "I ran the following shell command:")
_FIRST_WORKSPACE = r"\*\*Workspace Directories:\*\*\s+- (.+)"
_SUMMARY = r"(?s)<state_snapshot>(.*)</state_snapshot>"
_EXIT_CODE = r"(?m)^Exit Code: (-?\d+)$"
_NO_EXIT_CODE = r"(?m)^Exit Code: \(none\)|^Signal: (?!\(none\))|^Command was automatically cancelled"
_SHELL_FRAME = (
    r"(?m)^</?untrusted_context>$|^Output: (\(empty\))?|^(Exit Code|Process Group PGID|Signal): .*$"
)
_PLAN_REFUSAL = r"(?s)Plan rejected\. User feedback: (.*?)\n\nThe plan is stored"


class GeminiTranscript(ActivityReader):
    """Reads a chat. A message is written again each time that it changes, and its last form counts."""

    origin = "gemini"
    name = "Gemini CLI"

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._is_subagent = False
        self._is_copying = False
        """Whether the lines repeat the messages that a compaction has kept, under new ids."""
        self._messages: dict[str, tuple[Entry, Json]] = {}
        self._runs: list[list[str]] = [[]]
        """The ids of the messages, in a new list for each time that the chat was resumed."""
        self._has_a_person = False
        """Whether the run that was read last has shown that it is a person's."""

    def recognises(self, entry: Json) -> bool:
        return "sessionId" in entry and "projectHash" in entry

    def parse(self, entry: Json, location: str) -> None:
        if self.recognises(entry):
            self.session_id = string_in(entry, "sessionId") or self.session_id
            self._is_subagent = entry.get("kind") == "subagent"
        if self._is_subagent:
            self.left_out[OF_SUBAGENTS] += 1
            return
        if "$set" in entry or "$patch" in entry:
            self._is_copying = False
        if "sessionId" in object_in(entry, "$set"):
            self._runs.append([])
        if "$rewindTo" in entry:
            self._rewind(string_in(entry, "$rewindTo"))
        listed = entry.get("messages") or object_in(entry, "$set").get("messages")
        for message in objects_in(listed) or [entry]:
            if string_in(message, "id") and "type" in message and not self._is_copying:
                self._keep(message, location)
        if listed:
            self._is_copying = False

    def finish(self) -> Iterable[Event]:
        messages, runs, self._messages, self._runs = self._messages, self._runs, {}, [[]]
        for number, ids in enumerate(runs):
            run = [messages.pop(id) for id in ids if id in messages]
            self._has_a_person &= number == 0
            if not self._has_a_person and (prompts := {_prompt_in(message) for _, message in run} - {""}):
                self._has_a_person = self._are_a_persons(prompts)
                self.is_scripted = not self._has_a_person
            for at, _ in run:
                at.is_scripted = self.is_scripted
            self._add_messages(run)
        return super().finish()

    def checkpoint(self) -> Json:
        return super().checkpoint() | {"has_a_person": self._has_a_person}

    def resume(self, checkpoint: Json) -> None:
        super().resume(checkpoint)
        self._has_a_person = checkpoint.get("has_a_person") is True

    def _are_a_persons(self, prompts: set[str]) -> bool:
        """Return whether a person gave the prompts of one run. A copy of a chat is taken to be theirs."""
        if self.path is None or not self.path.match("tmp/*/chats/*"):
            return True
        is_in_a_hook = self.has_had_a_start_event is not None
        is_in_an_editor = not self.has_had_a_start_event if is_in_a_hook else len(prompts) > 1
        return is_in_an_editor or not prompts.isdisjoint(_typed_at_a_terminal(self.path))

    def _add_messages(self, messages: Iterable[tuple[Entry, Json]]) -> None:
        for at, message in messages:
            # A hook's request has the user's last prompt as its `displayContent`.
            if message["type"] == "user" and hook_requests.is_one(text := text_of(message.get("content"))):
                self.log.pause()
                self.log.is_learning = hook_requests.asks_to_learn(text)
            elif message["type"] == "user" and not _has_tool_output(message):
                self._add_prompt(at, text_of(message.get("displayContent") or message.get("content")))
            elif message["type"] == "gemini":
                reply = without_blocks(_spoken(message.get("content")), ["hook_context"])
                self.add_turn(at, "assistant", reply)
                for number, call in enumerate(objects_in(message.get("toolCalls"))):
                    self._add_call(at.keyed(f"{at.key}/{number}"), call)

    def _keep(self, message: Json, location: str) -> None:
        text = text_of(message.get("content")) if message["type"] == "user" else ""
        workspace = re.search(_FIRST_WORKSPACE, text) if text.startswith("<session_context>") else None
        if workspace:
            self.folder = workspace[1].strip()
        id = message["id"]
        self._runs[-1].append(id)
        self._messages[id] = (self.place(id, location, message.get("timestamp")), message)
        self._is_copying = _summary_in(text) is not None

    def _rewind(self, id: str) -> None:
        """Drop a message and all after it. If an earlier hook has read it, all here are after it."""
        self.has_met_a_rewind = True
        is_known, dropped = id in self._messages, []
        while id in self._messages if is_known else self._messages:
            dropped.append(self._messages.popitem()[1])
        self.left_out[REWOUND] += len(dropped)
        if is_known:
            self._add_messages(reversed(dropped))
            self.withdraw(self.log.take(), self.session_id or "unknown")

    def _add_prompt(self, at: Entry, text: str) -> None:
        summary = _summary_in(text)
        if summary is None:
            self.add_turn(at, "user", typed_text(text))
        else:
            self.add_summary(at, summary)

    def _add_call(self, at: Entry, call: Json) -> None:
        tool, arguments = call.get("name"), object_in(call, "args")
        if "MCP Server" in string_in(call, "displayName"):  # it may have the name of one of Gemini's own
            return
        if call.get("status") != "success":  # a command that ran has this status, whatever its exit code
            return
        responses = [
            object_in(part, "functionResponse", "response") for part in objects_in(call.get("result"))
        ]
        if tool != SHELL_TOOL and any(response.get("error") for response in responses):
            return
        output = without_blocks("\n".join(string_in(one, "output") for one in responses), ["hook_context"])
        if tool == SHELL_TOOL:
            codes = re.findall(_EXIT_CODE, output)
            self.add_command(
                at,
                string_in(arguments, "command"),
                string_in(arguments, "description"),
                re.sub(_SHELL_FRAME, "", output),
                failed=None if re.search(_NO_EXIT_CODE, output) else bool(codes) and codes[-1] != "0",
                call=arguments,
            )
        elif tool == READING_TOOL or tool in EDITING_TOOLS:
            self.add_files(at, tool_calls.files_in(arguments), changed=tool != READING_TOOL)
        elif tool == SUBAGENT_TOOL:
            result = output.partition("\nResult:\n")[2]
            report = string_in(decoded(result), "response") or result
            self.add_report(at, string_in(arguments, "prompt"), report)
        elif tool == "ask_user":
            answers = object_in(decoded(output), "answers")
            questions = [string_in(one, "question") for one in objects_in(arguments.get("questions"))]
            pairs = [(one, string_in(answers, str(place))) for place, one in enumerate(questions)]
            self.add_answers(at, pairs)
        elif tool == "exit_plan_mode":
            refusal = re.match(_PLAN_REFUSAL, output)
            self.add_turn(at, "user", refusal[1] if refusal else "")


def _prompt_in(message: Json) -> str:
    """Return the prompt in a message, or "" if it is anything else."""
    content = message.get("content")
    if message["type"] != "user" or _has_tool_output(message) or hook_requests.is_one(text_of(content)):
        return ""
    text = text_of(message.get("displayContent") or content)
    return typed_text(text) if _summary_in(text) is None else ""


def _typed_at_a_terminal(chat: Path) -> list[str]:
    """Return all that was typed in a chat's project. The log's session ids are wrong after `/clear`."""
    with contextlib.suppress(OSError, ValueError):
        log = decoded((chat.parents[1] / "logs.json").read_bytes())
        return [typed_text(string_in(one, "message")) for one in objects_in(log)]
    return []


def _has_tool_output(message: Json) -> bool:
    """Return whether a message brings tools' results. Any text beside them is a tool's too."""
    return any("functionResponse" in part for part in objects_in(message.get("content")))


def _summary_in(text: str) -> str | None:
    """Return the summary in a message that stands for the compacted part of a chat, or None."""
    is_summary = text.startswith(("<state_snapshot>", "<scratchpad>")) and text.endswith("</state_snapshot>")
    found = re.search(_SUMMARY, text) if is_summary else None
    return found[1] if found else None


def _spoken(content: Any) -> str:
    """Return a reply's text, without the model's thoughts."""
    if isinstance(content, list):
        content = [part for part in objects_in(content) if not part.get("thought")]
    return text_of(content)


def typed_text(prompt: str) -> str:
    """Return what the user wrote in a prompt, without anything that the host or a hook put there."""
    text = without_blocks(prompt, ["hook_context", "session_context"]).partition(_ATTACHED_FILES)[0].strip()
    is_from_host = text == "Please continue." or text.startswith(_HOST_MESSAGES)
    return "" if is_from_host else text
