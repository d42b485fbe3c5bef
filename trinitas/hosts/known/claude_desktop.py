"""Claude Desktop. It has no project config."""

from pathlib import Path

from trinitas.hosts.known.base import Host, Paths, app_config_folder


class ClaudeDesktop(Host):
    name = "Claude Desktop"

    def user_paths(self) -> Paths:
        return Paths(servers=app_config_folder() / "Claude/claude_desktop_config.json")

    def install_markers(self) -> list[Path]:
        return [app_config_folder() / "Claude"]


HOST = ClaudeDesktop
