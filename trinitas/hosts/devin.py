"""Devin CLI. We cannot read its transcripts, so its hooks store only what their events carry."""

import sys
from collections.abc import Mapping
from pathlib import Path

from trinitas import environment
from trinitas.hosts.base import Host, Paths, app_config_folder
from trinitas.hosts.hook_protocol import Action, HookProtocol


class DevinHooks(HookProtocol):
    actions: Mapping[str, Action] = {
        "SessionStart": "brief",
        "UserPromptSubmit": "remind",
        "PostToolUse": "tool",
        "Stop": "store",
        "PostCompaction": "compact",
        "SessionEnd": "store",
    }
    installed_events: Mapping[str, str | None] = {
        **dict.fromkeys(actions),
        "PostToolUse": "^(read|edit|write|apply_patch|exec)$",
    }
    is_blocked_by_errors = True
    project_variable = "DEVIN_PROJECT_DIR"


class Devin(Host):
    name = "Devin"
    program = "devin"
    project_paths = Paths(
        servers=".devin/mcp_config.json", hooks=".devin/config.json", skills=".devin/skills"
    )
    json_extras = ("comments", "trailing commas")
    hook_protocol = DevinHooks()
    runs_hooks_of = ("claude-code",)
    loaded_instructions = ("AGENTS.md",)

    def user_paths(self) -> Paths:
        folder = _config_folder()
        return Paths(
            servers=folder / "mcp_config.json", hooks=folder / "config.json", skills=folder / "skills"
        )

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    parent = app_config_folder() if sys.platform == "win32" else environment.home() / ".config"
    return parent / "devin"


HOST = Devin
