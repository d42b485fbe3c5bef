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
        "beforeSubmitPrompt": "remind",
        "preToolUse": "check",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        "afterAgentResponse": "store",
        "stop": "store",
        "preCompact": "compact",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(actions),
        "preToolUse": "Write|Shell",
        "postToolUse": "Read|Write|Shell",
        "postToolUseFailure": "Shell",
    }
    has_groups = False
    transcript_lag = 0
    stop_event = "stop"

    def is_stop(self, payload: dict[str, Any]) -> bool:
        return super().is_stop(payload) and payload.get("status") == "completed"

    def is_unattended(self, payload: dict[str, Any]) -> bool:
        return payload.get("is_background_agent") is True

    def is_free(self, payload: dict[str, Any]) -> bool | None:
        return payload["composer_mode"] == "agent" if payload.get("composer_mode") else None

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
        go_on = {"continue": True} if payload.get("hook_event_name") == "beforeSubmitPrompt" else {}
        return json.dumps(go_on | {"additional_context": context})

    def format_refusal(self, reason: str) -> str:
        return json.dumps({"permission": "deny", "user_message": reason, "agent_message": reason})

    def format_request(self, request: str) -> str:
        return json.dumps({"followup_message": request})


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
