"""Gemini CLI."""

from pathlib import Path

from trinitas.hosts.known.base import Host, Paths


class Gemini(Host):
    name = "Gemini CLI"
    aliases = ("gemini-cli",)
    program = "gemini"
    project_paths = Paths(servers=".gemini/settings.json")

    def user_paths(self) -> Paths:
        return Paths(servers=Path.home() / ".gemini/settings.json")

    def install_markers(self) -> list[Path]:
        return [Path.home() / ".gemini"]


HOST = Gemini
