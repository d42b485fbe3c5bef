"""Visual Studio Code. Its hooks store what their events carry, and the last reply in the transcript."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.files import last_lines
from trinitas.files.json_fields import string_in
from trinitas.hosts.base import Host, Paths, app_config_folder
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol


class VsCodeHooks(HookProtocol):
    """VS Code's hooks. It ignores matchers."""

    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "UserPromptSubmit": "remind",
        "SubagentStart": "brief subagent",
        "PostToolUse": "tool",
        "Stop": "store",
        "PreCompact": "compact",
    }
    installed_events: Mapping[str, str | None] = dict.fromkeys(actions)
    has_groups = False

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        # Earlier versions spell two of the fields in another way.
        earlier = {"session_id": payload.get("sessionId"), "hook_event_name": payload.get("hookEventName")}
        event = super().parse_event(earlier | payload)
        if event.hook_event_name == "Stop" and event.transcript_path:
            reply = last_lines.last_object_with(event.transcript_path, '"assistant.message"')
            event.last_assistant_message = string_in(reply.get("data"), "content")
        return event

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        return super().format_output({"hook_event_name": payload.get("hookEventName")} | payload, context)


class VsCode(Host):
    name = "VS Code"
    aliases = ("vs-code", "code")
    program = "code"
    project_paths = Paths(
        servers=".vscode/mcp.json", hooks=".github/hooks/trinitas-vscode.json", skills=".github/skills"
    )
    json_extras = ("comments", "trailing commas")
    servers_key = "servers"
    server_fields: Mapping[str, Any] = {"type": "stdio"}
    hook_protocol = VsCodeHooks()
    runs_hooks_of = ("copilot", "claude-code")
    loaded_instructions = ("AGENTS.md", ".github/")

    def user_paths(self) -> Paths:
        return Paths(
            servers=app_config_folder() / "Code/User/mcp.json",
            hooks=environment.home() / ".copilot/hooks/trinitas-vscode.json",
        )

    def install_markers(self) -> list[Path]:
        return [app_config_folder() / "Code"]


HOST = VsCode
