"""Claude Desktop. It has no project config."""

from pathlib import Path

from trinitas import environment
from trinitas.hosts.base import Host, Paths, app_config_folder


class ClaudeDesktop(Host):
    name = "Claude Desktop"

    def user_paths(self) -> Paths:
        return Paths(servers=_config_folder() / "claude_desktop_config.json")

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    """Return its folder. On Windows, the packaged build reads a private copy of the usual one."""
    local = environment.get("LOCALAPPDATA")
    packaged = sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")) if local else []
    return packaged[0] if packaged else app_config_folder() / "Claude"


HOST = ClaudeDesktop
