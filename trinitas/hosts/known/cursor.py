"""Cursor."""

from collections.abc import Mapping
from pathlib import Path

from trinitas.hosts.known.base import Host, Paths


class Cursor(Host):
    name = "Cursor"
    program = "cursor"
    project_paths = Paths(servers=".cursor/mcp.json", skills=".cursor/skills")
    # Cursor may start a server outside the project.
    server_env: Mapping[str, str] = {"CLAUDE_PROJECT_DIR": "${workspaceFolder}"}

    def user_paths(self) -> Paths:
        return Paths(servers=Path.home() / ".cursor/mcp.json", skills=Path.home() / ".cursor/skills")

    def install_markers(self) -> list[Path]:
        return [Path.home() / ".cursor"]


HOST = Cursor
