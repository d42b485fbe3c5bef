"""Gemini CLI. Its transcripts are read by `gemini_transcript.py`."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.base import TranscriptReader, object_in, string_in, without_blocks
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol

READING_TOOL = "read_file"
EDITING_TOOLS = ("replace", "write_file")
SHELL_TOOL = "run_shell_command"
SUBAGENT_TOOL = "invoke_agent"
_ATTACHED_FILES = "--- Content from referenced files ---"
_HOST_MESSAGES = ("System: Please continue.", "System: Potential loop", "I ran the following shell command:")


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
        "BeforeTool": f"^{SUBAGENT_TOOL}$",
        "AfterTool": f"^({'|'.join([READING_TOOL, *EDITING_TOOLS, SHELL_TOOL])})$",
    }
    timeout = 10_000
    is_blocked_by_errors = True
    # It puts what a hook says at the start in front of the prompt, and on resuming it drops that message.
    briefs_with_first_prompt = True

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        event = super().parse_event(payload)
        event.prompt = typed_text(event.prompt or "")
        if payload.get("tool_name") == SUBAGENT_TOOL:  # subagents have no id, and each is new
            event.agent_id = f"subagent {payload.get('timestamp')}"
        return event

    def action_for(self, event: HookInput) -> Action | None:
        action = super().action_for(event)
        return None if action == "brief subagent" and not event.agent_id else action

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
    hook_protocol = GeminiHooks()
    hooks_read_transcripts = True
    loaded_instructions = ("GEMINI.md",)

    def transcript_reader(self) -> type[TranscriptReader]:
        from trinitas.events.readers.gemini import GeminiTranscript

        return GeminiTranscript

    def past_sessions(self) -> Iterator[PastSession]:
        for path in sorted(config_folder().glob("tmp/*/chats/session-*.json*")):
            yield PastSession(path, _project_of(path))

    def user_paths(self) -> Paths:
        return Paths(servers=config_folder() / "settings.json", hooks=config_folder() / "settings.json")

    def install_markers(self) -> list[Path]:
        return [config_folder()]


def typed_text(prompt: str) -> str:
    """Return what the user wrote in a prompt, without anything that the host or a hook put there."""
    text = without_blocks(prompt, ["hook_context", "session_context"]).partition(_ATTACHED_FILES)[0].strip()
    is_from_host = text == "Please continue." or text.startswith(_HOST_MESSAGES)
    return "" if is_from_host else text


def config_folder() -> Path:
    return Path(environment.get("GEMINI_CLI_HOME") or environment.home(), ".gemini")


def _project_of(chat: Path) -> str | None:
    """Return the folder that a chat was held in, which a file beside the chats names."""
    with contextlib.suppress(OSError, ValueError):
        return (chat.parents[1] / ".project_root").read_text(encoding="utf-8").strip()
    return None


HOST = Gemini
