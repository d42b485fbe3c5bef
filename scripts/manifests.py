"""Write the manifests for Claude Code and Gemini CLI: python -m scripts.manifests

They repeat the version, each host's hook events and the skill, so they are made from those.
"""

import json
import tomllib
from pathlib import Path
from typing import Any

from trinitas import __version__, hosts

ROOT = Path(__file__).resolve().parent.parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
DEPENDENCIES = PYPROJECT["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]
ABOUT = {"name": "trinitas", "version": __version__, "description": PROJECT["description"]}
AUTHOR = {"name": "The Trinitas authors"}
SERVE = ["serve", "--detail", "brief"]
"""It names no toolsets, since an update would take tools from those who have the plugin already."""
CLAUDE_LAUNCHER = "${CLAUDE_PLUGIN_ROOT}/launch"
GEMINI_LAUNCHER = "${extensionPath}/plugin/launch"


def files() -> dict[str, str]:
    """Return the text of each file, by its path in the repository."""
    listing = {"name": "trinitas", "source": "./plugin", "description": ABOUT["description"]}
    documents = {
        ".claude-plugin/marketplace.json": {
            "name": "trinitas",
            "description": ABOUT["description"],
            "owner": AUTHOR,
            "plugins": [listing],
        },
        # The plugin has a folder of its own, because both hosts load a file named hooks/hooks.json.
        "plugin/.claude-plugin/plugin.json": {
            **ABOUT,
            "author": AUTHOR,
            "license": PROJECT["license"],
            "mcpServers": servers("claude-code", CLAUDE_LAUNCHER),
        },
        "plugin/hooks/hooks.json": hooks("claude-code", CLAUDE_LAUNCHER),
        "gemini-extension.json": {**ABOUT, "mcpServers": servers("gemini", GEMINI_LAUNCHER)},
        "hooks/hooks.json": hooks("gemini", GEMINI_LAUNCHER),
    }
    texts = {path: as_text(document) for path, document in documents.items()}
    skill = (ROOT / "trinitas/install/SKILL.md").read_text(encoding="utf-8")
    return texts | {"plugin/skills/trinitas-memory/SKILL.md": skill}


def servers(host_id: str, launcher: str) -> dict[str, Any]:
    """Return a host's list of MCP servers, with ours."""
    return {"trinitas": {"command": "sh", "args": [launcher, host_id, *SERVE]}}


def hooks(host_id: str, launcher: str) -> dict[str, Any]:
    """Return the hooks that `trinitas install` would give a host, started through the launcher."""
    host = hosts.get(host_id)
    command = " ".join(["sh", f'"{launcher}"', host_id, "hook", *host.hook_arguments()])
    hook = {"type": "command", "command": command, "timeout": host.hook_protocol.timeout}
    events = {}
    for event, matcher in host.hook_protocol.installed_events.items():
        events[event] = [{"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}]
    return {"hooks": events}


def as_text(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2) + "\n"


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8", newline="\n")
