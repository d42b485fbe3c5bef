"""Visual Studio Code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trinitas.hosts.known.base import Host, Paths, app_config_folder


class VsCode(Host):
    name = "VS Code"
    aliases = ("vs-code", "code")
    program = "code"
    project_paths = Paths(servers=".vscode/mcp.json", skills=".github/skills")
    servers_key = "servers"
    server_fields: Mapping[str, Any] = {"type": "stdio"}

    def user_paths(self) -> Paths:
        return Paths(servers=app_config_folder() / "Code/User/mcp.json")

    def install_markers(self) -> list[Path]:
        return [app_config_folder() / "Code"]


HOST = VsCode
