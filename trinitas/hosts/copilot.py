"""GitHub Copilot CLI."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.copilot import EDITING_TOOLS, READING_TOOL, SHELL_TOOLS, CopilotTranscript
from trinitas.files.json_fields import string_in
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol

# A matcher may be tried against its own name for a tool, or against Claude Code's.
_TOOLS = (READING_TOOL, *EDITING_TOOLS, *SHELL_TOOLS, "Read", "Edit", "Write", "Bash")


class CopilotHooks(HookProtocol):
    """Copilot CLI's hooks. Events with Claude Code's names get its input, and the others give no name."""

    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "UserPromptSubmit": "prompt",
        "userPromptTransformed": "remind",
        "subagentStart": "brief subagent",
        "PostToolUse": "tool",
        "Stop": "store",
        "PreCompact": "compact",
        "SessionEnd": "store",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(name for name in actions if name != "UserPromptSubmit"),
        "PostToolUse": "|".join(_TOOLS),
    }
    has_groups = False
    sends_subagent_turns = True
    transcript_lag = 0.5
    project_variable = "COPILOT_PROJECT_DIR"

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        usual = {"session_id": payload.get("sessionId"), "agent_id": payload.get("agentId")}
        if "transformedPrompt" in payload:
            usual["hook_event_name"] = "userPromptTransformed"
        elif "agentName" in payload:
            usual["hook_event_name"] = "subagentStart"
            usual["agent_id"] = f"{payload['agentName']} {payload.get('timestamp')}"
        event = super().parse_event(usual | payload)
        if event.transcript_path is None:  # only some events name it
            folder = config_folder() / "session-state" / Path(event.session_id).name
            event.transcript_path = str(folder / "events.jsonl")
        return event

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        if "transformedPrompt" in payload:
            prompt = string_in(payload, "transformedPrompt")
            return json.dumps({"modifiedTransformedPrompt": f"{prompt}\n\n{context}"})
        return json.dumps({"additionalContext": context})


class Copilot(Host):
    name = "Copilot CLI"
    aliases = ("copilot-cli", "github-copilot")
    program = "copilot"
    project_paths = Paths(
        servers=".github/mcp.json", hooks=".github/hooks/trinitas.json", skills=".github/skills"
    )
    server_fields: Mapping[str, Any] = {"type": "stdio"}
    hook_protocol = CopilotHooks()
    runs_hooks_of = ("vscode", "claude-code")
    looks_for_config_in_root = True
    transcript_reader = CopilotTranscript
    loaded_instructions = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/")

    def past_sessions(self) -> Iterator[PastSession]:
        return map(PastSession, sorted(config_folder().glob("session-state/*/events.jsonl")))

    def user_paths(self) -> Paths:
        folder = config_folder()
        return Paths(servers=folder / "mcp-config.json", hooks=folder / "hooks/trinitas.json")

    def install_markers(self) -> list[Path]:
        # The folder alone shows nothing, since VS Code's hooks go there too.
        return [config_folder() / name for name in ("config.json", "mcp-config.json", "session-state")]


def config_folder() -> Path:
    return Path(environment.get("COPILOT_HOME") or environment.home() / ".copilot")


HOST = Copilot
