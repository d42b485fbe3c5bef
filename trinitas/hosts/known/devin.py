"""Devin CLI. We cannot read its transcripts, so its hooks store only what their events carry."""

import sys
from pathlib import Path

from trinitas.hosts.known.base import Host, Paths, app_config_folder


class Devin(Host):
    name = "Devin"
    program = "devin"
    project_paths = Paths(
        servers=".devin/mcp_config.json", hooks=".devin/config.json", skills=".devin/skills"
    )

    def user_paths(self) -> Paths:
        folder = _config_folder()
        return Paths(
            servers=folder / "mcp_config.json", hooks=folder / "config.json", skills=folder / "skills"
        )

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    parent = app_config_folder() if sys.platform == "win32" else Path.home() / ".config"
    return parent / "devin"


HOST = Devin
