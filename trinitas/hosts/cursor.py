"""Cursor. We do not read its transcripts, so its hooks store what their events carry."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.hosts.base import Host, Paths
from trinitas.hosts.hook_protocol import Action, HookInput, HookProtocol


class CursorHooks(HookProtocol):
    """Cursor's hooks. It sends its own event names even to Claude Code's hooks."""

    actions: Mapping[str, Action] = {
        "sessionStart": "brief",
        "beforeSubmitPrompt": "prompt",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        "afterAgentResponse": "store",
        "preCompact": "compact",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(actions),
        "postToolUse": "Read|Write|Shell",
        "postToolUseFailure": "Shell",
    }
    has_groups = False

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        usual = {
            "session_id": payload.get("conversation_id") or payload.get("session_id"),
            "prompt_id": payload.get("generation_id"),
            "last_assistant_message": payload.get("text"),
        }
        roots = payload.get("workspace_roots")
        if isinstance(roots, list) and roots:  # `cwd` is only a command's, and may be outside the project
            usual["cwd"] = re.sub(r"^/(?=[A-Za-z]:)", "", str(roots[0]))  # on Windows it is "/c:/..."
        return super().parse_event(payload | usual)

    def format_output(self, payload: dict[str, Any], context: str) -> str:
        return json.dumps({"additional_context": context})


class Cursor(Host):
    name = "Cursor"
    program = "cursor"
    project_paths = Paths(servers=".cursor/mcp.json", hooks=".cursor/hooks.json", skills=".cursor/skills")
    # Cursor may start a server outside the project.
    server_env: Mapping[str, str] = {"CLAUDE_PROJECT_DIR": "${workspaceFolder}"}
    hook_protocol = CursorHooks()
    runs_hooks_of = ("claude-code",)
    loaded_instructions = ("AGENTS.md", ".cursorrules", ".cursor/")

    def user_paths(self) -> Paths:
        folder = environment.home() / ".cursor"
        return Paths(servers=folder / "mcp.json", hooks=folder / "hooks.json", skills=folder / "skills")

    def install_markers(self) -> list[Path]:
        return [environment.home() / ".cursor"]


HOST = Cursor
