"""Gemini CLI."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.gemini import (
    EDITING_TOOLS,
    READING_TOOL,
    SHELL_TOOL,
    SUBAGENT_TOOL,
    GeminiTranscript,
    typed_text,
)
from trinitas.files.json_fields import object_in, string_in
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol


class GeminiHooks(HookProtocol):
    """Gemini CLI's hooks. We skip its event for compaction, which comes before every request to a model."""

    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "BeforeAgent": "remind",
        "BeforeTool": "brief subagent",
        "AfterTool": "tool",
        "AfterAgent": "store",
        "SessionEnd": "store",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(actions),
        "BeforeTool": f"^({'|'.join([SUBAGENT_TOOL, *EDITING_TOOLS, SHELL_TOOL])})$",
        "AfterTool": f"^({'|'.join([READING_TOOL, *EDITING_TOOLS, SHELL_TOOL])})$",
    }
    timeout = 10_000
    is_blocked_by_errors = True
    # It puts what a hook says at the start in front of the prompt, and on resuming it drops that message.
    briefs_with_first_prompt = True
    stop_event = "AfterAgent"

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        event = super().parse_event(payload)
        event.prompt = typed_text(event.prompt or "")
        if payload.get("tool_name") == SUBAGENT_TOOL:  # subagents have no id, and each is new
            event.agent_id = f"subagent {payload.get('timestamp')}"
        return event

    def action_for(self, event: HookInput) -> Action | None:
        action = super().action_for(event)
        return "check" if action == "brief subagent" and not event.agent_id else action

    def format_refusal(self, reason: str) -> str:
        return json.dumps({"decision": "deny", "reason": reason})

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        if payload["hook_event_name"] != "BeforeTool":
            return super().format_output(payload, context)
        # A subagent can be reached only through its task.
        arguments = object_in(payload, "tool_input")
        arguments = arguments | {"prompt": f"{string_in(arguments, 'prompt')}\n\n{context}"}
        return json.dumps({"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}})


class Gemini(Host):
    name = "Gemini CLI"
    aliases = ("gemini-cli",)
    program = "gemini"
    project_paths = Paths(servers=".gemini/settings.json", hooks=".gemini/settings.json")
    json_extras = ("comments",)
    hook_protocol = GeminiHooks()
    transcript_reader = GeminiTranscript
    loaded_instructions = ("GEMINI.md",)

    def past_sessions(self) -> Iterator[PastSession]:
        for path in sorted(config_folder().glob("tmp/*/chats/session-*.json*")):
            yield PastSession(path, _project_of(path))

    def user_paths(self) -> Paths:
        return Paths(servers=config_folder() / "settings.json", hooks=config_folder() / "settings.json")

    def install_markers(self) -> list[Path]:
        return [config_folder()]


def config_folder() -> Path:
    return Path(environment.get("GEMINI_CLI_HOME") or environment.home(), ".gemini")


def _project_of(chat: Path) -> str | None:
    """Return the folder that a chat was held in, which a file beside the chats names."""
    with contextlib.suppress(OSError, ValueError):
        return (chat.parents[1] / ".project_root").read_text(encoding="utf-8").strip()
    return None


HOST = Gemini
