"""Claude Code."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.claude_code import (
    EDITING_TOOLS,
    READING_TOOLS,
    SCRIPT_ENTRYPOINTS,
    SHELL_TOOLS,
    ClaudeCodeTranscript,
)
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import HookProtocol


class ClaudeCodeHooks(HookProtocol):
    installed_events: Mapping[str, str | None] = {
        **HookProtocol.installed_events,
        "SubagentStart": None,
        "PreToolUse": "|".join(READING_TOOLS + EDITING_TOOLS + SHELL_TOOLS),
        "PostToolUse": "|".join(SHELL_TOOLS),  # a pipe hides a failure from the exit code
        "PostToolUseFailure": "|".join(SHELL_TOOLS),
    }
    starts_again_after_compaction = True
    project_variable = "CLAUDE_PROJECT_DIR"
    stop_event = "Stop"

    def is_scripted(self) -> bool:
        return environment.get("CLAUDE_CODE_ENTRYPOINT") in SCRIPT_ENTRYPOINTS

    def prompts_to_show_a_person(self) -> int:
        return 1 if environment.get("CLAUDE_CODE_ENTRYPOINT") == "cli" else 2

    def is_unattended(self, payload: dict[str, Any]) -> bool:
        return self.is_scripted() or environment.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"

    def is_free(self, payload: dict[str, Any]) -> bool:
        is_waiting = payload.get("background_tasks") or payload.get("session_crons")
        return not is_waiting and payload.get("permission_mode") != "plan"

    def format_request(self, request: str) -> str:
        return self.format_output({"hook_event_name": "Stop"}, request)  # it shows a block as a problem


class ClaudeCode(Host):
    name = "Claude Code"
    aliases = ("claude",)
    program = "claude"
    # A hook names a path on this machine, so it goes in the settings file that is not committed.
    project_paths = Paths(servers=".mcp.json", hooks=".claude/settings.local.json", skills=".claude/skills")
    server_fields: Mapping[str, Any] = {"type": "stdio"}
    hook_protocol = ClaudeCodeHooks()
    transcript_reader = ClaudeCodeTranscript
    loaded_instructions = ("CLAUDE.md", "CLAUDE.local.md", ".claude/")

    def past_sessions(self) -> Iterator[PastSession]:
        paths = sorted((_config_folder() / "projects").rglob("*.jsonl"))
        return (PastSession(path) for path in paths if "subagents" not in path.parts)

    def user_paths(self) -> Paths:
        folder = _config_folder()
        return Paths(servers=_servers_file(), hooks=folder / "settings.json", skills=folder / "skills")

    def install_markers(self) -> list[Path]:
        return [_config_folder(), _servers_file()]

    def hook_arguments(self) -> list[str]:
        return []  # it is the default host


def _config_folder() -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or environment.home() / ".claude")


def _servers_file() -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or environment.home(), ".claude.json")


HOST = ClaudeCode
