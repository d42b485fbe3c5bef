"""Read Claude Code's transcripts: what was said in the main conversation, and what its tools did."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from trinitas import times
from trinitas.events.event import Event
from trinitas.events.readers import hook_requests, prompts
from trinitas.events.readers.activity_log import SHORTEST_REPORT, ActivityLog
from trinitas.events.readers.base import (
    FROM_THE_HOST,
    INJECTED_TAG,
    OF_SUBAGENTS,
    REWOUND,
    Entry,
    TranscriptReader,
    text_of,
    without_blocks,
    without_injections,
)
from trinitas.events.readers.claude_sdk import SdkRuns
from trinitas.events.readers.entry_tree import EntryTree
from trinitas.files.json_fields import object_in, objects_in, string_in
from trinitas.records import ANSWER, COMPACTION, PLAN, REPORT
from trinitas.results.budget import Json

READING_TOOLS = ("Read",)
EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SHELL_TOOLS = ("Bash", "PowerShell")
_HOST_TAGS = f"""{INJECTED_TAG} system-reminder local-command-stdout local-command-stderr local-command-caveat
    bash-stdout bash-stderr ide_opened_file ide_selection ide_diagnostics user-prompt-submit-hook""".split()
# A skill called with the user's own words. The host's built-in commands start with <command-name> instead.
_SKILL_CALL = (
    r"(?s)<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>\s*"
    r"<command-args>(.+)</command-args>"
)
_REPLY_BY_THE_HOST = "No response requested."
_REFUSAL = (
    r"The user doesn't want to (proceed with this tool use|take this action right now)\."
    r"([^\n]{0,300}?(the user said|reason for the rejection):"
    r"\s*(?s:(?P<reason>.+?)(\n\nNote: The user's .*)?)$)?"
)
_NEVER_RAN = r"<tool_use_error>|\[Request interrupted|Permission |PreToolUse:\w+ hook |\[Trinitas] "
_HOSTS_OWN_REASON = "The user wants to clarify these questions"
# Any other tool may fail with a text of its own choice, such as that of a refusal.
_TOOLS_WITH_HOSTS_ERRORS = (
    *(*READING_TOOLS, *EDITING_TOOLS, *SHELL_TOOLS),
    *("Glob", "Grep", "EnterPlanMode", "ExitPlanMode", "AskUserQuestion"),
)
SCRIPT_ENTRYPOINTS = ("sdk-cli", "sdk-py", "mcp", "claude-code-github-action")
"""`sdk-ts` is not among them, since editors use it for a person's sessions. See `claude_sdk.py`."""
_SUMMARY_FRAME = (
    r"(?s)^This session is being continued from.*?\n\n(Analysis:.*?\n(?=Summary:))?(Summary:\s*)?"
    r"|\n(If you need specific details from before compaction|Please continue the conversation from"
    r"|Continue the conversation from).*$"
)
_REPORT_FOOTER = r"(?s)(agentId: \w+|<usage>).*$"


class _Fields(msgspec.Struct, rename="camel"):
    type: str
    message: Json = {}
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    entrypoint: Any = None


class _ToolCall(NamedTuple):
    name: str
    input: Json

    def text(self, field: str) -> str:
        return string_in(self.input, field)


class ClaudeCodeTranscript(TranscriptReader):
    """Reads a session's file, without what the user rewound."""

    origin = "claude-code"
    name = "Claude Code"

    def __init__(self, session_id: str | None = None, folder: str | None = None) -> None:
        super().__init__(session_id, folder)
        self._log = ActivityLog()
        self._calls: dict[str, _ToolCall] = {}
        self._calls_since_prompt: list[str] = []
        self._tree = EntryTree()
        self._sdk_runs = SdkRuns()
        self._last = Entry(self.origin, "", "")
        self._raw_time = ""
        """The last entry's timestamp as it was written, which goes into the key of a turn with no id."""
        self._absorbed: Counter[str] = Counter()
        """The prompts that were typed in the middle of a turn, and may be logged once more."""

    def recognises(self, entry: Json) -> bool:
        return "type" in entry and any(key in entry for key in ("sessionId", "parentUuid", "leafUuid"))

    def parse(self, entry: Json, location: str) -> None:
        self._tree.add(entry)
        self._sdk_runs.add(entry, location)
        self.forked_from = string_in(entry.get("forkedFrom"), "sessionId") or self.forked_from
        kind = entry.get("type")
        if kind == "user" and not entry.get("isSidechain") and not _has_results(entry):
            self._log.pause()  # a prompt, a notification, a summary or a Stop hook's feedback
            # Loading a skill, or a compaction, may be part of a batch.
            self._log.is_learning &= bool(entry.get("sourceToolUseID") or entry.get("isCompactSummary"))
        if any(entry.get(flag) for flag in ("isMeta", "sourceToolUseID", "isSidechain", "isApiErrorMessage")):
            self.left_out[OF_SUBAGENTS if entry.get("isSidechain") else FROM_THE_HOST] += 1
            return
        if kind == "assistant":
            self._parse_assistant(self._place_of(entry, location), entry["message"].get("content"))
        elif kind == "user":
            self._parse_user(self._place_of(entry, location), entry)
        elif object_in(entry, "attachment").get("hookEvent") == "Stop":
            self._log.is_learning |= hook_requests.asks_to_learn(text_of(entry["attachment"].get("content")))
        elif kind in ("attachment", "queue-operation"):
            self._parse_queued(entry, location)

    def finish(self) -> Iterable[Event]:
        ids, self.has_met_a_rewind = self._tree.take()
        rewound, kept = self._log.take_out(ids), self._log.take()
        kept = [one for before, one in zip([None, *kept], kept, strict=False) if not _is_resent(one, before)]
        self.withdraw(rewound, self._last.session_id)
        self.left_out[REWOUND] += len(rewound)
        scripted = self._sdk_runs.take_scripted()
        for event in kept:
            if event.location in scripted:
                event.mark_as_scripted()
            # A fork's copies may still name the session that they came from.
            event.fork = self._last.session_id if event.session_id != self._last.session_id else None
        return kept

    def checkpoint(self) -> Json:
        own = {"is_learning": self._log.is_learning, "sdk": self._sdk_runs.checkpoint()}
        return super().checkpoint() | self._tree.checkpoint() | own

    def resume(self, checkpoint: Json) -> None:
        super().resume(checkpoint)
        self._tree.resume(checkpoint)
        self._sdk_runs.resume(object_in(checkpoint, "sdk"))
        self._log.is_learning = checkpoint.get("is_learning") is True

    def awaits_results(self) -> bool:
        return not self._calls.keys().isdisjoint(self._calls_since_prompt)

    def _place_of(self, entry: Json, location: str) -> Entry:
        """Return when and where an entry was written."""
        fields, last = msgspec.convert(entry, _Fields), self._last
        if fields.type in ("user", "assistant") and "message" not in entry:
            raise msgspec.ValidationError("Object missing required field `message`")
        self.session_id = self.session_id or fields.session_id or fields.uuid or "claude-code"
        time: datetime | None = times.parse(fields.timestamp, "timestamp") if fields.timestamp else last.time
        self._raw_time = str(fields.timestamp)
        self._last = Entry(
            origin=self.origin,
            key=fields.uuid or "",
            id=fields.uuid,
            location=location,
            session_id=fields.session_id or self.session_id,
            time=time,
            branch=fields.git_branch or last.branch,
            folder=fields.cwd or last.folder,
            is_scripted=fields.entrypoint in SCRIPT_ENTRYPOINTS if fields.entrypoint else last.is_scripted,
        )
        self.note_folder(self._last.folder)
        return self._last

    def _add_turn(self, at: Entry, role: str, text: str) -> None:
        if text:
            key = at.key or f"{at.session_id} {self._raw_time} {text}"
            self._log.said(at.keyed(key), role, text)

    def _add_prompt(self, at: Entry, message: str) -> None:
        """Add what the user wrote in a message, if anything."""
        if prompt := typed_text(message):
            former = _former_text(message)
            key = at.key or f"{at.session_id} {self._raw_time} {former}"
            turn = self._log.said(at.keyed(key), "user", prompt)
            turn.former_content = former
            if prompt.startswith(prompts.PLAN_TO_IMPLEMENT):
                turn.author = turn.author or "agent"

    def _parse_assistant(self, at: Entry, content: Any) -> None:
        text = without_injections(text_of(content))
        if text != _REPLY_BY_THE_HOST:
            self._add_turn(at, "assistant", text)
        for block in _blocks(content, "tool_use"):
            if isinstance(block.get("input"), dict):
                self._calls[str(block.get("id"))] = _ToolCall(str(block.get("name")), block["input"])
                self._calls_since_prompt.append(str(block.get("id")))

    def _parse_user(self, at: Entry, entry: Json) -> None:
        content = entry["message"].get("content")
        text = text_of(content)
        results = _blocks(content, "tool_result")
        for result in results:
            id = str(result.get("tool_use_id"))
            call = self._calls.pop(id, None) or _ToolCall("", {})
            details = object_in(entry, "toolUseResult")
            if refusal := _refusal_in(entry, call, result):
                reason = (refusal["reason"] or "").strip()
                self._add_turn(at.keyed(id), "user", "" if reason.startswith(_HOSTS_OWN_REASON) else reason)
            else:
                self._parse_result(at.keyed(id), call, result, details)
        if entry.get("isCompactSummary"):
            self._add_summary(at, text)
        elif text.startswith("<task-notification>"):
            self._add_background_report(at, text)
        elif _is_from_a_person(entry) and (results or "toolUseResult" not in entry):
            prompt = typed_text(text)
            self._add_prompt(at, text)
            if prompt and not results:
                self._tree.add_prompt(entry)
                self._calls_since_prompt.clear()
            elif text and not prompt:
                self.left_out[FROM_THE_HOST] += 1
        elif text:
            self.left_out[FROM_THE_HOST] += 1

    def _parse_queued(self, entry: Json, location: str) -> None:
        """Add a prompt that was typed while the agent worked. One that waited its turn is a usual entry."""
        attachment = object_in(entry, "attachment")
        if entry.get("reason") == "absorbed_mid_turn":
            text = text_of(entry.get("content"))
            self._absorbed[typed_text(text)] += 1
        elif attachment.get("type") == "queued_command":
            text, self._log.is_learning = text_of(attachment.get("prompt")), False
            self._add_background_report(self._place_of(entry, location), text)
            is_typed = _is_from_a_person(attachment) and attachment.get("commandMode", "prompt") == "prompt"
            text = text if is_typed else ""
            prompt = typed_text(text)
            if self._absorbed[prompt]:  # some versions log it in both ways
                self._absorbed[prompt] -= 1
                return
        else:
            return
        self._add_prompt(self._place_of(entry, location), text)

    def _parse_result(self, at: Entry, call: _ToolCall, result: Json, details: Json) -> None:
        output = without_blocks(text_of(result.get("content")), _HOST_TAGS)
        failed = bool(result.get("is_error"))
        is_in_background = call.input.get("run_in_background") or details.get("isAsync")
        if call.name in SHELL_TOOLS:
            self._add_command(at, call, output, failed, details)
        elif failed:
            return
        elif call.name in READING_TOOLS + EDITING_TOOLS:
            path, changed = call.text("file_path") or call.text("notebook_path"), call.name in EDITING_TOOLS
            if found := self.in_project(path, at.folder or "", changed=changed):
                self._log.touched(at, *found, changed=changed)
        elif call.name == "ExitPlanMode":
            approved = details.get("plan") or output.partition("## Approved Plan")[2].partition("\n")[2]
            self._log.noted(at, PLAN, str(approved or call.text("plan")))
        elif call.name == "AskUserQuestion":
            answers = _answers_to(call, details.get("answers"), output)
            self._log.noted(at, ANSWER, prompts.answers_text(answers))
        elif call.name in ("Task", "Agent") and not is_in_background:
            self._add_report(at, call.text("description"), output)

    def _add_command(self, at: Entry, call: _ToolCall, output: str, failed: bool, details: Json) -> None:
        never_ran = failed and re.match(_NEVER_RAN, output)
        if call.text("command").strip() and not never_ran:
            command, purpose = call.text("command"), call.text("description")
            self._log.ran(at, command, purpose, output, failed=failed, call=call.input | details)

    def _add_summary(self, at: Entry, text: str) -> None:
        if len(text) >= SHORTEST_REPORT:
            self._log.noted(at.keyed(at.key or text), COMPACTION, re.sub(_SUMMARY_FRAME, "", text))

    def _add_background_report(self, at: Entry, notification: str) -> None:
        task, _, rest = notification.partition("<summary>")[2].partition("</summary>")
        report = rest.partition("<result>")[2].rpartition("</result>")[0]
        if notification.startswith("<task-notification>") and at.key:
            self._add_report(at, task, report)

    def _add_report(self, at: Entry, task: str, output: str) -> None:
        report = re.sub(_REPORT_FOOTER, "", output).rstrip()
        if len(report) >= SHORTEST_REPORT:
            self._log.noted(at, REPORT, f"{task}\n{report}")


def typed_text(message: str) -> str:
    """Return what the user wrote in a prompt, without anything that the host or a hook put there."""
    return prompts.unwrapped(_former_text(prompts.without_output(message)))


def _former_text(message: str) -> str:
    """Return a prompt's text as stores know it. The key of one that has no id is made from this."""
    text = without_blocks(message, _HOST_TAGS)
    skill = re.match(_SKILL_CALL, text)
    if skill:
        return f"{skill[1]} {skill[2]}".strip()
    return "" if prompts.is_from_the_host(text) else text


def _is_resent(event: Event, before: Event | None) -> bool:
    """Return whether an event is a plan that was sent again, as it is after an interruption."""
    is_plan = event.role == "user" and event.content.startswith(prompts.PLAN_TO_IMPLEMENT)
    return is_plan and before is not None and before.content == event.content


def _refusal_in(entry: Json, call: _ToolCall, result: Json) -> re.Match[str] | None:
    """Return the host's words if the user refused a call, as opposed to a tool that only says so."""
    has_run = "stdout" in object_in(entry, "toolUseResult")
    is_hosts = entry.get("toolDenialKind") == "user-rejected" or call.name in _TOOLS_WITH_HOSTS_ERRORS
    if has_run or not (is_hosts and result.get("is_error")):
        return None
    return re.match(_REFUSAL, without_blocks(text_of(result.get("content")), _HOST_TAGS))


def _has_results(entry: Json) -> bool:
    return bool(_blocks(object_in(entry, "message").get("content"), "tool_result"))


def _is_from_a_person(entry: Json) -> bool:
    return bool(object_in(entry, "origin").get("kind", "human") == "human")


def _blocks(content: Any, type: str) -> list[Json]:
    return [block for block in objects_in(content) if block.get("type") == type]


def _answers_to(call: _ToolCall, answers: Any, output: str) -> list[tuple[str, str]]:
    """Return each question with its answer. Older files have those only in a text that quotes both."""
    if isinstance(answers, dict):
        return [(question, str(answer)) for question, answer in answers.items()]
    questions = [string_in(one, "question") for one in objects_in(call.input.get("questions"))]
    if not any('"' in question for question in questions):
        return re.findall(r'"([^"]+)"="([^"]*)"', output)
    return [(one, output.partition(f'"{one}"="')[2].partition('"')[0]) for one in questions]
