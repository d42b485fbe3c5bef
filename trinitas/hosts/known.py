"""Where each host keeps its servers, hooks and skills."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from trinitas.hosts import PROJECT_HOOKS


class Host(NamedTuple):
    id: str
    name: str
    is_present: bool
    servers: Path | None
    """None if it has no such file in this scope."""
    key: str = "mcpServers"
    hooks: Path | None = None
    skills: Path | None = None


IDS = ("claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini", "devin")
_OTHER_NAMES = {"claude": "claude-code", "vs-code": "vscode", "code": "vscode", "gemini-cli": "gemini"}


def host_id(name: str) -> str:
    name = name.strip().lower().replace(" ", "-").replace("_", "-")
    return _OTHER_NAMES.get(name, name)


def shared_skills(project: Path | None) -> Path:
    return (project or Path.home()) / ".agents" / "skills"


def hosts(project: Path | None = None) -> list[Host]:
    """With `project`, their files in that folder. Presence is judged by the user's own in either case."""
    home, apps = Path.home(), _apps_folder()
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    claude, claude_servers = (
        (Path(moved), Path(moved, ".claude.json")) if moved else (home / ".claude", home / ".claude.json")
    )
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    devin = (apps if sys.platform == "win32" else home / ".config") / "devin"

    def has(program: str, *places: Path) -> bool:
        return any(place.exists() for place in places) or bool(program and shutil.which(program))

    def at(own: Path, in_project: str) -> Path:
        return project / in_project if project else own

    return [
        Host(
            "claude-code",
            "Claude Code",
            has("claude", claude, claude_servers),
            at(claude_servers, ".mcp.json"),
            hooks=at(claude / "settings.json", PROJECT_HOOKS["claude-code"]),
            skills=at(claude / "skills", ".claude/skills"),
        ),
        Host(
            "claude-desktop",
            "Claude Desktop",
            has("", apps / "Claude"),
            None if project else apps / "Claude" / "claude_desktop_config.json",
        ),
        Host(
            "cursor",
            "Cursor",
            has("cursor", home / ".cursor"),
            at(home / ".cursor/mcp.json", ".cursor/mcp.json"),
            skills=at(home / ".cursor/skills", ".cursor/skills"),
        ),
        Host(
            "vscode",
            "VS Code",
            has("code", apps / "Code"),
            at(apps / "Code/User/mcp.json", ".vscode/mcp.json"),
            "servers",
            skills=project and project / ".github/skills",
        ),
        Host(
            "codex",
            "Codex",
            has("codex", codex),
            at(codex / "config.toml", ".codex/config.toml"),
            "mcp_servers",
        ),
        Host(
            "gemini",
            "Gemini CLI",
            has("gemini", home / ".gemini"),
            at(home / ".gemini/settings.json", ".gemini/settings.json"),
        ),
        Host(
            "devin",
            "Devin",
            has("devin", devin),
            at(devin / "mcp_config.json", ".devin/mcp_config.json"),
            hooks=at(devin / "config.json", PROJECT_HOOKS["devin"]),
            skills=at(devin / "skills", ".devin/skills"),
        ),
    ]


def _apps_folder() -> Path:
    usual = {"darwin": "Library/Application Support", "win32": "AppData/Roaming"}.get(sys.platform, ".config")
    variable = {"darwin": "", "win32": "APPDATA"}.get(sys.platform, "XDG_CONFIG_HOME")
    return Path(os.environ.get(variable) or Path.home() / usual)
